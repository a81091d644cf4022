#pragma once

// The alpha and beta recursions, here called walks: one block for each sample and direction, one thread for each
// position.
//
// A position needs only its neighbour's last value, which comes by a shuffle. Between warps it goes through
// shared memory, and each warp runs one chunk of steps behind the one before it. So the block meets at a
// barrier once a chunk, and within a chunk nothing waits for memory: its emissions were loaded a chunk ahead.
//
// Going backward, a position's blank is the one after its label, and the threads hold the positions in reverse.
// So the first blank is position -1's. Only the correction of drift needs it, and walks one more tile for it.

#include "ops/ctc/chunk_gpu.cuh"

namespace ndrt::detail::ctc {

/// A large input sweeps the table out of the cache, and memory is slower than a chunk. So a block beside the walks
/// fetches the table, if it is small enough to stay.
template <class Real>
__device__ void prefetch_emissions(const Sizes& sizes, const Table<Real>& table, int sample) {
  constexpr std::int64_t kMostSlots = 1 << 19;
  constexpr int kInSector = 32 / sizeof(Scaled<Real>);
  const std::int64_t rows = std::int64_t{sizes.frames} * sizes.samples;
  if (rows * sizes.slots > kMostSlots || rows * sizes.classes < 16 * kMostSlots) return;
  for (int i = threadIdx.x * kInSector; i < table.frames * table.slots; i += blockDim.x * kInSector) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" : : "l"(table.row(sample, 0) + i));
#endif
  }
}

/// Lists a sample's slots for the kernel that sums posteriors.
template <class Real>
__device__ void list_slots(const Problem<Real>& problem, const GpuBuffers<Real>& buffers, int sample) {
  const Sizes& sizes = problem.sizes;
  const Team team = Team::whole_block();
  const LabelSpan span = problem.targets.span(sample);
  int* sum_slots = buffers.sum_slots + std::int64_t{sample} * sizes.max_length;
  int* slot_classes = problem.mode == Mode::recorded ? problem.saved.slot_classes(sample)
                                                     : buffers.slot_classes + std::int64_t{sample} * sizes.slots;
  for (int slot = team.thread; slot < sizes.slots; slot += team.size) {
    int label = sizes.slots_are_classes() ? slot : problem.targets.blank();
    if (!sizes.slots_are_classes() && slot > 0)
      label = slot <= span.length ? problem.targets.label(span, slot - 1) : -1;
    slot_classes[slot] = label;
  }
  __syncthreads();
  // From the last thread down, since the first may be wanted for a walk.
  for (int i = team.size - 1 - team.thread; i < span.length; i += team.size) {
    const int label = problem.targets.label(span, i);
    int first = sizes.slot_of(i, label);
#pragma unroll 8
    for (int slot = sizes.slots_are_classes() ? 0 : i; slot > 0; --slot)
      first = slot_classes[slot] == label ? slot : first;
    sum_slots[i] = first;
  }
}

/// Stores the sample's probability and loss. Only one thread calls it.
template <class Real>
__device__ void conclude(const Problem<Real>& problem, const GpuBuffers<Real>& buffers, int sample,
                         const SampleResult<Real>& found) {
  if (found.info.outcome == Outcome::not_a_number) [[unlikely]]
    problem.targets.check(sample);
  buffers.results[sample] = found;
  problem.conclude(sample, found.info, found.total, buffers.terms);
}

/// Every thread of the block must be in some walk of one sample, since they share its barriers.
template <class Real>
class Walk {
 public:
  __device__ Walk(const Problem<Real>& problem, const GpuBuffers<Real>& buffers, int sample, bool backward,
                  Team team)
      : team_(team),
        problem_(problem),
        buffers_(buffers),
        sample_(sample),
        backward_(backward),
        span_(problem.targets.span(sample)) {
    frames_ = problem.targets.frames(sample);
    is_valid_ = frames_ >= 0 && span_.length >= 0;
    span_.length = larger(span_.length, 0);
    chunks_ = ceil_div(larger(frames_, 0), kChunk);
    label_tiles_ = span_.length / kTile + 1;
    tiles_ = label_tiles_ + (backward && drifts(frames_) ? 1 : 0);
  }

