#pragma once

#include "ops/engine/rows/row_shape.h"
#include "ops/moments/moments.h"

namespace ndrt::detail {

struct RowVarianceOptions {
  RowShape rows;
  double divisor = 1;
  Shape result;
  bool root = false;
};

template <class Real>
struct VarianceOrRoot : Variance<Real> {
  using Base = Moments<Real, 2>;

  bool root;

  NDRT_INLINE void save(std::int64_t index, const typename Base::Row& row, const typename Base::Sums& sums) const {
    if (!root) return Variance<Real>::save(index, row, sums);
    // The variance itself may be out of range.
    const double deviation = std::sqrt(this->squares_about_mean(sums) / this->divisor);
    this->out.set(index, static_cast<Real>(Base::kSurveys ? deviation / row[Base::kScale] : deviation));
  }
};

template <class Rows>
void run_variance(const KernelCall& call) {
  const auto& options = call.options<RowVarianceOptions>();
  visit_real(call.output().dtype(), [&]<class Real>(Real) {
    const double per_element = 1 / static_cast<double>(options.rows.row_size());
    Rows::run(call, options.rows,
              VarianceOrRoot<Real>{{{{}, true, 0, per_element}, options.divisor, Floats<Real>(call.output())},
                                   options.root});
  });
}

void variance_on_gpu(const KernelCall& call);

const OpDef& variance_record();

}  // namespace ndrt::detail
