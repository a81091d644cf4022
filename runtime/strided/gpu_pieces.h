#pragma once

#include <ndrt/runtime/detail/gpu_plan.h>

#include <algorithm>

namespace ndrt::detail {

// Short of 2^31, so that counts can be rounded up to whole blocks.
inline constexpr std::int64_t kIndexLimit = std::int64_t{1} << 30;

/// The axis to halve so that the plan comes nearer to fitting a GpuPlan, or -1 if it fits.
int axis_to_split(const Plan& plan);

/// Whether an operand is one run in the order of the axes, from an address that is aligned to `length` elements.
bool is_dense_and_aligned(const Plan& plan, int operand, int length);

/// Whether each row of an operand is dense, and starts at an address that is aligned to `length` elements.
bool has_aligned_rows(const Plan& plan, int operand, int length);

/// `plan` must fit.
GpuPlan gpu_plan_of(const Plan& plan);
/// For a transpose in square tiles. Axes 0 and 1 are the two that are turned, axes 2 and 3 count tiles along them,
/// and `size` counts all tiles.
GpuPlan tiled_gpu_plan_of(const Plan& plan, int edge);

/// Into how many bands to cut rows of this many tiles. Tiles that share sectors of the source must run while those
/// are in the second-level cache.
constexpr std::int64_t count_bands(std::int64_t tiles) { return tiles <= 512 ? 1 : ceil_div(tiles, 256); }

/// Calls `visitor(part)` on plans that fit a GpuPlan, and together cover `plan`.
template <class Visitor>
void for_each_fitting_part(const Plan& plan, const Visitor& visitor) {
  if (plan.size == 0) return;
  const int axis = axis_to_split(plan);
  if (axis < 0) return visitor(plan);
  const std::int64_t extent = plan.axes[axis].extent;
  // A round first half keeps the second half aligned.
  const std::int64_t half = extent > 256 ? round_up(extent / 2, 64) : extent / 2;
  for (const auto& [begin, count] : {std::pair{std::int64_t{0}, half}, std::pair{half, extent - half}}) {
    Plan part = plan;
    part.narrow(axis, begin, count);
    if (count == 1 && part.rank > 1) {
      std::copy(part.axes + axis + 1, part.axes + part.rank, part.axes + axis);
      --part.rank;
    }
    for_each_fitting_part(part, visitor);
  }
}

}  // namespace ndrt::detail
