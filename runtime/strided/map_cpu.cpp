#include <ndrt/runtime/detail/map_cpu.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "runtime/internal/copy.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

// A transposed tile is as large as the second-level cache allows, so that both sides are touched in long runs.
constexpr std::int64_t kTransposedTileBytes = kTileElements * sizeof(float);
constexpr std::int64_t kPlainTileElements = 4096;
// The rows of a tile are too short for the CPU to fetch ahead by itself.
constexpr std::int64_t kRowsAhead = 4;
// A shorter row does not repay a call of the loop, so several are gathered into one.
constexpr std::int64_t kLeastRow = 32;
// A transposed copy this large would not stay in the cache, so it goes past it and never reads its output. Dense
// outputs gain nothing from that.
constexpr std::int64_t kLeastStreamedBytes = 32 << 20;
constexpr std::int64_t kLeastStreamedSideBytes = 256;
// Such a copy keeps one tile in the cache, where other loops keep a tile for each operand.
constexpr std::int64_t kStreamedTileBytes = 4 * kTransposedTileBytes;

DType loop_dtype(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 ? DType::float32 : dtype;
}

bool has_dense_rows(const Plan& plan, int operand) {
  return plan.axes[0].strides[operand] == 1 && loop_dtype(plan.dtypes[operand]) == plan.dtypes[operand];
}

template <class Word>
void copy_loop(const void*, void* const* operands, std::int64_t count) {
  std::memmove(operands[0], operands[1], count * sizeof(Word));
}

/// Cuts a plan into tiles of axes 0 and 1, and runs the loop on any of them.
class TileWalker {
 public:
  TileWalker(const Plan& plan, DenseLoop loop, const void* functor, bool is_copy)
      : plan_(plan), loop_(loop), functor_(functor) {
    const int across = plan.transposed_axis();
    if (across != 0) std::swap(plan_.axes[1], plan_.axes[across]);
    if (plan_.rank == 1) plan_.axes[plan_.rank++] = {1, {}};
    transposed_ = across != 0;
    for (int k = 0; k < plan.operands; ++k) width_ = std::max(width_, itemsize(loop_dtype(plan.dtypes[k])));
    streamed_ = is_copy && transposed_ && has_dense_rows(plan_, 0) && plan.size * width_ >= kLeastStreamedBytes &&
                std::min(plan_.axes[0].extent, plan_.axes[1].extent) * width_ >= kLeastStreamedSideBytes;
    const std::int64_t transposed_bytes = streamed_ ? kStreamedTileBytes : kTransposedTileBytes;
    const std::int64_t elements = transposed_ ? transposed_bytes / width_ : kPlainTileElements;
    const std::int64_t height =
        transposed_ ? std::min<std::int64_t>(plan_.axes[1].extent, width_ <= 2 || streamed_ ? 256 : 128) : 1;
    columns_ = std::min(plan_.axes[0].extent, elements / height / 16 * 16);
    rows_ = std::min(plan_.axes[1].extent, elements / columns_);
    tiles_along_ = ceil_div(plan_.axes[0].extent, columns_);
    tiles_across_ = ceil_div(plan_.axes[1].extent, rows_);
  }

  std::int64_t tile_size() const { return columns_ * rows_; }
  std::int64_t tile_count() const {
    return plan_.size / (plan_.axes[0].extent * plan_.axes[1].extent) * tiles_along_ * tiles_across_;
  }

  void run(std::int64_t first_tile, std::int64_t end_tile) const {
    // Half as much again for the gaps between rows, and an odd number of cache lines against aliasing.
    const std::int64_t lines = ceil_div(tile_size() * width_ * 3 / 2, 64) | 1;
    const std::size_t bytes = 64 * (lines * plan_.operands + 1);
    // A small op would spend much of its time under malloc's lock, where a signal handler cannot call exit.
    std::byte on_stack[8192];
    const auto on_heap = bytes > sizeof(on_stack) ? std::make_unique_for_overwrite<std::byte[]>(bytes) : nullptr;
    std::byte* const memory = on_heap ? on_heap.get() : on_stack;
    std::byte* first = memory + -reinterpret_cast<std::uintptr_t>(memory) % 64;
    Buffers buffers;
    for (int k = 0; k < plan_.operands; ++k) buffers.bytes[k] = first + 64 * lines * k;
    for (std::int64_t tile = first_tile; tile < end_tile; ++tile) run_tile(tile, buffers);
  }

 private:
  struct Buffers {
    std::byte* bytes[kMaxOperands] = {};
    const std::byte* sources[kMaxOperands] = {};
    std::int64_t columns[kMaxOperands] = {};
    std::int64_t rows[kMaxOperands] = {};
  };

