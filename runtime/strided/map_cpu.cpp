#include <ndrt/runtime/detail/map_cpu.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "runtime/internal/copy.h"
#include "runtime/internal/host_copy.h"
#include "runtime/internal/reentry.h"
#include "runtime/strided/tile_simd.h"

namespace ndrt::detail {
namespace {

constexpr std::int64_t kPlainTileElements = 4096;
// A transposed tile fits the second-level cache, and is large enough that both sides are touched in long runs.
constexpr std::int64_t kTransposedTileColumns = 256;
constexpr std::int64_t kTransposedColumnBytes = 512;
constexpr std::int64_t kMostTileRows = 256;
// Where that cache is small, a tile has fewer rows.
constexpr std::int64_t kLowTileRows = 64;
constexpr std::int64_t kLowTileRowBytes = 1024;
// The rows of a tile are too short for the CPU to fetch ahead by itself.
constexpr std::int64_t kRowsAhead = 2;
// A shorter row does not repay a call of the loop, so several are gathered into one.
constexpr std::int64_t kLeastRow = 32;
constexpr std::int64_t kLeastCheaplyJoinedRow = 512;
// A transposed copy this large would not stay in the cache, so it goes past it and never reads its output.
constexpr std::int64_t kLeastStreamedBytes = 32 << 20;
constexpr std::int64_t kLeastStreamedSideBytes = 256;
// Such a copy keeps one tile in the cache, where other loops keep a tile for each operand.
constexpr std::int64_t kStreamedTileBytes = 256 << 10;
// An operand of this size comes from beyond the second-level cache.
constexpr std::int64_t kLeastFarBytes = 4 << 20;
constexpr std::int64_t kElementsAhead = 1024;

/// Under 1 MiB, or not known.
bool has_small_second_level() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  return made_once([] { return sysconf(_SC_LEVEL2_CACHE_SIZE) < 1 << 20; });
#else
  return true;
#endif
}

DType loop_dtype(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 ? DType::float32 : dtype;
}

bool has_dense_rows(const Plan& plan, int operand) {
  return plan.axes[0].strides[operand] == 1 && loop_dtype(plan.dtypes[operand]) == plan.dtypes[operand];
}

/// The size of the widest operand's elements, as the loop sees them.
int widest_in(const Plan& plan) {
  int width = 1;
  for (int k = 0; k < plan.operands; ++k) width = std::max(width, itemsize(loop_dtype(plan.dtypes[k])));
  return width;
}

/// The C library's copy has its own ways with a long run, and AMD's CPUs fetch far enough by themselves.
bool fetches_ahead(const Plan& plan, bool is_copy) {
  return !is_copy && plan.size * widest_in(plan) >= kLeastFarBytes && !is_amd_cpu();
}

template <class Word>
void copy_loop(const void*, void* const* operands, std::int64_t count) {
  copy_bytes(operands[0], operands[1], count * std::int64_t{sizeof(Word)});
}

/// Runs the loop in short steps. Each first asks for what a later one needs of the operands that have a bit in
/// `far`, since the CPU does not fetch far enough ahead by itself to compute meanwhile.
void run_fetching_ahead(const BoundLoop& loop, const Plan& plan, void** operands, std::int64_t count,
                        unsigned far) {
  constexpr std::int64_t kStep = 128;
  int widths[kMaxOperands];
  for (int k = 0; k < plan.operands; ++k) widths[k] = itemsize(loop_dtype(plan.dtypes[k]));
  for (; count > 0; count -= kStep) {
    for (int k = 0; k < plan.operands; ++k) {
      if ((far >> k & 1) != 0) prefetch_near(operands[k], kStep * widths[k], kElementsAhead * widths[k]);
    }
    loop.loop(loop.functor, operands, std::min(kStep, count));
    for (int k = 0; count > kStep && k < plan.operands; ++k) {
      operands[k] = static_cast<std::byte*>(operands[k]) + kStep * widths[k];
    }
  }
}

/// Cuts a plan into tiles of axes 0 and 1, and runs the loop on any of them.
class TileWalker {
 public:
  TileWalker(const Plan& plan, const BoundLoop& loop, bool is_copy)
      : plan_(plan), loop_(loop), width_(widest_in(plan)) {
    const int across = plan.transposed_axis();
    if (across != 0) std::swap(plan_.axes[1], plan_.axes[across]);
    if (plan_.rank == 1) plan_.axes[plan_.rank++] = {1, {}};
    transposed_ = across != 0;
    fetches_ahead_ = !transposed_ && fetches_ahead(plan, is_copy);
    streamed_ = is_copy && transposed_ && has_dense_rows(plan_, 0) && plan.size * width_ >= kLeastStreamedBytes &&
                std::min(plan_.axes[0].extent, plan_.axes[1].extent) * width_ >= kLeastStreamedSideBytes;
    turns_output_ = transposed_ && !streamed_ && plan_.axes[1].extent >= kLeastRow && all_inputs_are_transposed() &&
                    (!has_small_second_level() || output_is_narrower());
    is_direct_ = is_copy && !transposed_ && is_gathered_once();
    if (turns_output_) std::swap(plan_.axes[0], plan_.axes[1]);
    shape_tiles();
    row_by_row_ = columns_ >= (is_cheap_to_join() ? kLeastCheaplyJoinedRow : kLeastRow);
    tiles_along_ = ceil_div(plan_.axes[0].extent, columns_);
    tiles_across_ = ceil_div(plan_.axes[1].extent, rows_);
  }

