// While k is small beside the length, selections shorten the lines. What is left is then sorted.

#include <ndrt/runtime/detail/early_launch.cuh>
#include <ndrt/runtime/detail/gpu_plan.h>

#include <optional>

#include "ops/engine/workspace.h"
#include "ops/sort/radix_gpu.cuh"
#include "ops/sort/select_gpu.cuh"
#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;
constexpr int kItems = 4;
constexpr int kBlockElements = kThreads * kItems;

void clear(void* first, const void* end, StreamHandle stream) {
  const auto bytes = static_cast<const std::byte*>(end) - static_cast<std::byte*>(first);
  cuda::check(cudaMemsetAsync(first, 0, bytes, stream), "sorting");
}

/// A block's short lines, numbered as in memory: along a dense axis line by line, else position by position.
struct ShortLines {
  struct Place {
    unsigned line;
    unsigned position;
  };

  __device__ Place place(unsigned element, const Divisor& extent, bool is_dense) const {
    const unsigned rest = (is_dense ? extent : lines).peel(element);
    return is_dense ? Place{element, rest} : Place{rest, element};
  }

  Divisor lines;
  Divisor length;
  Divisor k;
  Divisor inner;  ///< No more than `lines`.
};

/// Each element's rank is the number of those in its line that come before it.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    sort_by_counting_kernel(const __grid_constant__ Ordering<Word> job, const __grid_constant__ ShortLines block) {
  __shared__ Word keys[kBlockElements];
  __shared__ std::uint8_t positions[kBlockElements];
  wait_for_earlier_kernels();
  const bool is_dense = job.inner == 1;
  const auto length = static_cast<unsigned>(job.length);
  const auto k = static_cast<unsigned>(job.k);
  const std::int64_t first_line = std::int64_t{blockIdx.x} * block.lines.value();
  const auto lines = static_cast<unsigned>(smaller<std::int64_t>(block.lines.value(), job.lines - first_line));
  const std::int64_t first_outer = is_dense ? first_line : first_line / job.inner;
  const std::int64_t first_column = first_line - first_outer * job.inner;
  const auto offset_of = [&](unsigned line, unsigned extent) {
    if (is_dense) return (first_line + line) * extent;
    const std::int64_t column = first_column + line;
    if (column < job.inner) return first_outer * extent * job.inner + column;
    auto wraps = static_cast<unsigned>(column - job.inner);
    const unsigned wrapped = block.inner.peel(wraps);
    return (first_outer + 1 + wraps) * extent * job.inner + wrapped;
  };
  const unsigned step = is_dense ? 1 : block.lines.value();
  const unsigned line_step = is_dense ? length : 1;

  Word own[kItems] = {};
  ShortLines::Place places[kItems];
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    places[item] = block.place(item * kThreads + threadIdx.x, block.length, is_dense);
    if (places[item].line >= lines || places[item].position >= length) places[item] = {0, length};
  }
  job.visit_width([&](auto stored) {
#pragma unroll
    for (int item = 0; item < kItems; ++item) {
      const std::int64_t offset = offset_of(places[item].line, length) + places[item].position * job.inner;
      if (places[item].position < length) own[item] = static_cast<const decltype(stored)*>(job.elements)[offset];
    }
  });
#pragma unroll
  for (int item = 0; item < kItems; ++item)
    keys[item * kThreads + threadIdx.x] = own[item] = job.code.encode(own[item]);
  __syncthreads();

  unsigned ranks[kItems] = {};
  for (unsigned position = 0; position < length; ++position) {
#pragma unroll
    for (int item = 0; item < kItems; ++item) {
      const Word other = keys[places[item].line * line_step + position * step];
      ranks[item] += other < own[item] || (other == own[item] && position < places[item].position);
    }
  }
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    if (places[item].position < length)
      positions[places[item].line * line_step + ranks[item] * step] =
          static_cast<std::uint8_t>(places[item].position);
  }
  __syncthreads();

  for (unsigned result = threadIdx.x; result < block.lines.value() * k; result += kThreads) {
    const auto [line, rank] = block.place(result, block.k, is_dense);
    if (line >= lines) continue;
    const unsigned position = positions[line * line_step + rank * step];
    job.emit(offset_of(line, k) + rank * job.inner, keys[line * line_step + position * step],
             offset_of(line, length), position);
  }
}

template <class Word>
void sort_short_lines(const Ordering<Word>& job, StreamHandle stream) {
  const auto divisor = [](std::int64_t value) { return Divisor(static_cast<std::uint32_t>(value)); };
  const std::int64_t lines = kBlockElements / job.length;
  launch_early<sort_by_counting_kernel<Word>>(
      {static_cast<unsigned>(ceil_div(job.lines, lines)), kThreads}, stream, job,
      ShortLines{divisor(lines), divisor(job.length), divisor(job.k), divisor(smaller(job.inner, lines))});
}

template <class Word>
class LongSort {
 public:
  LongSort(Workspace& workspace, const Ordering<Word>& job) {
    items_ = static_cast<int>(
        ceil_div(job.length, ceil_div(job.length, kPassThreads * kMostItems<Word>) * kPassThreads));
    tiles_per_line_ = ceil_div(job.length, items_ * kPassThreads);
    for (int turn = 0; turn < smaller(2, job.width - 1); ++turn)
      entries_[turn] = {workspace.take<Word>(job.lines, job.length), workspace.take<Word>(job.lines, job.length)};
    counts_ = workspace.take<Word>(job.lines, job.width, kDigits);
    published_ = workspace.take<Word>(job.width, job.lines, tiles_per_line_, kDigits);
    next_tiles_ = workspace.take<unsigned>(job.width);
  }

