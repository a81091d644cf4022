#include "ops/engine/rows/row_shape.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

namespace ndrt::detail {
namespace {

constexpr std::int64_t kWarp = 32;

std::int64_t floor_to_power_of_two(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(count, 1))));
}

/// A step of at most `most`, which cuts `extent` into about equal parts. `most` is a multiple of `unit`.
std::int64_t even_step(std::int64_t extent, std::int64_t most, std::int64_t unit) {
  return round_up(ceil_div(extent, ceil_div(extent, most)), unit);
}

RowTiling tiling(const RowShape& shape, std::int64_t slabs, std::int64_t positions, std::int64_t columns,
                 std::int64_t least = 1) {
  return {shape, {shape.outer, slabs}, {shape.length, positions, least}, {shape.inner, columns, least}};
}

}  // namespace

RowShape rows_between(const Shape& shape, int first, int end) {
  RowShape rows;
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    (axis < first ? rows.outer : axis < end ? rows.length : rows.inner) *= shape[axis];
  return rows;
}

std::optional<RowShape> rows_over(const Shape& shape, AxisSet axes) {
  // From the innermost axis on, runs of kept and of reduced axes take turns.
  std::int64_t runs[] = {1, 1, 1, 1};
  std::size_t run = 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (axes[axis] != (run % 2 == 1) && ++run == std::size(runs)) return std::nullopt;
    runs[run] *= shape[axis];
  }
  const RowShape rows{.repeats = runs[3], .outer = runs[2], .length = runs[1], .inner = runs[0]};
  if (rows.repeats == 1) return rows;
  if (rows.inner != 1) return std::nullopt;
  // Short lines would each leave a part to merge, so the lines are taken through the repeats instead.
  const std::int64_t across = rows.outer * rows.length;
  if (rows.length >= 256 || rows.repeats < 16 || across > INT32_MAX) return rows;
  return RowShape{.length = rows.repeats, .inner = across, .span = rows.length};
}

Axes memory_order(const ArrayView& view) {
  Axes order;
  order.resize(view.ndim());
  std::iota(order.begin(), order.end(), 0);
  if (view.is_dense()) return order;
  std::ranges::sort(order, {}, [&](std::int64_t axis) { return std::pair(-std::abs(view.strides()[axis]), axis); });
  return order;
}

Axes inverse_order(const Axes& order) {
  Axes inverse = order;
  for (int place = 0; place < std::ssize(order); ++place) inverse[order[place]] = place;
  return inverse;
}

Shape permuted(const Shape& entries, const Axes& order) {
  Shape result;
  for (const std::int64_t axis : order) result.push_back(entries[axis]);
  return result;
}

bool is_one_value(const ArrayView& view) {
  for (int axis = 0; axis < view.ndim(); ++axis) {
    if (view.shape()[axis] > 1 && view.strides()[axis] != 0) return false;
  }
  return true;
}

bool is_vectorised_along(const RowShape& shape) { return shape.inner < kCpuLanes && shape.length >= 48; }

RowTiling tile_for_cpu(const RowShape& shape) {
  constexpr std::int64_t kLines = kCpuTileLines - kCpuLanes;
  // In elements: a tile of short lines stays in the first cache, and any tile in the second.
  constexpr std::int64_t kSmall = 2048;
  constexpr std::int64_t kPart = 16384;
  constexpr std::int64_t kLarge = 65536;
  const std::int64_t slab = shape.length * shape.inner;
  if (is_vectorised_along(shape)) {
    const std::int64_t most = slab <= kLarge ? shape.length : round_up(kPart / shape.inner, kCpuLanes);
    return tiling(shape, std::max<std::int64_t>(kSmall / slab, 1), most, shape.inner, kCpuLanes);
  }
  if (shape.inner < kCpuLanes || slab < kSmall / 8) {
    const std::int64_t lines = std::clamp(floor_to_power_of_two(2 * kSmall / shape.length), shape.inner, kLines);
    return tiling(shape, lines / shape.inner, shape.length, shape.inner);
  }
  const std::int64_t fitting = floor_to_power_of_two(kLarge / shape.length);
  if (fitting >= std::min(shape.inner, kLines / 2))
    return tiling(shape, 1, shape.length, std::min(fitting, kLines), kCpuLanes);
  return tiling(shape, 1, kLarge / 2 / std::min(shape.inner, kLines), kLines, kCpuLanes);
}

