#pragma once

#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/engine/reduce_gpu_plan.h"

namespace ndrt::detail {

/// Other types do without the walks of runs, columns and slabs.
template <class Reducer>
inline constexpr bool kHasEveryWalk = kIsLight<Reducer> || (std::is_same_v<Compute<typename Reducer::In>, float> &&
                                                            sizeof(typename Reducer::State) <= 32);

/// Sixteen bytes would be too much code for the reducers of a rare type.
template <class Reducer>
inline constexpr int kReducePacket =
    sizeof(typename Reducer::In) == 1 && !kIsLight<Reducer> ? 8 : 16 / sizeof(typename Reducer::In);

/// One thread's share of a reduction.
template <class Reducer>
class ReducingThread {
 public:
  __device__ ReducingThread(const Reducer& reducer, const GpuReduction& r, void* shared)
      : reducer_(reducer), r_(r), shared_(shared), first_output_(blockIdx.x * r.outputs) {
    std::uint32_t quotient = threadIdx.x;
    const std::uint32_t remainder = r.side_by_side.peel(quotient);
    lane_ = r.lanes_are_neighbours ? remainder : quotient;
    own_ = r.lanes_are_neighbours ? quotient : remainder;
    begin_ = blockIdx.y * r.part_length + lane_;
    end_ = smaller(r.slots, (blockIdx.y + 1) * r.part_length);
  }

  __device__ __forceinline__ void run() const {
    if constexpr (kHasEveryWalk<Reducer>) {
      if (r_.walk == ReduceWalk::slabs) return walk_slabs();
      if (r_.walk == ReduceWalk::columns && walk_columns()) return;
    }
    if (r_.walk != ReduceWalk::columns) walk_one_output();
    join_lanes();
  }

 private:
  using In = typename Reducer::In;
  using State = typename Reducer::State;
  using Place = ReducedAxes::Place;

  static constexpr int kPacket = kReducePacket<Reducer>;
  static constexpr int kBatch = 4;
  using Pack = Packet<In, kPacket>;

  // In reduce_walks.cuh.
  __device__ void walk_elements(State& state, const In* in) const;
  __device__ void walk_packets(State& state, const In* in) const;
  __device__ void walk_runs(State& state, const In* in) const;
  __device__ void walk_parts(State& state, std::uint32_t output) const;
  template <int Together>
  __device__ void fold_deep_batches(State* states, const std::int32_t* offsets, int& slot, int end) const;
  __device__ bool walk_columns() const;
  __device__ void walk_slabs() const;

  __device__ const In* input() const { return static_cast<const In*>(r_.kept.data[ReductionPlan::kInput]); }

  __device__ std::int32_t offset_of(std::uint32_t output, int operand) const {
    if (r_.kept.rank <= 2) {
      const std::uint32_t position = r_.kept.axes[0].extent.peel(output);
      return position * r_.kept.axes[0].strides[operand] + output * r_.kept.axes[1].strides[operand];
    }
    std::int32_t offsets[2];
    r_.kept.locate(output, 0, offsets);
    return offsets[operand];
  }

  /// The start of the run that holds `slot`, which becomes its place in that run.
  __device__ Place locate_run(std::int64_t& slot) const {
    Place place{};
    if (r_.reduced.rank == 1) return place;
    auto rest = static_cast<std::uint32_t>(slot);
    slot = r_.divisors[0].peel(rest);
    if (r_.reduced.rank == 2) return {rest * r_.reduced.strides[1], rest * r_.reduced.steps[1]};
#pragma unroll 1
    for (int axis = 1; axis < r_.reduced.rank; ++axis) {
      const std::uint32_t position = axis + 1 < r_.reduced.rank ? r_.divisors[axis].peel(rest) : rest;
      place.offset += position * r_.reduced.strides[axis];
      place.index += position * r_.reduced.steps[axis];
    }
    return place;
  }

  __device__ Place locate(std::int64_t slot) const {
    const Place run = locate_run(slot);
    return {run.offset + slot * r_.reduced.strides[0], run.index + slot * r_.reduced.steps[0]};
  }

  __device__ void fold_one(State& state, In x, std::int64_t index) const {
    state = reducer_.combine(state, reducer_.lift(static_cast<Compute<In>>(x), index));
  }

  /// Folds the elements from `begin` up to `end`, of which there is at least one.
  template <int N>
  __device__ __forceinline__ void fold_some(State& state, Few<Compute<In>, N> x, int begin, int end,
                                            std::int64_t index, std::int64_t step) const {
    if constexpr (HasPadding<Reducer>) {
      if (begin > 0 || end < N) {
#pragma unroll
        for (int k = 0; k < N; ++k) x.items[k] = k >= begin && k < end ? x.items[k] : reducer_.padding();
      }
      state = reducer_.combine(state, state_of(reducer_, x, index, step));
    } else {
#pragma unroll
      for (int k = 0; k < N; ++k) {
        if (k >= begin && k < end) state = reducer_.combine(state, reducer_.lift(x.items[k], index + k * step));
      }
    }
  }

