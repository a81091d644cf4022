#include "runtime/strided/sheet_plan.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "runtime/strided/gpu_pieces.h"

namespace ndrt::detail {
namespace {

// In elements: a longer run reads no faster, and longer rows write no faster.
constexpr int kLongRun = 128;
constexpr int kLongRow = 1024;
// A tile is this wide if that is all of a row.
constexpr int kWidestWholeRow = 256;
// Along an axis with at most this stride, a tile's elements are near enough to share sectors.
constexpr std::int64_t kNearStride = 16;

std::int64_t source_stride(const Plan& plan, std::int64_t axis) {
  return std::abs(plan.axes[axis].strides[SheetPlan::kSource]);
}

/// Fastest first, and those along which the source is broadcast last.
Shape axes_in_source_order(const Plan& plan) {
  Shape order;
  order.resize(plan.rank);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::int64_t axis) { return static_cast<std::uint64_t>(source_stride(plan, axis) - 1); });
  return order;
}

/// How many neighbours in the source a tile can hold if the first `split` axes are its columns.
std::int64_t source_run(const Plan& plan, const Shape& order, int split) {
  std::int64_t run = 1;
  for (const std::int64_t axis : order) {
    if (source_stride(plan, axis) != run * source_stride(plan, order[0])) break;
    const auto& [extent, strides] = plan.axes[axis];
    const std::int64_t step = strides[SheetPlan::kDestination];
    const std::int64_t held = axis >= split        ? extent
                              : step > kNearStride ? 1
                                                   : std::min<std::int64_t>(extent, kWidestWholeRow / step);
    run *= held;
    if (held < extent) break;
  }
  return std::min<std::int64_t>(run, kLongRun);
}

/// Lengthens the rows while that does not shorten the source's runs.
int count_column_axes(const Plan& plan, const Shape& order) {
  int split = 1;
  for (std::int64_t length = plan.axes[0].extent; length < kLongRow && split + 1 < plan.rank;
       length *= plan.axes[split++].extent) {
    const bool continues = plan.axes[split].strides[SheetPlan::kDestination] == length;
    if (!continues || source_run(plan, order, split + 1) < source_run(plan, order, split)) break;
  }
  return split;
}

void append(SheetPlan::Axes& group, const Plan::Axis& axis) {
  group.axes[group.rank++] = {
      Divisor(axis.extent),
      {static_cast<std::int32_t>(axis.strides[0]), static_cast<std::int32_t>(axis.strides[1])}};
  group.size *= static_cast<std::int32_t>(axis.extent);
}

}  // namespace

SheetPlan::SheetPlan(const Plan& plan) : destination(plan.data[kDestination]), source(plan.data[kSource]) {
  const Shape order = axes_in_source_order(plan);
  const int split = count_column_axes(plan, order);
  for (int axis = 0; axis < split; ++axis) append(columns, plan.axes[axis]);
  for (const std::int64_t axis : order) {
    if (axis >= split) append(rows, plan.axes[axis]);
  }

  const int width = itemsize(plan.dtypes[kDestination]);
  const int packet = 16 / width;
  const int first_extent = static_cast<int>(plan.axes[0].extent);
  const bool reads_along_rows = order[0] < split || source_stride(plan, 0) <= kNearStride;
  const int volume = (reads_along_rows ? 640 : 1024) * packet;
  const int wanted_rows = !reads_along_rows ? 64
                          : order[0] == 0   ? std::clamp(64 * packet / first_extent, 4, 32)
                                            : std::min<int>(rows.axes[0].extent.value(), 16);

  const bool has_whole_rows = columns.size <= kWidestWholeRow;
  const int alignment = has_whole_rows ? packet : 2 * packet;
  most_skew = alignment - 1;
  const int reach = columns.size + most_skew;
  // A tile of one row would otherwise have a table four times its size.
  const int widest = std::min(volume / std::min(wanted_rows, rows.size), 2048);
  const int along = has_whole_rows ? 1 : ceil_div(reach, widest / alignment * alignment);
  tile_columns = round_up(ceil_div(reach, along), alignment);
  const int most_rows = std::min(volume / tile_columns, 1024);
  const int height = std::min(rows.size, most_rows >= 16 ? most_rows / 8 * 8 : most_rows);
  const int down = ceil_div(rows.size, height);
  tile_rows = Divisor(height);
  packets_in_row = Divisor(tile_columns / packet);

  const int span = std::min(tile_columns + most_skew, columns.size);
  run = Divisor(
      !reads_along_rows ? 1 : std::min(span, order[0] == 0 && first_extent <= kNearStride ? first_extent : 32));
  runs_at_once = std::max<int>(1, static_cast<int>(kThreads / (run.value() * tile_rows.value())));

  const int bands = static_cast<int>(count_bands(along));
  band_width = Divisor(ceil_div(along, bands));
  band_height = Divisor(down);
  tiles = bands * band_width.value() * down;

  // A packet at either end of a row reads a little beyond it.
  table_bytes = round_up(4 * (span + 2 * static_cast<int>(tile_rows.value())), 16) + 32;
  pitch = width >= 4 ? span | 1 : (ceil_div(span * width, 4) | 1) * 4 / width;
  shared_bytes = table_bytes + pitch * tile_rows.value() * width + 16;
}

}  // namespace ndrt::detail
