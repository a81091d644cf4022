#pragma once

#include "ops/engine/rows/row_shape.h"
#include "ops/moments/moments.h"

namespace ndrt::detail {

struct RowVarianceOptions {
  RowShape rows;
  double divisor = 1;
  Shape result;
};

template <class Rows>
void run_variance(const KernelCall& call) {
  const auto& options = call.options<RowVarianceOptions>();
  visit_real(call.output().dtype(), [&]<class Real>(Real) {
    const double per_element = 1 / static_cast<double>(options.rows.row_size());
    Rows::run(call, options.rows,
              Variance<Real>{{{}, true, 0, per_element}, options.divisor, Floats<Real>(call.output())});
  });
}

void variance_on_gpu(const KernelCall& call);

const OpDef& variance_record();

}  // namespace ndrt::detail
