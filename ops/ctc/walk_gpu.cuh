#pragma once

// The recurrence: one block for each sample and direction, one thread for each position.
//
// A position needs only its neighbour's last value, which comes by a shuffle. Between warps it goes through
// shared memory, and each warp runs one chunk of steps behind the one before it. So the block meets at a
// barrier once a chunk, and within a chunk nothing waits for memory: its emissions were loaded a chunk ahead.
//
// Going backward, a position's blank is the one after its label, and the threads hold the positions in reverse.

#include "ops/ctc/chunk_gpu.cuh"

namespace ndrt::inline v1::detail::ctc {

/// Lists a sample's slots for the kernel that sums posteriors.
template <class Real, class Wide>
__device__ void list_slots(const Problem<Real>& problem, const GpuBuffers<Real, Wide>& buffers, int sample) {
  const Sizes& sizes = problem.sizes;
  const LabelSpan span = problem.targets.span(sample);
  int* sum_slots = buffers.sum_slots + std::int64_t{sample} * sizes.max_length;
  int* slot_classes = problem.mode == Mode::recorded ? problem.saved.slot_classes(sample)
                                                     : buffers.slot_classes + std::int64_t{sample} * sizes.slots;
  for (int slot = threadIdx.x; slot < sizes.slots; slot += blockDim.x) {
    int label = sizes.slots_are_classes() ? slot : problem.targets.blank();
    if (!sizes.slots_are_classes() && slot > 0)
      label = slot <= span.length ? problem.targets.label(span, slot - 1) : -1;
    slot_classes[slot] = label;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < span.length; i += blockDim.x) {
    const int label = problem.targets.label(span, i);
    int first = sizes.slot_of(i, label);
#pragma unroll 8
    for (int slot = sizes.slots_are_classes() ? 0 : i; slot > 0; --slot)
      first = slot_classes[slot] == label ? slot : first;
    sum_slots[i] = first;
  }
}

template <class Real, class Wide>
class Walk {
 public:
  __device__ Walk(const Problem<Real>& problem, const GpuBuffers<Real, Wide>& buffers, int sample, bool backward)
      : problem_(problem),
        buffers_(buffers),
        sample_(sample),
        backward_(backward),
        span_(problem.targets.span(sample)) {
    const int frames = problem.targets.frames(sample);
    is_valid_ = frames >= 0 && span_.length >= 0;
    span_.length = larger(span_.length, 0);
    chunks_ = ceil_div(larger(frames, 0), kChunk);
    tiles_ = span_.length / kTile + 1;
  }

  __device__ void run() {
    __shared__ Number ends[2];  // The last blank, and the last label.
    for (int first = 0; first < tiles_; first += blockDim.x / kTile) {
      const int thread = first * kTile + threadIdx.x;
      const int position = backward_ ? tiles_ * kTile - 1 - thread : thread;
      const Position<Wide> last = walk_segment(first, position);
      if (position == span_.length) ends[0] = last.blank;
      if (position == span_.length - 1) ends[1] = last.label;
      is_valid_ = __syncthreads_and(is_valid_);
    }
    if (threadIdx.x != 0 || backward_) return;
    if (!is_valid_) problem_.targets.check(sample_);
    const Number total = span_.length > 0 ? ends[0] + ends[1] : ends[0];
    buffers_.totals[sample_] = total;
    buffers_.samples[sample_] = problem_.conclude(sample_, is_valid_, total, buffers_.terms);
  }

 private:
  using Number = Scaled<Wide>;
  static constexpr int kMostWarps = kMostWalkers / kWarpSize;

  /// What a thread loads for a chunk: its label's emission at every step, and its share of what the warp needs.
  struct Loaded {
    Scaled<Real> label[kChunk];
    Scaled<Real> blank;
    Number crossing;
  };

  /// Where one thread loads from.
  struct Cursor {
    const Scaled<Real>* label;
    const Scaled<Real>* blank;
    const Number* crossing;  ///< Null unless it takes what the segment before left.
    int step;
    int chunks_left;

    /// Past the end it loads the last chunk again, which is cheaper than a branch.
    __device__ void load_and_advance(Loaded& loaded) {
#pragma unroll
      for (int j = 0; j < kChunk; ++j) loaded.label[j] = label[std::int64_t{j} * step];
      loaded.blank = *blank;
      if (crossing != nullptr) loaded.crossing = *crossing;
      const int rows = --chunks_left > 0 ? kChunk : 0;
      label += std::int64_t{rows} * step;
      blank += std::int64_t{rows} * step;
      if (crossing != nullptr) crossing += step < 0 ? -rows : rows;
    }
  };

  __device__ int label_at(int position) const {
    return position >= 0 && position < span_.length ? problem_.targets.label(span_, position)
                                                    : problem_.targets.blank();
  }

  __device__ Cursor cursor_at(int order, int position, int label) const {
    const Sizes& sizes = problem_.sizes;
    const int blank_slot = sizes.blank_slot(problem_.targets.blank());
    const bool has_label = label >= 0 && label != problem_.targets.blank();
    const Scaled<Real>* row = buffers_.table.row(sample_, backward_ ? chunks_ * kChunk - 1 : 0);
    const int step = backward_ ? -sizes.slots : sizes.slots;
    const bool takes_crossings = threadIdx.x < kChunk && order > 0;
    return {row + (has_label ? sizes.slot_of(position, label) : blank_slot),
            row + blank_slot + std::int64_t{threadIdx.x % kChunk} * step,
            takes_crossings ? buffers_.crossings_at(sample_, backward_, order - 1, first_chunk()) + threadIdx.x
                            : nullptr,
            step, chunks_};
  }