RowTiling tile_for_shared_memory(const RowShape& shape, int element_bytes, int inputs) {
  const std::int64_t packet = 16 / element_bytes;
  const std::int64_t capacity = 38 * 1024 / element_bytes / inputs;
  // A small array gets small tiles, so that there are some for each multiprocessor.
  const std::int64_t wanted = std::clamp<std::int64_t>(shape.size() / 512, 1024, capacity);
  const std::int64_t slab = shape.length * shape.inner;
  const std::int64_t least_width = 4 * packet;
  if (slab <= wanted || (slab <= capacity && shape.inner < 2 * least_width)) {
    const std::int64_t slabs = floor_to_power_of_two(wanted / shape.length) / shape.inner;
    return tiling(shape, std::max<std::int64_t>(slabs, 1), shape.length, shape.inner);
  }
  // Columns that are cut from a wider slab get padding: see TileLayout.
  const std::int64_t fitting = floor_to_power_of_two(capacity / shape.length - 2 * packet);
  if (fitting >= least_width) {
    const std::int64_t width = std::clamp(floor_to_power_of_two(wanted / shape.length), least_width, fitting);
    return tiling(shape, 1, shape.length, width);
  }
  const bool is_narrow = shape.inner <= 4 * least_width;
  const std::int64_t width = is_narrow ? shape.inner : 2 * least_width;
  const std::int64_t most = capacity / (is_narrow ? width : width + 2 * packet) / packet * packet;
  return tiling(shape, 1, even_step(shape.length, most, packet), width);
}

std::optional<RowTiling> tile_for_streaming(const RowShape& shape, int element_bytes) {
  const std::int64_t width = element_bytes == 2 ? 2 * kWarp : kWarp;
  if (element_bytes == 8 || shape.length < 64 || shape.inner < 3 * width) return std::nullopt;
  // The kernel keeps the distance between a thread's elements in 32 bits.
  if (shape.inner > INT32_MAX / kTileThreads * width) return std::nullopt;
  const std::int64_t most = shape.size() < (1 << 23) ? 128 : 512;
  return tiling(shape, 1, even_step(shape.length, most, 1), width);
}

int lanes_to_hold(std::int64_t count, int per_thread) {
  const std::int64_t lanes = ceil_div(count, per_thread);
  return static_cast<int>(lanes > kWarp ? round_up(lanes, kWarp) : std::bit_ceil(static_cast<unsigned>(lanes)));
}

RowTiling tile_for_registers(const RowShape& shape, int per_thread, bool writes, int cluster) {
  const std::int64_t most = std::int64_t{kMostHeldLanes} * per_thread;
  // Smaller blocks overlap better, so they are large only where that spares a second read.
  if (shape.length <= (writes ? most : most / 2)) return tiling(shape, shape.outer, shape.length, 1);

  const bool needs_large = writes && shape.length > cluster * most / 2 && shape.length <= cluster * most;
  return tiling(shape, 1, even_step(shape.length, needs_large ? most : most / 2, kWarp * per_thread), 1);
}

std::int64_t most_row_parts(Context context, const RowShape& shape, DType dtype, const RowOpTraits& op) {
  if (!context.is_gpu()) return tile_for_cpu(shape).parts();
  const int bytes = itemsize(dtype);
  if (const auto streamed = op.writes ? std::nullopt : tile_for_streaming(shape, bytes)) return streamed->parts();
  const std::int64_t parts = tile_for_shared_memory(shape, bytes, op.inputs).parts();
  if (shape.inner != 1 || op.held_bytes == 0) return parts;
  return std::max(parts, tile_for_registers(shape, op.held_bytes / bytes / op.inputs, op.writes, 1).parts());
}

RowJob::RowJob(const KernelCall& call, const RowShape& rows, int inputs, bool writes)
    : shape(rows), dtype(call.input(0).dtype()), workspace(call.workspace()), stream(call.stream()) {
  for (int k = 0; k < inputs; ++k) in[k] = address(call.input(k));
  if (writes) out = address(call.output());
}

}  // namespace ndrt::detail