  std::int64_t tile_size() const { return columns_ * rows_; }
  std::int64_t tile_count() const {
    return plan_.size / (plan_.axes[0].extent * plan_.axes[1].extent) * tiles_along_ * tiles_across_;
  }

  void run(std::int64_t first_tile, std::int64_t end_tile) const {
    // Half as much again for the gaps between rows, and an odd number of cache lines against aliasing.
    const std::int64_t lines = is_direct_ ? 0 : ceil_div(tile_size() * width_ * 3 / 2, 64) | 1;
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

  /// Numbers apart. The loop can then run along them, and only its results need turning.
  bool all_inputs_are_transposed() const {
    for (int k = 1; k < plan_.operands; ++k) {
      const std::int64_t down = plan_.axes[1].strides[k];
      if (down != 1 && (down != 0 || plan_.axes[0].strides[k] != 0)) return false;
    }
    return plan_.axes[0].strides[0] == 1;
  }

  /// Than all inputs together, numbers apart.
  bool output_is_narrower() const {
    int bytes = 0;
    for (int k = 1; k < plan_.operands; ++k) bytes += plan_.axes[1].strides[k] == 0 ? 0 : itemsize(plan_.dtypes[k]);
    return itemsize(plan_.dtypes[0]) < bytes;
  }

  /// Whether a copy's source would go through a buffer, which no later tile could use again.
  bool is_gathered_once() const {
    const std::int64_t along = plan_.axes[0].strides[1];
    const bool repeats = along != 0 && plan_.axes[1].extent > 1 && plan_.axes[1].strides[1] == 0;
    return plan_.axes[0].strides[0] == 1 && along != 1 && !repeats;
  }

  void shape_tiles() {
    bool converts = false;
    for (int k = 0; k < plan_.operands; ++k) converts |= loop_dtype(plan_.dtypes[k]) != plan_.dtypes[k];
    std::int64_t height = 1;
    std::int64_t elements = kPlainTileElements;
    // Without a buffer a tile can be larger, while there are enough to share evenly among threads.
    if (is_direct_) elements = std::clamp(plan_.size / 64, kPlainTileElements, kMapGrain);
    if (transposed_ && !streamed_ && has_small_second_level()) {
      height = kLowTileRows * (width_ == 1 ? 2 : 1);
      elements = height * kLowTileRowBytes / width_;
    } else if (transposed_) {
      // With one buffer in place of one for each input, a tile can be taller.
      const std::int64_t column_bytes = kTransposedColumnBytes * (turns_output_ && !converts ? 2 : 1);
      height = streamed_ ? kMostTileRows : std::min(column_bytes / width_, kMostTileRows);
      elements = streamed_ ? kStreamedTileBytes / width_ : height * kTransposedTileColumns;
    }
    if (converts) elements = std::min(elements, kTileElements);
    height = std::min(height, plan_.axes[1].extent);
    columns_ = std::min(plan_.axes[0].extent, elements / height / 16 * 16);
    rows_ = std::min(plan_.axes[1].extent, elements / columns_);
  }

  /// Whether each operand's rows either follow each other, or are all one row, which a buffer need take only once.
  bool is_cheap_to_join() const {
    const auto is_cheap = [&](std::int64_t stride) { return stride == 0 || stride == columns_; };
    return !transposed_ && std::all_of(plan_.axes[1].strides, plan_.axes[1].strides + plan_.operands, is_cheap);
  }

  Tile locate(int operand, std::int64_t column, std::int64_t row, std::int64_t outer_offset) const {
    const auto stride = [&](int axis) { return plan_.axes[axis].strides[operand]; };
    const std::int64_t offset = outer_offset + column * stride(0) + row * stride(1);
    const DType dtype = plan_.dtypes[operand];
    return {plan_.data[operand] + offset * itemsize(dtype), dtype, stride(0), stride(1)};
  }

  void run_tile(std::int64_t tile, Buffers& buffers) const {
    // Neighbouring tiles follow each other in the source of a streamed copy, and else along the loop's rows.
    const std::int64_t in_plane = tile % (tiles_along_ * tiles_across_);
    const std::int64_t column = (streamed_ ? in_plane / tiles_across_ : in_plane % tiles_along_) * columns_;
    const std::int64_t row = (streamed_ ? in_plane % tiles_across_ : in_plane / tiles_along_) * rows_;
    const auto outer = plan_.locate(tile / tiles_along_ / tiles_across_, 2);
    const std::int64_t columns = std::min(columns_, plan_.axes[0].extent - column);
    const std::int64_t rows = std::min(rows_, plan_.axes[1].extent - row);

    const Tile output = locate(0, column, row, outer[0]);
    if (is_direct_) return copy_tile(output, locate(1, column, row, outer[1]), columns, rows);
    Tile tiles[kMaxOperands]{};
    unsigned in_place = 0;
    for (int k = 0; k < plan_.operands; ++k) {
      const Tile source = locate(k, column, row, outer[k]);
      if (has_dense_rows(plan_, k) && (row_by_row_ || source.row_stride == columns)) {
        tiles[k] = source;
        in_place |= 1U << k;
        continue;
      }
      // A gap of a cache line between rows keeps the columns of a transposed tile out of one set of the cache.
      const bool gapped = transposed_ && loop_dtype(source.dtype) == source.dtype &&
                          columns * itemsize(source.dtype) >= 128 && row_by_row_;
      tiles[k] = {buffers.bytes[k], loop_dtype(source.dtype), 1,
                  columns + (gapped ? 64 / itemsize(source.dtype) : 0)};
      // A broadcast input often repeats the tile that the buffer already holds.
      const bool held =
          buffers.sources[k] == source.data && buffers.columns[k] == columns && buffers.rows[k] == rows;
      if (k == 0 || held) continue;
      copy_tile(tiles[k], source, columns, rows);
      buffers.sources[k] = source.data;
      buffers.columns[k] = columns;
      buffers.rows[k] = rows;
    }
    if (streamed_) return copy_past_cache(output, tiles[1], columns, rows);
    run_rows(tiles, in_place, row_by_row_ ? columns : columns * rows, row_by_row_ ? rows : 1);
    if (tiles[0].data != output.data) copy_tile(output, tiles[0], columns, rows);
  }

  /// `in_place` has a bit for each of `tiles` that lies in its array, and not in a buffer.
  void run_rows(const Tile* tiles, unsigned in_place, std::int64_t length, std::int64_t rows) const {
    std::int64_t steps[kMaxOperands] = {};
    std::int64_t fetched[kMaxOperands] = {};
    for (int k = 0; k < plan_.operands; ++k) {
      const int width = itemsize(tiles[k].dtype);
      steps[k] = tiles[k].row_stride * width;
      if (transposed_ && (in_place >> k & 1) != 0 && length * width <= 2048) fetched[k] = length * width + 63;
    }
    for (std::int64_t row = 0; row < rows; ++row) {
      void* operands[kMaxOperands];
      for (int k = 0; k < plan_.operands; ++k) {
        operands[k] = tiles[k].data + row * steps[k];
        if (row + kRowsAhead < rows) prefetch(operands[k], fetched[k], kRowsAhead * steps[k]);
      }
      if (fetches_ahead_ && length >= kElementsAhead) {
        run_fetching_ahead(loop_, plan_, operands, length, in_place);
      } else {
        loop_.loop(loop_.functor, operands, length);
      }
    }
  }

  Plan plan_;
  BoundLoop loop_;
  int width_;
  bool transposed_;
  bool turns_output_;
  bool streamed_;
  bool is_direct_;  ///< A copy that needs no buffer.
  bool fetches_ahead_;
  bool row_by_row_;
  std::int64_t columns_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t tiles_along_;
  std::int64_t tiles_across_;
};

void run_flat(const Plan& plan, const BoundLoop& loop, bool is_copy) {
  // Shares of whole vectors give each element the same instructions with any number of threads.
  constexpr std::int64_t kRun = 256;
  const auto run_share = [&](std::int64_t first_run, std::int64_t end_run) {
    const std::int64_t begin = first_run * kRun;
    const std::int64_t count = std::min(end_run * kRun, plan.size) - begin;
    void* operands[kMaxOperands];
    for (int k = 0; k < plan.operands; ++k) operands[k] = plan.data[k] + begin * itemsize(plan.dtypes[k]);
    if (count > kElementsAhead && fetches_ahead(plan, is_copy))
      return run_fetching_ahead(loop, plan, operands, count, ~0U);
    loop.loop(loop.functor, operands, count);
  };
  parallel_for(ceil_div(plan.size, kRun), loop.grain / kRun, run_share);
}

void run_plan(const Plan& plan, const BoundLoop& loop, bool is_copy) {
  if (plan.size == 0) return;
  bool flat = plan.rank == 1;
  for (int k = 0; k < plan.operands; ++k) flat = flat && has_dense_rows(plan, k);
  if (flat) return run_flat(plan, loop, is_copy);
  const TileWalker walker(plan, loop, is_copy);
  parallel_for(walker.tile_count(), ceil_div(loop.grain, walker.tile_size()),
               [&](std::int64_t begin, std::int64_t end) { walker.run(begin, end); });
}

}  // namespace

void run_dense_loop(const Plan& plan, const BoundLoop& loop) { run_plan(plan, loop, false); }

void run_copy(const Plan& plan) {
  visit_word(plan.dtypes[0], [&]<class Word>(Word) { run_plan(plan, {copy_loop<Word>, nullptr}, true); });
}

}  // namespace ndrt::detail
