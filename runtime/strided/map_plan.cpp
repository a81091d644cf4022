#include <ndrt/runtime/detail/map_plan.h>

#include <algorithm>
#include <cstdlib>
#include <span>

#include "runtime/strided/gpu_pieces.h"

namespace ndrt::detail {
namespace {

constexpr std::int64_t kMostSharedBytes = 48 << 10;

bool is_aligned(const Plan& plan, int operand, int length) {
  const std::uintptr_t bytes = std::uintptr_t{1} * length * itemsize(plan.dtypes[operand]);  // A power of 2.
  return (reinterpret_cast<std::uintptr_t>(plan.data[operand]) & (bytes - 1)) == 0;
}

bool plan_packets(const Plan& plan, int length, MapPlan& piece) {
  const std::int64_t width = plan.axes[0].extent;
  const bool wraps = plan.rank > 1 && width % length != 0;
  // The kernel knows only one distance from the end of a row to the start of the next.
  if (plan.rank > 2 && width < length) return false;
  // Threads that take single elements skip less of a stepped input.
  const auto is_stepped = [](std::int64_t stride) { return std::abs(stride) > 1; };
  if (plan.transposed_axis() == 0 && std::ranges::any_of(plan.axes[0].strides, is_stepped)) return false;
  for (std::int64_t start = 0; start < length; start += width) piece.row_starts |= 1U << start;
  for (int k = 0; k < plan.operands; ++k) {
    const bool is_whole = wraps ? is_dense_and_aligned(plan, k, length) : has_aligned_rows(plan, k, length);
    piece.access[k] = plan.data[k] == nullptr ? Access::number : is_whole ? Access::packet : Access::gathered;
  }
  return piece.access[0] == Access::packet;
}

/// The commonest plan, a single run of aligned packets or numbers, needs none of the searches below. They would be
/// a sixth of ndrt's own time in a small op.
bool is_one_run(const Plan& plan, int length) {
  if (plan.rank != 1 || plan.size < length || plan.size >= kIndexLimit) return false;
  for (int k = 0; k < plan.operands; ++k) {
    if (plan.data[k] != nullptr && (plan.axes[0].strides[k] != 1 || !is_aligned(plan, k, length))) return false;
  }
  return true;
}

MapPlan plan_one_run(const Plan& plan) {
  MapPlan piece{};
  piece.rank = 1;
  piece.size = static_cast<std::uint32_t>(plan.size);
  piece.axes[0].extent = Divisor(piece.size);
  piece.row_starts = 1;
  for (int k = 0; k < plan.operands; ++k) {
    piece.data[k] = plan.data[k];
    piece.axes[0].strides[k] = 1;
    piece.access[k] = plan.data[k] == nullptr ? Access::number : Access::packet;
  }
  return piece;
}

/// Whether each element of an input is as far into an aligned packet as the output's.
bool is_aligned_as_output(const Plan& plan, int operand, int length) {
  const auto position = [&](int k) {
    return reinterpret_cast<std::uintptr_t>(plan.data[k]) / itemsize(plan.dtypes[k]);
  };
  const auto keeps_step = [&](const Plan::Axis& axis) {
    return (axis.strides[operand] - axis.strides[0]) % length == 0;
  };
  return plan.axes[0].strides[operand] == 1 && (position(operand) - position(0)) % length == 0 &&
         std::all_of(plan.axes + 1, plan.axes + plan.rank, keeps_step);
}

Access access_in_tiles(const Plan& plan, int operand, int length) {
  if (plan.data[operand] == nullptr) return Access::number;
  const std::int64_t down = std::abs(plan.axes[1].strides[operand]);
  if (down != 0 && down < std::abs(plan.axes[0].strides[operand])) return Access::staged;
  return is_aligned_as_output(plan, operand, length) ? Access::packet : Access::gathered;
}

/// A packet that overhangs its column may be read if it lies between the array's first element and its last.
void bound_packets(const Plan& plan, int operand, int length, MapTiling::Stage& stage) {
  std::int64_t lowest = 0;
  std::int64_t span = 1;
  for (const Plan::Axis& axis : std::span(plan.axes, plan.rank)) {
    const std::int64_t reach = axis.strides[operand] * (axis.extent - 1);
    lowest += std::min<std::int64_t>(reach, 0);
    span += std::abs(reach);
  }
  stage.lowest = static_cast<std::int32_t>(lowest);
  stage.packet_starts = plan.axes[1].strides[operand] == 1 ? static_cast<std::uint32_t>(span - length + 1) : 0;
}

/// Lays out shared memory for the tile's shape.
void plan_stages(const Plan& plan, int length, MapPlan& piece) {
  MapTiling& tiling = piece.tiling;
  Plan turned = plan;
  std::swap(turned.axes[0], turned.axes[1]);
  int height = tiling.rows;
  for (int k = 1; k < plan.operands; ++k) {
    const bool overhangs = !has_aligned_rows(turned, k, length) || tiling.rows % length != 0;
    if (piece.access[k] == Access::staged && overhangs) height = tiling.rows + length - 1;
  }
  tiling.packets_in_column = Divisor(ceil_div(height, length));
  tiling.columns_at_once = kMapThreads / ceil_div(height, length) / length * length;
  const int columns = tiling.columns + tiling.most_skew;
  int bytes = 0;
  for (int k = 1; k < plan.operands; ++k) {
    if (piece.access[k] != Access::staged) continue;
    MapTiling::Stage& stage = tiling.stages[k];
    stage.start = bytes / itemsize(plan.dtypes[k]);
    stage.pitch = height + static_cast<int>((plan.axes[0].strides[k] - height) & (length - 1));
    stage.gap = stage.pitch % 2 == 0 ? length : 0;
    const auto room_for = [&](int count) { return count * stage.pitch + count / length * stage.gap; };
    stage.step = room_for(tiling.columns_at_once);
    bound_packets(plan, k, length, stage);
    bytes += round_up((room_for(columns) + length) * itemsize(plan.dtypes[k]), 16);
  }
  tiling.shared_bytes = bytes;
}

/// Axis 1 of `plan` is the fastest of some input.
void plan_tiles(const Plan& plan, int length, MapPlan& piece) {
  for (int k = 1; k < plan.operands; ++k) piece.access[k] = access_in_tiles(plan, k, length);
  MapTiling& tiling = piece.tiling;
  // Whole sectors of a narrow output would cost more columns of the inputs than they save.
  const bool is_narrow = itemsize(plan.dtypes[0]) * length < 16;
  const int alignment = (is_narrow ? 1 : 2) * length;
  tiling.most_skew = has_aligned_rows(plan, 0, alignment) ? 0 : alignment - 1;
  const std::int64_t width = plan.axes[0].extent + tiling.most_skew;
  const std::int64_t height = plan.axes[1].extent;
  const bool is_skewed = tiling.most_skew > 0;
  const bool is_tall = !is_narrow && length > (is_skewed ? 2 : 4);
  tiling.rows = static_cast<int>(std::min<std::int64_t>(height, is_tall ? 128 : 64));
  const int row_bits = std::bit_width(static_cast<unsigned>(tiling.rows - 1));
  const int wanted_lane_bits = (is_skewed ? 3 : 2) + (is_narrow ? 1 : 0);
  tiling.lane_bits = std::max(wanted_lane_bits, std::countr_zero(unsigned{kMapThreads}) - row_bits);
  // Small tiles end a kernel sooner, but each reads the columns of its skew once more.
  const int packets = std::max(1 << tiling.lane_bits, (is_skewed ? 1024 : 512) >> row_bits);
  tiling.columns =
      static_cast<int>(std::min<std::int64_t>(round_up(width, alignment), std::int64_t{packets} * length));
  for (plan_stages(plan, length, piece); tiling.shared_bytes > kMostSharedBytes; plan_stages(plan, length, piece)) {
    tiling.columns = round_up(tiling.columns / 2, alignment);
  }

  const std::int64_t along = ceil_div(width, tiling.columns);
  const std::int64_t bands = count_bands(along);
  tiling.band_width = Divisor(static_cast<std::uint32_t>(ceil_div(along, bands)));
  tiling.band_height = Divisor(static_cast<std::uint32_t>(ceil_div(height, tiling.rows)));
  tiling.bands = Divisor(static_cast<std::uint32_t>(bands));
  piece.size = static_cast<std::uint32_t>(plan.size / plan.axes[0].extent / height) * tiling.band_width.value() *
               tiling.band_height.value() * tiling.bands.value();
}

/// Whether enough of each tile would be filled to beat loads that skip through a transposed input.
bool tiles_pay(const Plan& plan, int across, int length) {
  const std::int64_t width = plan.axes[0].extent;
  return across != 0 && plan.axes[0].strides[0] == 1 && width >= std::int64_t{4} * length &&
         width * plan.axes[across].extent >= 1024;
}

}  // namespace

bool has_aligned_rows(const Plan& plan, int operand, int length) {
  const auto keeps_alignment = [&](const Plan::Axis& axis) { return axis.strides[operand] % length == 0; };
  return plan.axes[0].strides[operand] == 1 && is_aligned(plan, operand, length) &&
         std::all_of(plan.axes + 1, plan.axes + plan.rank, keeps_alignment);
}

bool is_dense_and_aligned(const Plan& plan, int operand, int length) {
  std::int64_t stride = 1;
  for (int axis = 0; axis < plan.rank; stride *= plan.axes[axis++].extent) {
    if (plan.axes[axis].strides[operand] != stride) return false;
  }
  return is_aligned(plan, operand, length);
}

void split_map_for_gpu(const Plan& plan, int packet_length, MapLauncher launcher, const void* closure) {
  if (packet_length > 1 && is_one_run(plan, packet_length))
    return launcher(closure, MapKernel::packets, plan_one_run(plan));
  for_each_fitting_part(plan, [&](const Plan& part) {
    const int across = part.transposed_axis();
    if (packet_length > 1 && tiles_pay(part, across, packet_length)) {
      Plan turned = part;
      std::swap(turned.axes[1], turned.axes[across]);
      MapPlan piece{gpu_plan_of(turned)};
      plan_tiles(turned, packet_length, piece);
      return launcher(closure, MapKernel::tiles, piece);
    }
    MapPlan piece{gpu_plan_of(part)};
    const bool has_packets = packet_length > 1 && plan_packets(part, packet_length, piece);
    launcher(closure, has_packets ? MapKernel::packets : MapKernel::general, piece);
  });
}

}  // namespace ndrt::detail