  /// Every thread of a block that walks forward gets the result.
  __device__ SampleResult<Real> run() {
    __shared__ Number ends[2];  // The last blank, and the last label.
    for (int first = 0; first < tiles_; first += team_.warps()) {
      const int thread = first * kTile + team_.thread;
      const int position = backward_ ? label_tiles_ * kTile - 1 - thread : thread;
      const Position<Real> last = walk_segment(first, position);
      if (!backward_ && position == span_.length) ends[0] = last.blank;
      if (!backward_ && position == span_.length - 1) ends[1] = last.label;
      is_valid_ = __syncthreads_and(is_valid_);
    }
    const Number total = span_.length > 0 ? ends[0] + ends[1] : ends[0];
    return {total, problem_.judge(frames_, span_.length, is_valid_, total)};
  }

 private:
  using Number = Scaled<Real>;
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
    const Number* crossing;  ///< Null, unless this thread reads the previous segment's output.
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
    const bool takes_crossings = team_.thread < kChunk && order > 0;
    return {row + (has_label ? sizes.slot_of(position, label) : blank_slot),
            row + blank_slot + std::int64_t{team_.thread % kChunk} * step,
            takes_crossings ? buffers_.crossings_at(sample_, backward_, order - 1, first_chunk()) + team_.thread
                            : nullptr,
            step, chunks_};
  }

  __device__ int first_chunk() const { return backward_ ? chunks_ - 1 : 0; }

  /// What a warp reads from shared memory during one chunk. There are two, which successive chunks use in turn.
  struct alignas(16) Inbox {
    Number crossings[kChunk];  ///< From the warp before.
    Number blank_emissions[kChunk];
  };

  /// Walks the tiles from the `first`-th on through every frame, and returns this thread's last state.
  __device__ Position<Real> walk_segment(int first, int position) {
    __shared__ Inbox inboxes[2][kMostWarps + 2];
    // The shuffle tells the compiler that a warp's threads branch together.
    const int warp = __shfl_sync(kWholeWarp, team_.warp(), 0);
    // Where both walks share a block, each has half of its warps.
    const int place = warp + (backward_ && team_.size < Team::whole_block().size ? kMostWarps / 2 + 1 : 0);
    const int label = label_at(position);
    const bool differs = label != label_at(backward_ ? position + 1 : position - 1);
    is_valid_ &= label >= 0;
    Position<Real> state{position == (backward_ ? span_.length - 1 : 0) ? Number::one() : Number::zero(),
                         Number::zero()};
    if (chunks_ == 0) return state;

    const int warps = smaller(tiles_ - first, team_.warps());
    int rounds_left = chunks_ + warps - 1;
    if (warp < warps) {
      walk_tile(state, first + warp, warp, position, differs, cursor_at(first + warp, position, label),
                &inboxes[0][place], &inboxes[1][place]);
      rounds_left -= warp + chunks_;
    }
    for (; rounds_left > 0; --rounds_left) meet();
    return state;
  }

  /// A chunk has no branch, so that the compiler can fill the gaps between dependent steps with its other work.
  __device__ void walk_tile(Position<Real>& state, int order, int warp, int position, bool differs, Cursor cursor,
                            Inbox* inbox, Inbox* next_inbox) const {
    const int lane = team_.lane();
    const bool keeps_state = buffers_.width > 0 && position >= -1 && position <= span_.length;
    const bool keeps_crossings = order < buffers_.tile_borders && order + 1 < tiles_ && lane < kChunk;
    Position<Real>* kept_state = buffers_.states_at(sample_, backward_, first_chunk()) + position;
    Number* kept_crossing = buffers_.crossings_at(sample_, backward_, order, first_chunk()) + lane;
    const int state_step = backward_ ? -buffers_.width : buffers_.width;
    const int crossing_step = backward_ ? -kChunk : kChunk;

    const auto post = [&](const Loaded& loaded, Inbox* to) {
      if (lane < kChunk) to->blank_emissions[lane] = loaded.blank;
      if (team_.thread < kChunk) to->crossings[lane] = loaded.crossing;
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
          lane, state, differs, inbox->crossings,
          [&](int step) { return Position<Real>{inbox->blank_emissions[step], own.label[step]}; },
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

  Team team_;
  const Problem<Real>& problem_;
  const GpuBuffers<Real>& buffers_;
  int sample_;
  bool backward_;
  LabelSpan span_;
  bool is_valid_;
  int frames_;
  int chunks_;
  int label_tiles_;
  int tiles_;
};

}  // namespace ndrt::detail::ctc
