#pragma once

#include <ndrt/runtime/detail/plan.h>

namespace ndrt::detail {

/// The one-dimensional lines of arrays along one axis, for ops such as softmax that work on whole lines.
struct Lines {
  /// The views agree in every extent but that of axis `along`. The first is the output.
  Lines(const Plan::Views& views, int along);

  int axis;
  Plan starts;  ///< Over the other axes.
  std::int64_t lengths[kMaxOperands] = {};
  std::int64_t strides[kMaxOperands] = {};
};

}  // namespace ndrt::detail
