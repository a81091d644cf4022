#include "ops/engine/reduction_plan.h"

#include <algorithm>
#include <cstdlib>

namespace ndrt::detail {
namespace {

ArrayView without_axes(const ArrayView& view, AxisSet axes) {
  Shape shape;
  Shape strides;
  for (int axis = 0; axis < view.ndim(); ++axis) {
    if (axes[axis]) continue;
    shape.push_back(view.shape()[axis]);
    strides.push_back(view.strides()[axis]);
  }
  return {address(view), view.dtype(), shape, strides};
}

Plan plan_kept_axes(const ArrayView& input, AxisSet axes, const ArrayView& output) {
  const ArrayView in = without_axes(input, axes);
  const ArrayView out = output.ndim() == input.ndim() ? without_axes(output, axes) : output;
  return Plan({&in, &out});
}

}  // namespace

ReductionPlan::ReductionPlan(const ArrayView& input, AxisSet axes, const ArrayView& output, bool keep_order)
    : kept(plan_kept_axes(input, axes, output)), reduced{.rank = 0, .count = 1} {
  Shape order;
  for (int axis = input.ndim(); axis-- > 0;) {
    if (axes[axis] && input.shape()[axis] != 1) order.push_back(axis);
  }
  if (!keep_order) {
    std::ranges::sort(order, {},
                      [&](std::int64_t axis) { return std::pair(std::abs(input.strides()[axis]), -axis); });
  }
  for (const std::int64_t axis : order) {
    const std::int64_t extent = input.shape()[axis];
    const int last = reduced.rank - 1;
    if (last >= 0 && input.strides()[axis] == reduced.strides[last] * reduced.extents[last]) {
      reduced.extents[last] *= extent;
    } else {
      reduced.extents[reduced.rank] = extent;
      reduced.strides[reduced.rank++] = input.strides()[axis];
    }
    reduced.count *= extent;
  }
  if (reduced.count <= 1) reduced = {.rank = 1, .count = reduced.count, .extents = {1}, .strides = {0}};
}

bool ReductionPlan::is_inner() const {
  if (kept.size == 1) return true;
  return reduced.count > 1 && std::abs(reduced.strides[0]) < std::abs(kept.axes[0].strides[kInput]);
}

}  // namespace ndrt::detail
