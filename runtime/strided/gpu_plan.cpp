#include <ndrt/runtime/detail/gpu_plan.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/strided/gpu_pieces.h"

namespace ndrt::detail {
namespace {

// Short of 2^31, so that counts can be rounded up to whole blocks.
constexpr std::int64_t kIndexLimit = std::int64_t{1} << 30;
// Below this, a second launch for the elements left over costs more than vectors save.
constexpr std::int64_t kLeastSizeForTail = 1 << 20;

struct Launch {
  GpuKernelSet kernels;
  GpuLauncher launcher;
  const void* closure;
};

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

void launch_rows(const Plan& plan, int vector_length, const Launch& launch) {
  GpuPlan piece = start_piece(plan);
  append_axis(piece, plan.axes[0], plan.axes[0].extent / vector_length, vector_length);
  for (int axis = 1; axis < plan.rank; ++axis) append_axis(piece, plan.axes[axis], plan.axes[axis].extent);
  launch.launcher(launch.closure, vector_length > 1 ? GpuKernel::vectorised : GpuKernel::general, piece);
}

void launch_tiles(const Plan& plan, int across, const Launch& launch) {
  const int edge = launch.kernels.tile_edge;
  GpuPlan piece = start_piece(plan);
  for (const int axis : {0, across}) append_axis(piece, plan.axes[axis], plan.axes[axis].extent);
  piece.size = 1;
  for (const int axis : {0, across}) {
    append_axis(piece, plan.axes[axis], ceil_div(plan.axes[axis].extent, edge), edge);
  }
  for (int axis = 1; axis < plan.rank; ++axis) {
    if (axis != across) append_axis(piece, plan.axes[axis], plan.axes[axis].extent);
  }
  launch.launcher(launch.closure, GpuKernel::tiled, piece);
}

/// Whether every row of every operand is constant, or dense and aligned to `length` elements.
bool rows_are_aligned(const Plan& plan, int length) {
  for (int k = 0; k < plan.operands; ++k) {
    if (plan.data[k] == nullptr || (k > 0 && plan.axes[0].strides[k] == 0)) continue;
    const auto bytes = static_cast<std::uintptr_t>(length) * itemsize(plan.dtypes[k]);
    if (plan.axes[0].strides[k] != 1 || reinterpret_cast<std::uintptr_t>(plan.data[k]) % bytes != 0) return false;
    for (int axis = 1; axis < plan.rank; ++axis) {
      if (plan.axes[axis].strides[k] % length != 0) return false;
    }
  }
  return true;
}

/// Whether enough of each tile would be filled to beat the general kernel.
bool tiles_pay(const Plan& plan, int across, int edge) {
  if (across == 0 || edge == 0 || plan.rank + 2 > GpuPlan::kMaxAxes) return false;
  return std::min(plan.axes[0].extent, plan.axes[across].extent) >= edge / 4;
}

void launch_piece(const Plan& plan, const Launch& launch) {
  const int across = plan.transposed_axis();
  if (tiles_pay(plan, across, launch.kernels.tile_edge)) return launch_tiles(plan, across, launch);
  const int length = launch.kernels.vector_length;
  const std::int64_t tail = plan.axes[0].extent % length;
  if (!suits_vectors(plan, length)) return launch_rows(plan, 1, launch);
  launch_rows(plan, length, launch);
  if (tail != 0) {
    Plan rest = plan;
    rest.narrow(0, plan.size - tail, tail);
    launch_rows(rest, 1, launch);
  }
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

bool fits_gpu_plan(const Plan& plan) { return axis_to_split(plan) < 0; }

bool suits_vectors(const Plan& plan, int length) {
  const bool splits_tail = plan.rank == 1 && plan.size >= kLeastSizeForTail;
  return (plan.axes[0].extent % length == 0 || splits_tail) && rows_are_aligned(plan, length);
}

void split_for_gpu(const Plan& plan, GpuKernelSet kernels, GpuLauncher launcher, const void* closure) {
  for_each_fitting_part(plan, [&](const Plan& part) { launch_piece(part, {kernels, launcher, closure}); });
}

}  // namespace ndrt::detail
