// How the CPU walks a reduction. A task folds one part of the reduced axes for a strip of neighbouring outputs.

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "ops/engine/reduce_loops.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

constexpr std::int64_t kStateBytes = 32768;
constexpr std::int64_t kTileBytes = 32768;
constexpr std::int64_t kVector = 16;
constexpr std::int64_t kEnoughTasks = 64;

/// With a constant count, the compiler can use shuffles.
template <int Rows, class Word>
void deinterleave(Word* __restrict tile, const Word* __restrict in, std::int64_t columns) {
  for (std::int64_t j = 0; j < columns; ++j) {
    for (int row = 0; row < Rows; ++row) tile[row * columns + j] = in[j * Rows + row];
  }
}

/// Makes `rows` dense rows of `columns` elements.
void gather(std::byte* tile, const Tile& from, std::int64_t columns, std::int64_t rows) {
  const std::int64_t width = itemsize(from.dtype);
  const std::int64_t edge = 16 / width;
  if (from.row_stride == 1 && width == 4 && from.column_stride == rows && (rows == 2 || rows == 3)) {
    auto* to = reinterpret_cast<std::uint32_t*>(tile);
    const auto* in = reinterpret_cast<const std::uint32_t*>(from.data);
    return rows == 2 ? deinterleave<2>(to, in, columns) : deinterleave<3>(to, in, columns);
  }
  // The last rows are turned as whole squares too, which overlap those before.
  const std::int64_t rest = from.row_stride == 1 && rows > edge ? rows % edge : 0;
  copy_tile({tile, from.dtype, 1, columns}, from, columns, rows - rest);
  if (rest == 0) return;
  copy_tile({tile + (rows - edge) * columns * width, from.dtype, 1, columns},
            {from.data + (rows - edge) * width, from.dtype, from.column_stride, 1}, columns, edge);
}

enum class Walk {
  runs,       ///< Vectors run along the reduced axis.
  rows,       ///< Vectors run along the strip.
  long_rows,  ///< The rows are short and follow each other, so several count as one.
};

