#pragma once

#include <ndrt/ops/op.h>
#include <ndrt/ops/softmax.h>

#include "ops/engine/lines.h"
#include "ops/engine/softmax_row.h"
#include "runtime/src/layout.h"

namespace ndrt::inline v1::detail {

inline Lines softmax_lines(const KernelCall& call) {
  return {{&call.output(), &call.input(0)},
          normalize_axis(call.options<SoftmaxOptions>().axis, call.input(0).ndim())};
}

template <class Real>
SoftmaxRule<Real> softmax_rule(const KernelCall& call) {
  return {.sharpness = static_cast<Real>(1 / call.options<SoftmaxOptions>().temperature.value_or(1))};
}

void softmax_on_gpu(const KernelCall& call);

}  // namespace ndrt::inline v1::detail