  Tile locate(int operand, std::int64_t column, std::int64_t row, std::int64_t outer_offset) const {
    const auto stride = [&](int axis) { return plan_.axes[axis].strides[operand]; };
    const std::int64_t offset = outer_offset + column * stride(0) + row * stride(1);
    const DType dtype = plan_.dtypes[operand];
    return {plan_.data[operand] + offset * itemsize(dtype), dtype, stride(0), stride(1)};
  }

  void run_tile(std::int64_t tile, Buffers& buffers) const {
    // Neighbouring tiles follow each other in the transposed input, if there is one, and else in the output.
    const std::int64_t in_plane = tile % (tiles_along_ * tiles_across_);
    const std::int64_t column = (transposed_ ? in_plane / tiles_across_ : in_plane % tiles_along_) * columns_;
    const std::int64_t row = (transposed_ ? in_plane % tiles_across_ : in_plane / tiles_along_) * rows_;
    const auto outer = plan_.locate(tile / tiles_along_ / tiles_across_, 2);
    const std::int64_t columns = std::min(columns_, plan_.axes[0].extent - column);
    const std::int64_t rows = std::min(rows_, plan_.axes[1].extent - row);
    const bool row_by_row = columns >= kLeastRow;

    const Tile output = locate(0, column, row, outer[0]);
    Tile tiles[kMaxOperands]{};
    bool is_in_place[kMaxOperands]{};
    for (int k = 0; k < plan_.operands; ++k) {
      const Tile source = locate(k, column, row, outer[k]);
      const bool in_place = has_dense_rows(plan_, k) && (row_by_row || source.row_stride == columns);
      // A gap of a cache line between rows keeps the columns of a transposed tile out of one set of the cache.
      const bool gapped = transposed_ && loop_dtype(source.dtype) == source.dtype &&
                          columns * itemsize(source.dtype) >= 128 && row_by_row;
      const std::int64_t pitch = columns + (gapped ? 64 / itemsize(source.dtype) : 0);
      tiles[k] = in_place ? source : Tile{buffers.bytes[k], loop_dtype(source.dtype), 1, pitch};
      is_in_place[k] = in_place;
      // A broadcast input often repeats the tile that the buffer already holds.
      const bool held =
          buffers.sources[k] == source.data && buffers.columns[k] == columns && buffers.rows[k] == rows;
      if (k == 0 || in_place || held) continue;
      copy_tile(tiles[k], source, columns, rows);
      buffers.sources[k] = source.data;
      buffers.columns[k] = columns;
      buffers.rows[k] = rows;
    }
    if (streamed_) return copy_past_cache(output, tiles[1], columns, rows);
    for (std::int64_t line = 0; line < (row_by_row ? rows : 1); ++line) {
      void* operands[kMaxOperands];
      for (int k = 0; k < plan_.operands; ++k) {
        const int width = itemsize(tiles[k].dtype);
        operands[k] = tiles[k].data + line * tiles[k].row_stride * width;
        if (transposed_ && is_in_place[k] && line + kRowsAhead < rows && columns * width <= 1024) {
          prefetch(tiles[k].data + (line + kRowsAhead) * tiles[k].row_stride * width, columns * width);
        }
      }
      loop_(functor_, operands, row_by_row ? columns : columns * rows);
    }
    if (tiles[0].data != output.data) copy_tile(output, tiles[0], columns, rows);
  }

  Plan plan_;
  DenseLoop loop_;
  const void* functor_;
  bool transposed_;
  bool streamed_;
  int width_ = 1;  ///< Of the widest operand.
  std::int64_t columns_;
  std::int64_t rows_;
  std::int64_t tiles_along_;
  std::int64_t tiles_across_;
};

void run_plan(const Plan& plan, DenseLoop loop, const void* functor, bool is_copy) {
  if (plan.size == 0) return;
  bool flat = plan.rank == 1;
  for (int k = 0; k < plan.operands; ++k) flat = flat && has_dense_rows(plan, k);
  if (flat) {
    return parallel_for(plan.size, grain_for(1), [&](std::int64_t begin, std::int64_t end) {
      void* operands[kMaxOperands];
      for (int k = 0; k < plan.operands; ++k) operands[k] = plan.data[k] + begin * itemsize(plan.dtypes[k]);
      loop(functor, operands, end - begin);
    });
  }
  const TileWalker walker(plan, loop, functor, is_copy);
  parallel_for(walker.tile_count(), grain_for(walker.tile_size()),
               [&](std::int64_t begin, std::int64_t end) { walker.run(begin, end); });
}

}  // namespace

void run_dense_loop(const Plan& plan, DenseLoop loop, const void* functor) { run_plan(plan, loop, functor, false); }

void run_copy(const Plan& plan) {
  visit_word(plan.dtypes[0], [&]<class Word>(Word) { run_plan(plan, copy_loop<Word>, nullptr, true); });
}

}  // namespace ndrt::detail