class CpuReduction {
 public:
  CpuReduction(const ReduceLoops& loops, const ReductionPlan& plan, std::span<std::byte> workspace,
               bool is_interleaved)
      : loops_(loops),
        plan_(plan),
        extent_(plan.kept.axes[0].extent),
        across_(plan.kept.axes[0].strides[ReductionPlan::kInput]),
        along_(plan.reduced.strides[0]),
        partials_(workspace.data()),
        is_interleaved_(is_interleaved) {
    choose_walk();
    strips_per_row_ = ceil_div(extent_, width_);
    width_ = std::min(width_, round_up(ceil_div(extent_, strips_per_row_), walk_ == Walk::runs ? 1 : kVector));
    strips_per_row_ = ceil_div(extent_, width_);
    strips_ = plan.kept.size / extent_ * strips_per_row_;
    // Rows that lie far apart are prefetched further down the strip or, if they are few, in the next strip.
    if (walk_ == Walk::rows && (strips_per_row_ > 1 || along_ != extent_)) {
      const bool are_few = plan.reduced.extents[0] <= 16;
      ahead_ = (are_few ? width_ : 4 * along_) * loops.element_bytes;
    }

    // The parts do not depend on the number of threads, so neither does the result.
    const std::int64_t count = plan.reduced.count;
    const std::int64_t least_length = std::max(grain_for(width_), 128 * rows_as_one_);
    const std::int64_t capacity = std::ssize(workspace) / loops.state_bytes / plan.kept.size;
    const std::int64_t most = std::min({2 * kEnoughTasks / (strips_ + 1), count / least_length, capacity});
    parts_ = std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(most, 1)));
    const std::int64_t run = plan.reduced.extents[0];
    // Whole runs keep a task's reads in one stretch, if there are enough of them to go round.
    part_length_ = round_up(ceil_div(count, parts_), count > run && count / run * strips_ >= 32 ? run : 4);
    if (count > 0) parts_ = ceil_div(count, part_length_);
  }

  void run() const {
    in_parallel(strips_ * parts_, part_length_ * width_,
                [&](std::int64_t task) { fold(task % strips_, task / strips_); });
    if (parts_ > 1) in_parallel(strips_, parts_ * width_, [&](std::int64_t strip) { join_parts(strip); });
  }

 private:
  struct Strip {
    std::int64_t first;  ///< Among the outputs.
    std::int64_t width;
    const std::byte* in;
    std::byte* out;
  };

  void choose_walk() {
    const std::int64_t length = plan_.reduced.extents[0];
    const std::int64_t most_states = kStateBytes / loops_.state_bytes / kVector * kVector;
    // So many rows make whole vectors, and each long row is to be folded with a few others.
    const std::int64_t unit = kVector / std::gcd(extent_, kVector);
    const std::int64_t rows =
        std::min(round_up(ceil_div(std::int64_t{256}, extent_), unit), length / 4 / unit * unit);
    if (across_ == 1 && along_ == extent_ && extent_ > 1 && extent_ < 128 && rows > 1 &&
        rows * extent_ <= most_states) {
      walk_ = Walk::long_rows;
      width_ = extent_;
      rows_as_one_ = rows;
    } else if ((plan_.is_inner() && length >= loops_.least_run) || (extent_ < 8 && length >= 16 * extent_)) {
      walk_ = Walk::runs;
      // The runs of a strip are read in the order of memory, before the next run of each.
      width_ = std::clamp<std::int64_t>((plan_.reduced.rank > 1 ? 65536 : 8192) / length, 1, 256);
    } else {
      width_ = across_ == 1 ? 2048 : std::clamp<std::int64_t>(2048 / length / kVector * kVector, 64, 512);
    }
    width_ = std::min({width_, most_states, extent_});
  }

  template <class Task>
  void in_parallel(std::int64_t tasks, std::int64_t elements_each, const Task& task) const {
    parallel_for(tasks, grain_for(elements_each), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const auto work = [&] { task(i); };
        loops_.watch([](const void* closure) { (*static_cast<const decltype(work)*>(closure))(); }, &work);
      }
    });
  }

  Strip locate(std::int64_t strip) const {
    const Plan& kept = plan_.kept;
    // Rows whose elements are interleaved take turns, and so find each other's in the cache.
    const std::int64_t rows = kept.size / extent_;
    const std::int64_t column = (is_interleaved_ ? strip / rows : strip % strips_per_row_) * width_;
    const std::int64_t first = (is_interleaved_ ? strip % rows : strip / strips_per_row_) * extent_ + column;
    const auto offsets = kept.locate(first);
    return {first, std::min(width_, extent_ - column),
            kept.data[ReductionPlan::kInput] + offsets[ReductionPlan::kInput] * loops_.element_bytes,
            kept.data[ReductionPlan::kOutput] + offsets[ReductionPlan::kOutput] * loops_.output_bytes};
  }

  std::byte* partials_of(const Strip& strip, std::int64_t part) const {
    return partials_ + (part * plan_.kept.size + strip.first) * loops_.state_bytes;
  }

  /// The elements from the `skipped`-th on.
  FoldBlock after(FoldBlock block, std::int64_t skipped, std::int64_t most) const {
    block.in += skipped * along_ * loops_.element_bytes;
    block.index += skipped * block.step;
    block.length = std::min(most, block.length - skipped);
    return block;
  }

  /// For a block whose runs or rows are not dense.
  void fold_through_tiles(std::byte* states, const FoldBlock& block) const {
    alignas(64) std::byte tile[kTileBytes];
    const std::int64_t most = std::max<std::int64_t>(kTileBytes / loops_.element_bytes / block.width / 4 * 4, 4);
    for (std::int64_t i = 0; i < block.length; i += most) {
      FoldBlock piece = after(block, i, most);
      const bool is_runs = walk_ == Walk::runs;
      const DType dtype = plan_.kept.dtypes[ReductionPlan::kInput];
      auto* from = const_cast<std::byte*>(piece.in);
      is_runs ? gather(tile, {from, dtype, along_, across_}, piece.length, piece.width)
              : gather(tile, {from, dtype, across_, along_}, piece.width, piece.length);
      piece.in = tile;
      piece.ahead = 0;
      piece.stride = is_runs ? piece.length : piece.width;
      is_runs ? loops_.fold_runs(states, piece) : loops_.fold_rows(states, piece);
    }
  }

  /// Folds a stretch of the fastest reduced axis.
  void fold_block(std::byte* states, FoldBlock block) const {
    if (walk_ == Walk::long_rows) {
      const std::int64_t rest = block.length % rows_as_one_;
      const FoldBlock last = after(block, block.length - rest, rest);
      const std::int64_t width = rows_as_one_ * extent_;
      loops_.fold_rows(states, {block.in, width, block.length / rows_as_one_, width, block.index,
                                block.step * rows_as_one_, block.ahead});
      if (rest > 0) loops_.fold_rows(states, {last.in, rest * extent_, 1, 0, last.index, 0, 0});
    } else if (walk_ == Walk::runs && along_ == 1) {
      block.stride = across_;
      loops_.fold_runs(states, block);
    } else if (walk_ == Walk::rows && (across_ == 1 || block.width == 1)) {
      block.stride = along_;
      loops_.fold_rows(states, block);
    } else {
      fold_through_tiles(states, block);
    }
  }

  void fold(std::int64_t strip_number, std::int64_t part) const {
    const ReducedAxes& reduced = plan_.reduced;
    const Strip strip = locate(strip_number);
    alignas(64) std::byte states[kStateBytes];
    loops_.clear(states, strip.width * rows_as_one_);
    const std::int64_t end = std::min(reduced.count, (part + 1) * part_length_);
    for (std::int64_t begin = part * part_length_; begin < end;) {
      const std::int64_t length = std::min(end - begin, reduced.extents[0] - begin % reduced.extents[0]);
      const auto [offset, index] = reduced.locate(begin);
      fold_block(states, {strip.in + offset * loops_.element_bytes, strip.width, length, 0, index, reduced.steps[0],
                          ahead_});
      begin += length;
    }
    for (std::int64_t rows = rows_as_one_; rows > 1;) {
      const std::int64_t kept = ceil_div(rows, 2);
      loops_.merge(states, states + kept * extent_ * loops_.state_bytes, (rows - kept) * extent_,
                   kept * reduced.steps[0]);
      rows = kept;
    }
    if (parts_ == 1) return finish(strip, states);
    std::memcpy(partials_of(strip, part), states, strip.width * loops_.state_bytes);
  }

  void join_parts(std::int64_t strip_number) const {
    const Strip strip = locate(strip_number);
    for (std::int64_t part = 1; part < parts_; ++part) {
      loops_.merge(partials_of(strip, 0), partials_of(strip, part), strip.width, 0);
    }
    finish(strip, partials_of(strip, 0));
  }

  void finish(const Strip& strip, const std::byte* states) const {
    const std::int64_t stride = plan_.kept.axes[0].strides[ReductionPlan::kOutput];
    loops_.finish(strip.out, stride, states, strip.width, plan_.reduced.count);
    const std::int64_t bytes = loops_.state_bytes;
    std::byte* saved = plan_.saved_state(strip.out, bytes);
    if (saved == nullptr) return;
    const std::int64_t together = stride == 1 ? strip.width : 1;
    for (std::int64_t j = 0; j < strip.width; j += together) {
      std::memcpy(saved + j * stride * bytes, states + j * bytes, together * bytes);
    }
  }

  const ReduceLoops& loops_;
  const ReductionPlan& plan_;
  std::int64_t extent_;  ///< Of the fastest kept axis, along which strips lie.
  std::int64_t across_;  ///< Its stride in the input.
  std::int64_t along_;   ///< That of the fastest reduced axis.
  std::byte* partials_;
  bool is_interleaved_;
  Walk walk_ = Walk::rows;
  std::int64_t rows_as_one_ = 1;
  std::int64_t ahead_ = 16384;
  std::int64_t width_ = 1;
  std::int64_t strips_per_row_ = 1;
  std::int64_t strips_ = 1;
  std::int64_t parts_ = 1;
  std::int64_t part_length_ = 0;
};

}  // namespace

void reduce_on_cpu(const ReduceLoops& loops, const ReductionPlan& plan, std::span<std::byte> workspace) {
  if (plan.kept.size == 0) return;
  // A strip of a few outputs with a few elements each would not repay its task, so strips lie along the next axis.
  const Plan::Axis* axes = plan.kept.axes;
  if (plan.kept.rank == 1 || axes[0].extent * plan.reduced.count > 64 || axes[1].extent < 4 * axes[0].extent) {
    return CpuReduction(loops, plan, workspace, false).run();
  }
  ReductionPlan turned = plan;
  std::swap(turned.kept.axes[0], turned.kept.axes[1]);
  CpuReduction(loops, turned, workspace, true).run();
}

}  // namespace ndrt::detail
