#pragma once

// The alpha and beta recursions, here called walks: one thread for each position, and so a warp for each tile.
//
// A position needs only its neighbour's last value, which comes by a shuffle. Between warps it goes through
// shared memory, and each warp runs one chunk of steps behind the one before it. So the warps meet at a
// barrier once a chunk. Within a chunk nothing waits for memory.
//
// Going backward, a position's blank is the one after its label, and the threads hold the positions in reverse.

#include "ops/ctc/chunk_gpu.cuh"

namespace ndrt::detail::ctc {

/// Tells the compiler that a warp's threads have the same value, and so branch together on it.
__device__ inline int uniform(int value) { return __shfl_sync(kWholeWarp, value, 0); }

/// What enters a tile at each step of a chunk.
template <class Real>
struct alignas(16) Inbox {
  Scaled<Real> crossings[kChunk];
};

/// The warps that walk neighbouring tiles in one block. In round r, warp w walks its (r - w)-th chunk.
template <class Real>
struct Pipeline {
  /// Starts a round. Unlike __syncthreads, this barrier may be reached at different places by different warps.
  __device__ void meet() const { __barrier_sync_count(1, threads); }

  /// A pair for each warp, which successive chunks use in turn, and one for what leaves the last.
  Inbox<Real> (*inboxes)[2];
  int warps;
  int threads;  ///< All that meet: these warps, and those that work in step with them.
};

/// One thread's position in a walk.
struct Place {
  /// The walk meets the thread's tile as its `order`-th. `label_of(position)` is asked only within the label.
  template <class LabelOf>
  __device__ Place(const Sizes& sizes, int blank, int length, bool backward, int order, int lane,
                   const LabelOf& label_of)
      : order(order),
        lane(lane),
        position(backward ? (count_tiles(length) - order) * kTile - 2 - lane : order * kTile + lane - 1),
        is_start(position == (backward ? length - 1 : 0)) {
    const auto label_at = [&](int i) { return i >= 0 && i < length ? label_of(i) : -1; };
    const int label = label_at(position);
    slot = label >= 0 ? sizes.slot_of(position, label) : sizes.blank_slot(blank);
    differs = label != label_at(backward ? position + 1 : position - 1);
  }

  template <class Real>
  __device__ Position<Real> first_state() const {
    return {is_start ? Scaled<Real>::one() : Scaled<Real>::zero(), Scaled<Real>::zero()};
  }

  int order;
  int lane;
  int position;
  bool is_start;
  int slot;
  bool differs;  ///< From the neighbour's class.
};

/// In the last thread of a backward walk, the label's probability. The whole warp must call it.
template <class Real>
__device__ Scaled<Real> total_of(const Position<Real>& state) {
  return state.blank + Scaled<Real>{__shfl_up_sync(kWholeWarp, state.label.mantissa, 1),
                                    __shfl_up_sync(kWholeWarp, state.label.exponent, 1)};
}

/// Walks a tile through every chunk, and returns total_of its last state. For each chunk it calls
/// `lattice.load_next(whether there is another)`, `lattice.emissions(turn, step)` for a pair of the blank's and the
/// label's, and `lattice.keep(the first state, what reached the label state at each step)`.
template <class Real, class Lattice>
__device__ Scaled<Real> walk_tile(const Pipeline<Real>& pipeline, int warp, const Place& place, int chunks,
                                  Lattice lattice) {
  using Number = Scaled<Real>;
  // Without the shuffle, the compiler would read the thread's index again in each chunk, and wait for it.
  const int lane = __shfl_sync(kWholeWarp, place.lane, place.lane);
  Inbox<Real>(*inboxes)[2] = pipeline.inboxes + warp;
  if (place.order == 0 && lane < 2 * kChunk) inboxes[0][lane / kChunk].crossings[lane % kChunk] = Number::zero();
  Position<Real> state = place.first_state<Real>();
#pragma unroll 1
  for (int round = 0; round < warp; ++round) pipeline.meet();
  // A chunk has no branch, so that the compiler can fill the gaps between dependent steps with its other work.
#pragma unroll 1
  for (int chunk = 0; chunk < chunks; ++chunk) {
    const int turn = chunk & 1;
    // The compiler would sink loads to where they are used, but not past the barrier.
    lattice.load_next(chunk + 1 < chunks);
    pipeline.meet();
    const Position<Real> first = state;
    Inbox<Real> outgoing;
    Number arrivals[kChunk];
    walk_chunk<false>(
        lane, state, place.differs, inboxes[0][turn].crossings,
        [&](int step) { return lattice.emissions(turn, step); },
        [&](int step, Number before, Number arrived) {
          outgoing.crossings[step] = before;
          arrivals[step] = arrived;
        });
    // Stores come last: between the steps they would hold up the loads behind them.
    if (lane == kWarpSize - 1) inboxes[1][turn] = outgoing;
    lattice.keep(first, arrivals);
    state.normalise();
  }
#pragma unroll 1
  for (int round = warp + 1; round < pipeline.warps; ++round) pipeline.meet();
  return total_of(state);
}

/// As walk_tile, for a walk's only tile, which needs neither crossings nor barriers.
template <class Real, class Lattice>
__device__ Scaled<Real> walk_only_tile(const Place& place, int chunks, Lattice lattice) {
  Position<Real> state = place.first_state<Real>();
#pragma unroll 1
  for (int chunk = 0; chunk < chunks; ++chunk) {
    const Position<Real> first = state;
    Scaled<Real> arrivals[kChunk];
    walk_chunk<false>(
        place.lane, state, place.differs, nullptr, [&](int step) { return lattice.emissions(0, step); },
        [&](int step, Scaled<Real>, Scaled<Real> arrived) { arrivals[step] = arrived; });
    lattice.keep(first, arrivals);
    state.normalise();
  }
  return total_of(state);
}

/// Unless slots are classes, the slot that a position's posterior is added to: the first that has its class.
template <class LabelOf>
__device__ int first_slot_of_class(int position, int blank, const LabelOf& label_of) {
  const int label = label_of(position);
  int first = position;
#pragma unroll 8
  for (int i = position - 1; i >= 0; --i) first = label_of(i) == label ? i : first;
  return label == blank ? 0 : first + 1;
}

/// It is not inlined, since each jump over rare code costs the usual path a miss in the instruction cache.
__device__ __noinline__ inline void report_bad_input(const Targets& targets, int sample) { targets.check(sample); }

/// Reports a sample's bad input, and stores its loss. Only one thread calls it.
template <class Real>
__device__ void conclude(const Problem<Real>& problem, double* terms, int sample, const SampleResult<Real>& found) {
  if (found.info.outcome == Outcome::not_a_number) [[unlikely]]
    report_bad_input(problem.targets, sample);
  problem.conclude(sample, found.info, found.total, terms);
}

}  // namespace ndrt::detail::ctc