  /// Reads the items from `begin` up to `end`, and perhaps the others.
  __device__ Pack load_packet(const In* first, int begin, int end) const {
    const auto address = reinterpret_cast<std::uintptr_t>(first);
    if ((begin <= 0 && end >= kPacket) ||
        (address >= r_.readable_begin && address + sizeof(Pack) <= r_.readable_end)) {
      return *reinterpret_cast<const Pack*>(first);
    }
    Pack pack{};
#pragma unroll
    for (int k = 0; k < kPacket; ++k) {
      if (k >= begin && k < end) pack.items[k] = first[k];
    }
    return pack;
  }

  __device__ static int misalignment(const In* x) {
    return reinterpret_cast<std::uintptr_t>(x) / sizeof(In) % kPacket;
  }

  __device__ __forceinline__ void fold_packet(State& state, const Pack& pack, int begin, int end,
                                              std::int64_t index, std::int64_t step) const {
    Few<Compute<In>, kPacket> x;
#pragma unroll
    for (int i = 0; i < kPacket; ++i) x.items[i] = pack.items[i];
    fold_some(state, x, begin, end, index, step);
  }

  __device__ static State shuffled_down(const State& state, int distance) {
    unsigned words[ceil_div(sizeof(State), 4)] = {};
    memcpy(words, &state, sizeof(State));
#pragma unroll
    for (unsigned& word : words) word = __shfl_down_sync(~0U, word, distance);
    State other;
    memcpy(&other, words, sizeof(State));
    return other;
  }

  /// Shared memory has a row of states for each lane, or for each warp of neighbouring lanes.
  __device__ State& shared_state(int row, int output) const {
    return static_cast<State*>(shared_)[row * r_.outputs + output];
  }

  __device__ __forceinline__ void walk_one_output() const {
    const std::uint32_t output = first_output_ + own_;
    State state = reducer_.identity();
    if (output < r_.kept.size && lane_ < r_.lanes) {
      const In* in = input() + offset_of(output, ReductionPlan::kInput);
      if (r_.walk == ReduceWalk::packets) {
        walk_packets(state, in);
      } else if (kHasEveryWalk<Reducer> && r_.walk == ReduceWalk::runs) {
        if constexpr (kHasEveryWalk<Reducer>) walk_runs(state, in);
      } else if (r_.walk == ReduceWalk::parts) {
        walk_parts(state, output);
      } else {
        walk_elements(state, in);
      }
    }
    if (r_.lanes_are_neighbours) {
#pragma unroll 1
      for (int distance = smaller(r_.lanes, 32) / 2; distance > 0; distance /= 2) {
        state = reducer_.combine(state, shuffled_down(state, distance));
      }
    }
    if (r_.lanes_are_neighbours ? lane_ % 32 == 0 : lane_ < r_.lanes) {
      shared_state(r_.lanes_are_neighbours ? lane_ / 32 : lane_, own_) = state;
    }
  }

  __device__ __forceinline__ void join_lanes() const {
    constexpr int kMostInTurn = 8;
    int rows = r_.lanes_are_neighbours ? ceil_div(r_.lanes, 32) : r_.lanes;
    __syncthreads();
#pragma unroll 1
    while (rows > kMostInTurn) {
      const int kept = ceil_div(rows, 2);
      if (lane_ + kept < rows) {
        shared_state(lane_, own_) = reducer_.combine(shared_state(lane_, own_), shared_state(lane_ + kept, own_));
      }
      rows = kept;
      __syncthreads();
    }
#pragma unroll 1
    for (int own = threadIdx.x; own < r_.outputs && first_output_ + own < r_.kept.size; own += kReduceThreads) {
      State state = shared_state(0, own);
#pragma unroll 1
      for (int row = 1; row < rows; ++row) state = reducer_.combine(state, shared_state(row, own));
      if (gridDim.y > 1) {
        static_cast<State*>(r_.partials)[blockIdx.y * r_.kept.size + first_output_ + own] = state;
      } else {
        finish(first_output_ + own, state);
      }
    }
  }

  __device__ __forceinline__ void finish(std::uint32_t output, const State& state) const {
    const std::int32_t offset = offset_of(output, ReductionPlan::kOutput);
    reducer_.finish(static_cast<typename Reducer::Out*>(r_.kept.data[ReductionPlan::kOutput]) + offset, state,
                    r_.reduced.count);
    if (r_.saved_states != nullptr) static_cast<State*>(r_.saved_states)[offset] = state;
  }

  const Reducer& reducer_;
  const GpuReduction& r_;
  void* shared_;
  std::uint32_t first_output_;
  int lane_;
  int own_;  ///< Among the threads of a lane.
  std::int64_t begin_;
  std::int64_t end_;
};

}  // namespace ndrt::detail