  void run(const Ordering<Word>& job, StreamHandle stream) const {
    clear(counts_, next_tiles_ + job.width, stream);
    const Chunks<Word> chunks(job);
    launch(count_all_digits_kernel<Word>, chunks.launch_shape(job), stream, job, chunks, counts_);
    const std::int64_t tiles = job.lines * tiles_per_line_;
    for (int pass = 0; pass < job.width; ++pass) {
      launch(radix_pass_kernel<Word>, {static_cast<unsigned>(tiles), kPassThreads}, stream, job,
             RadixPass<Word>{pass, items_, static_cast<unsigned>(tiles_per_line_), entries_[1 - pass % 2],
                             entries_[pass % 2], counts_, published_ + pass * tiles * kDigits, next_tiles_ + pass});
    }
  }

 private:
  static constexpr int kPassThreads = RadixPass<Word>::kThreads;

  int items_;
  std::int64_t tiles_per_line_;
  typename RadixPass<Word>::Entries entries_[2] = {};
  Word* counts_;
  Word* published_;
  unsigned* next_tiles_;
};

template <class Word>
class Shortening {
 public:
  static bool pays(const Ordering<Word>& job) {
    // A little work is sorted in less time than one more launch takes.
    const bool is_little = job.length <= 1024 && job.lines * job.length <= 1 << 17;
    return job.length > kShortLine && 2 * job.k <= job.length && !is_little;
  }

  Shortening(Workspace& workspace, const Ordering<Word>& job) : job_(job) {
    if (job.length > kLongestTile<Word> && 8 * job.k > kLongestTile<Word>) {
      const Chunks<Word> chunks(job);
      whole_lines_ = {chunks, workspace.take<Word>(job.lines, job.width, kDigits),
                      workspace.take<Tally<Word>>(job.lines, chunks.per_line, kDigits)};
    } else if (job.length > kLongestTile<Word>) {
      tiles_per_line_ =
          ceil_div(job.length, 64 * job.k <= kLongestTile<Word> ? kLongestTile<Word> / 2 : kLongestTile<Word>);
    }
    job_.values = workspace.take<std::byte>(job.lines, tiles_per_line_, job.k, job.width);
    job_.indices = workspace.take<std::int64_t>(job.lines, tiles_per_line_, job.k);
  }

  /// Makes `job` take its elements from what is selected.
  void shorten(Ordering<Word>& job) const {
    job.elements = job_.values;
    job.origins = job_.indices;
    job.length = tiles_per_line_ * job.k;
  }

  void run(StreamHandle stream) const {
    if (whole_lines_) {
      const LaunchShape shape = whole_lines_->chunks.launch_shape(job_);
      clear(whole_lines_->counts, whole_lines_->tallies, stream);
      for (int pass = job_.width - 1; pass >= 0; --pass)
        launch(count_next_digit_kernel<Word>, shape, stream, job_, *whole_lines_, pass);
      return launch(select_in_line_kernel<Word>, shape, stream, job_, *whole_lines_);
    }
    const std::int64_t tiles = job_.lines * tiles_per_line_;
    const TileShape shape(ceil_div(job_.length, tiles_per_line_), kMostItems<Word>, tiles);
    launch(select_in_block_kernel<Word>,
           {static_cast<unsigned>(tiles), shape.threads, job_.k * sizeof(std::uint16_t)}, stream, job_, shape.items,
           static_cast<unsigned>(tiles_per_line_), static_cast<int>(job_.length / tiles_per_line_),
           static_cast<unsigned>(job_.length % tiles_per_line_));
  }

 private:
  Ordering<Word> job_;
  std::int64_t tiles_per_line_ = 1;
  std::optional<LineSelection<Word>> whole_lines_;
};

template <class Word>
class Stages {
 public:
  Stages(Workspace& workspace, const Ordering<Word>& job) : rest_(job) {
    while (Shortening<Word>::pays(rest_)) selections_.emplace_back(workspace, rest_).shorten(rest_);
    if (rest_.length > kLongestTile<Word>) long_sort_.emplace(workspace, rest_);
  }

  void run(StreamHandle stream) const {
    for (const Shortening<Word>& selection : selections_) selection.run(stream);
    if (long_sort_) return long_sort_->run(rest_, stream);
    if (rest_.length <= kShortLine) return sort_short_lines(rest_, stream);
    const TileShape shape(rest_.length, kMostItems<Word>, rest_.lines);
    launch(sort_in_block_kernel<Word>,
           {static_cast<unsigned>(rest_.lines), shape.threads, shared_bytes_to_sort<Word>(shape)}, stream, rest_,
           shape.items);
  }

 private:
  Ordering<Word> rest_;
  std::vector<Shortening<Word>> selections_;
  std::optional<LongSort<Word>> long_sort_;
};

}  // namespace

std::int64_t order_workspace_on_gpu(const ArrayView& input, const OrderOptions& options) {
  if (input.size() == 0) return 0;
  return visit_key_word(input, options, [&]<class Word>(Word) {
    return Workspace::bytes_for<Stages<Word>>(Ordering<Word>(input, options));
  });
}

void order_on_gpu(const KernelCall& call, bool has_values) {
  if (call.input(0).size() == 0) return;
  Workspace workspace(call.workspace());
  visit_key_word(call.input(0), call.options<OrderOptions>(), [&]<class Word>(Word) {
    Stages<Word>(workspace, Ordering<Word>(call, has_values)).run(call.stream());
  });
}

}  // namespace ndrt::detail
