#include <ndrt/runtime/detail/gpu_plan.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/strided/gpu_pieces.h"

namespace ndrt::detail {
namespace {

void append_axis(GpuPlan& piece, const Plan::Axis& axis, std::int64_t extent, std::int64_t step = 1) {
  GpuPlan::Axis& added = piece.axes[piece.rank++];
  added.extent = Divisor(static_cast<std::uint32_t>(extent));
  for (int k = 0; k < kMaxOperands; ++k) added.strides[k] = static_cast<std::int32_t>(axis.strides[k] * step);
  piece.size *= static_cast<std::uint32_t>(extent);
}

GpuPlan start_piece(const Plan& plan) {
  GpuPlan piece{};
  piece.size = 1;
  std::copy_n(plan.data, plan.operands, piece.data);
  return piece;
}

}  // namespace

int axis_to_split(const Plan& plan) {
  const auto* axes = plan.axes;
  const auto by_extent = [](const Plan::Axis& a, const Plan::Axis& b) { return a.extent < b.extent; };
  if (plan.rank > GpuPlan::kMaxAxes) {
    return static_cast<int>(std::min_element(axes + 1, axes + plan.rank, by_extent) - axes);
  }
  for (int k = 0; k < plan.operands; ++k) {
    const auto span = [&](int axis) { return std::abs(axes[axis].strides[k]) * (axes[axis].extent - 1); };
    std::int64_t total = 0;
    int widest = 0;
    for (int axis = 0; axis < plan.rank; ++axis) {
      total += span(axis);
      if (span(axis) > span(widest)) widest = axis;
    }
    if (total >= kIndexLimit) return widest;
  }
  return -1;
}

GpuPlan gpu_plan_of(const Plan& plan) {
  GpuPlan piece = start_piece(plan);
  for (int axis = 0; axis < plan.rank; ++axis) append_axis(piece, plan.axes[axis], plan.axes[axis].extent);
  return piece;
}

GpuPlan tiled_gpu_plan_of(const Plan& plan, int edge) {
  const int across = plan.transposed_axis();
  GpuPlan piece = start_piece(plan);
  for (const int axis : {0, across}) append_axis(piece, plan.axes[axis], plan.axes[axis].extent);
  piece.size = 1;
  for (const int axis : {0, across})
    append_axis(piece, plan.axes[axis], ceil_div(plan.axes[axis].extent, edge), edge);
  for (int axis = 1; axis < plan.rank; ++axis) {
    if (axis != across) append_axis(piece, plan.axes[axis], plan.axes[axis].extent);
  }
  return piece;
}

void split_for_gpu(const Plan& plan, GpuLauncher launcher, const void* closure) {
  for_each_fitting_part(plan, [&](const Plan& part) { launcher(closure, gpu_plan_of(part)); });
}

}  // namespace ndrt::detail
