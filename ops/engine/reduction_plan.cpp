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
    : kept(plan_kept_axes(input, axes, output)),
      reduced{.rank = 0, .count = 1},
      is_ordered(keep_order),
      first_output(address(output)) {
  Shape order;
  std::int64_t row_major[kMaxRank];
  std::int64_t inner = 1;
  for (int axis = input.ndim(); axis-- > 0;) {
    if (!axes[axis] || input.shape()[axis] == 1) continue;
    order.push_back(axis);
    row_major[axis] = inner;
    inner *= input.shape()[axis];
  }
  std::ranges::sort(order, {},
                    [&](std::int64_t axis) { return std::pair(std::abs(input.strides()[axis]), -axis); });
  for (const std::int64_t axis : order) {
    const std::int64_t extent = input.shape()[axis];
    const std::int64_t step = keep_order ? row_major[axis] : reduced.count;
    const int last = reduced.rank - 1;
    if (last >= 0 && input.strides()[axis] == reduced.strides[last] * reduced.extents[last] &&
        step == reduced.steps[last] * reduced.extents[last]) {
      reduced.extents[last] *= extent;
    } else {
      reduced.extents[reduced.rank] = extent;
      reduced.steps[reduced.rank] = step;
      reduced.strides[reduced.rank++] = input.strides()[axis];
    }
    reduced.count *= extent;
  }
  if (reduced.count <= 1)
    reduced = {.rank = 1, .count = reduced.count, .extents = {1}, .strides = {0}, .steps = {1}};
}

std::byte* ReductionPlan::saved_state(const void* out, std::int64_t state_bytes) const {
  if (saved_states == nullptr) return nullptr;
  return saved_states +
         (static_cast<const std::byte*>(out) - first_output) / itemsize(kept.dtypes[kOutput]) * state_bytes;
}

bool ReductionPlan::is_inner() const {
  if (kept.size == 1) return true;
  return reduced.count > 1 && std::abs(reduced.strides[0]) < std::abs(kept.axes[0].strides[kInput]);
}

}  // namespace ndrt::detail