  __device__ int first_chunk() const { return backward_ ? chunks_ - 1 : 0; }

  /// What a warp reads from shared memory during one chunk. Chunks take two of them in turn.
  struct alignas(16) Inbox {
    Number crossings[kChunk];  ///< From the warp before.
    Number blank_emissions[kChunk];
  };

  /// Walks the tiles from the `first`-th on through every frame, and returns this thread's last state.
  __device__ Position<Wide> walk_segment(int first, int position) {
    __shared__ Inbox inboxes[2][kMostWarps + 1];
    // The shuffle tells the compiler that a warp's threads branch together.
    const int warp = __shfl_sync(kWholeWarp, threadIdx.x / kWarpSize, 0);
    const int label = label_at(position);
    const bool differs = label != label_at(backward_ ? position + 1 : position - 1);
    is_valid_ &= label >= 0;
    Position<Wide> state{position == (backward_ ? span_.length - 1 : 0) ? Number::one() : Number::zero(),
                         Number::zero()};
    if (chunks_ == 0) return state;

    const int warps = smaller<int>(tiles_ - first, blockDim.x / kWarpSize);
    int rounds_left = chunks_ + warps - 1;
    if (warp < warps) {
      walk_tile(state, first + warp, warp, position, differs, cursor_at(first + warp, position, label),
                &inboxes[0][warp], &inboxes[1][warp]);
      rounds_left -= warp + chunks_;
    }
    for (; rounds_left > 0; --rounds_left) meet();
    return state;
  }

  /// A chunk has no branch, so that the compiler can fill the gaps between dependent steps with its other work.
  __device__ void walk_tile(Position<Wide>& state, int order, int warp, int position, bool differs, Cursor cursor,
                            Inbox* inbox, Inbox* next_inbox) const {
    const int lane = threadIdx.x % kWarpSize;
    const bool keeps_state = buffers_.width > 0 && position >= 0 && position <= span_.length;
    const bool keeps_crossings = buffers_.tile_borders > 0 && order + 1 < tiles_ && lane < kChunk;
    Position<Wide>* kept_state = buffers_.states_at(sample_, backward_, first_chunk()) + position;
    Number* kept_crossing = buffers_.crossings_at(sample_, backward_, order, first_chunk()) + lane;
    const int state_step = backward_ ? -buffers_.width : buffers_.width;
    const int crossing_step = backward_ ? -kChunk : kChunk;

    const auto post = [&](const Loaded& loaded, Inbox* to) {
      if (lane < kChunk) to->blank_emissions[lane] = loaded.blank.template as<Wide>();
      if (threadIdx.x < kChunk) to->crossings[lane] = loaded.crossing;
    };
    Loaded own;
    own.crossing = Number::zero();
    cursor.load_and_advance(own);
    post(own, inbox);
    for (int round = 0; round < warp; ++round) meet();

#pragma unroll 1
    for (int chunk = 0; chunk < chunks_; ++chunk) {
      // The compiler would sink these loads to where they are used, but not past the barrier.
      Loaded next;
      next.crossing = own.crossing;
      cursor.load_and_advance(next);
      meet();
      if (keeps_state) *kept_state = state;
      Number outgoing[kChunk];
      walk_chunk<false>(
          state, differs, inbox->crossings,
          [&](int step) {
            return Position<Wide>{inbox->blank_emissions[step], own.label[step].template as<Wide>()};
          },
          [&](int step, Number before, Number) { outgoing[step] = before; });
      state.normalise();
      // Stores come last: between the steps they would hold up the loads behind them.
      Number* outbox = inbox[1].crossings;
      if (lane == kWarpSize - 1) {
#pragma unroll
        for (int step = 0; step < kChunk; ++step) outbox[step] = outgoing[step];
      }
      own = next;
      post(own, next_inbox);
      __syncwarp();
      if (keeps_crossings) *kept_crossing = outbox[lane];
      kept_state += state_step;
      kept_crossing += crossing_step;
      Inbox* const used = inbox;
      inbox = next_inbox;
      next_inbox = used;
    }
  }

  /// Unlike __syncthreads, this barrier may be reached at different places by different warps.
  __device__ static void meet() { __barrier_sync(0); }

  const Problem<Real>& problem_;
  const GpuBuffers<Real, Wide>& buffers_;
  int sample_;
  bool backward_;
  LabelSpan span_;
  bool is_valid_;
  int chunks_;
  int tiles_;
};

/// blockIdx.y is the job: 0 walks forward, 1 backward, and 2 lists the slots.
template <class Real, class Wide>
__global__ void __launch_bounds__(kMostWalkers, 1)
    walk_kernel(const __grid_constant__ Problem<Real> problem,
                const __grid_constant__ GpuBuffers<Real, Wide> buffers) {
  if (blockIdx.y == 2) return list_slots(problem, buffers, blockIdx.x);
  Walk<Real, Wide>(problem, buffers, blockIdx.x, blockIdx.y == 1).run();
}

}  // namespace ndrt::inline v1::detail::ctc
