#pragma once

// A whole scan in one launch, for weights of any size: see tiling.h. In each round a block waits for its team,
// multiplies, and updates the units of its tile. If the tile is split, its blocks first exchange their sums, and
// each updates a share.

#include "ops/rnn/cooperative.cuh"
#include "ops/rnn/tiled_buffers.cuh"
#include "ops/rnn/update_gpu.cuh"

namespace ndrt::detail::rnn::tiled {

/// Brings the bytes of `count` rows of `units` elements, `pitch` apart, into the second-level cache.
template <class T>
__device__ void prefetch_rows(const T* first, int count, std::int64_t pitch, int units) {
  const auto prefetch = [](const T* element) { asm volatile("prefetch.global.L2 [%0];" ::"l"(element)); };
#pragma unroll 1
  for (const T* row = first; count > 0; row += pitch, --count) {
#pragma unroll 1
    for (int unit = 0; unit < units - 1; unit += 64 / sizeof(T)) prefetch(row + unit);
    prefetch(row + units - 1);
  }
}

/// One block's work on one item in one round.
template <class Pass, int GroupSize>
class Item {
  using T = typename Pass::Stored;
  static constexpr int kScratchFloats = scratch_floats(sizeof(T), GroupSize);
  static constexpr int kDepth = kDepthBytes / sizeof(T);
  /// A small group's product leaves registers in which the updates' inputs can arrive meanwhile.
  static constexpr bool kLoadsEarly = GroupSize == kSmallGroup;

 public:
  /// The block's shared memory. The resident chunks follow.
  struct Shared {
    float scratch[kWarps][kScratchFloats];
    Turn turns[kWarps * kLargeGroup];
    static_assert(sizeof(turns) == kTurnsBytes);

    __device__ uint4* resident() { return reinterpret_cast<uint4*>(this + 1); }
  };

  __device__ Item(const Pass& layer, const Tiling& tiling, const Buffers& buffers, Shared& shared, unsigned index)
      : layer_(layer), tiling_(tiling), buffers_(buffers), shared_(shared), is_resident_(index == blockIdx.x) {
    team_tile_ = index / tiling.splits;
    split_ = index - team_tile_ * tiling.splits;
    team_ = static_cast<unsigned>(team_tile_) / tiling.tiles;
    tile_ = team_tile_ - team_ * tiling.tiles;
    direction_ = layer.directions == 2 ? team_ % 2 : 0;
    first_group_ = (layer.directions == 2 ? team_ / 2 : team_) * tiling.groups;
    samples_ = smaller(tiling.groups * GroupSize, static_cast<int>(layer.batch.samples) - first_sample());
    chunks_ = smaller(tiling.chunks_per_split, tiling.chunks - first_chunk());
  }

  __device__ void make_resident() const {
    const int count = smaller(tiling_.resident_chunks, chunks_) * kChunkVectors;
#pragma unroll 4
    for (int i = threadIdx.x; i < count; i += kThreads) shared_.resident()[i] = __ldg(weights() + i);
  }

  __device__ std::int64_t steps() const { return slot(0).path.length; }

  __device__ void run(std::int64_t round_number) const {
    // The last threads work out the turns, since the first one waits for the team.
    const int own = kThreads - 1 - threadIdx.x;
    const Slot own_slot = slot(smaller(own, samples_ - 1));
    const Round round{round_number, steps()};
    if (round.number > round.last) return;
    if (own < samples_) prepare_turn(shared_.turns[own], own_slot, round);
    if (kLoadsEarly) __syncthreads();
    if (own < samples_) prefetch_inputs(own_slot, round);
    if (!kLoadsEarly) make_sums(round);
    visit_cell<float>(layer_.mode, [&](const auto& cell) { update(cell, round); });
  }

 private:
  __device__ int first_sample() const { return first_group_ * GroupSize; }
  __device__ Slot slot(int in_team) const {
    const int i = first_sample() + in_team;
    const Samples& batch = layer_.batch;
    return batch.has_lengths ? buffers_.slots[i] : Slot{{i, batch.samples, batch.steps}, i};
  }
  __device__ int first_chunk() const { return split_ * tiling_.chunks_per_split; }
  __device__ int slices() const { return kWarps >> (__ffs(tiling_.groups) - 1); }
  __device__ unsigned* team_counter() const { return buffers_.counters + team_ * kCounterPitch; }
  __device__ unsigned* tile_counter() const {
    return buffers_.counters + (static_cast<int>(layer_.directions) * tiling_.teams + team_tile_) * kCounterPitch;
  }
  __device__ const uint4* weights() const {
    return buffers_.weights +
           (std::int64_t{direction_ * tiling_.tiles + tile_} * tiling_.chunks + first_chunk()) * kChunkVectors;
  }
  __device__ float* partial_sums() const {
    return buffers_.partial_sums + team_tile_ * tiling_.groups * tiling_.splits * kScratchFloats;
  }
  /// The team's part of what a round makes.
  __device__ T* operand(std::int64_t round) const {
    const int plane = static_cast<int>(round & 1) * static_cast<int>(layer_.directions) + direction_;
    const int group = plane * ceil_div(static_cast<int>(layer_.batch.samples), GroupSize) + first_group_;
    return reinterpret_cast<T*>(buffers_.operands) + std::int64_t{group} * tiling_.chunks * (GroupSize * kDepth);
  }

  __device__ void prepare_turn(Turn& shared_turn, const Slot& slot, Round round) const {
    const Path path = direction_ == 1 ? slot.path.reversed() : slot.path;
    shared_turn = Turn::of<Pass>(path, round);
    shared_turn.sample = static_cast<int>(slot.sample);
  }

  /// The updates' inputs come from memory, so they are asked for at least a product ahead of their loads.
  __device__ void prefetch_inputs(const Slot& slot, Round round) const {
    round.number += kLoadsEarly ? 1 : 0;
    const Turn turn = Turn::of<Pass>(direction_ == 1 ? slot.path.reversed() : slot.path, round);
    if (!turn.walks || split_ > 0) return;
    const auto [gates, saved, most] = visit_cell<float>(layer_.mode, []<class Cell>(const Cell&) {
      return make_int3(Cell::kGates, Cell::kSaved, kRows / Update<Pass, Cell>::Sums::kCount);
    });
    const int first_unit = tile_ * most;
    const int units = smaller(most, static_cast<int>(layer_.units) - first_unit);
    const auto prefetch = [&](const T* array, int count) {
      prefetch_rows(array + layer_.offset(turn.row, direction_, count) + first_unit, count, layer_.units, units);
    };
    if constexpr (Pass::kIsForward) {
      prefetch(layer_.projected, gates);
    } else {
      prefetch(layer_.saved, saved);
      prefetch(layer_.output_grads, 1);
    }
  }

  __device__ void make_sums(Round round) const {
    if (round.number > 0) multiply_slices(round);
    __syncthreads();
    if (round.number > 0 && tiling_.splits > 1) publish_partial_sums();
  }

  __device__ void multiply_slices(Round round) const {
    const int warp = threadIdx.x / 32;
    const int group = warp * tiling_.groups / kWarps;
    const T* values = operand(round.number - 1) + (group * tiling_.chunks + first_chunk()) * (GroupSize * kDepth);
    const Factors factors{.weights = weights(),
                          .resident = shared_.resident(),
                          .operand = reinterpret_cast<const uint4*>(values),
                          .resident_chunks = is_resident_ ? tiling_.resident_chunks : 0,
                          .first = warp & (slices() - 1),
                          .stride = slices(),
                          .end = group * GroupSize < samples_ ? chunks_ : 0};
    multiply<T, GroupSize>(factors, shared_.scratch[warp], [&] {
      wait_for(team_counter(), static_cast<unsigned>(round.number) * tiling_.tiles * tiling_.splits);
    });
  }

  /// Where a sample's first sum lies, if each group has `parts` sets of sums.
  static __device__ int sums_of(unsigned sample, int parts) {
    return sample / GroupSize * parts * kScratchFloats + sample % GroupSize * kSumsPitch;
  }

  __device__ void publish_partial_sums() const {
    for (unsigned i = threadIdx.x * 4; i < samples_ * kRows; i += kThreads * 4) {
      const float* parts = shared_.scratch[0] + sums_of(i / kRows, slices()) + i % kRows;
      float4 sum{};
#pragma unroll
      for (int slice = 0; slice < kWarps; ++slice) {
        if (slice >= slices()) continue;
        const float4 part = *reinterpret_cast<const float4*>(parts + slice * kScratchFloats);
        sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
      }
      float* own = partial_sums() + split_ * kScratchFloats + sums_of(i / kRows, tiling_.splits) + i % kRows;
      __stcg(reinterpret_cast<float4*>(own), sum);
    }
    arrive_at(tile_counter());
  }

  template <class Cell>
  __device__ void update(const Cell& cell, Round round) const {
    using Step = Update<Pass, Cell>;
    constexpr int kSums = Step::Sums::kCount;
    constexpr unsigned kUnits = kRows / kSums;
    constexpr int kAtOnce = updates_at_once(kUnits, GroupSize);
    const bool is_split = tiling_.splits > 1;
    const int parts = round.number == 0 ? 0 : is_split ? tiling_.splits : slices();
    const float* all_sums = is_split ? partial_sums() : shared_.scratch[0];
    const unsigned share = round_up(ceil_div(samples_ * kUnits, tiling_.splits), 32);
    const unsigned end = smaller((split_ + 1) * share, samples_ * kUnits);
    const int units = static_cast<int>(layer_.units);
    T* next_operand = operand(round.number);

    unsigned first = split_ * share;
    do {
      Step updates[kAtOnce] = {};
      bool exists[kAtOnce];
      const auto place = [&](int i) { return first + i * kThreads + threadIdx.x; };
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const int unit = tile_ * kUnits + place(i) % kUnits;
        exists[i] = place(i) < end && unit < units;
        if (!exists[i]) continue;
        updates[i].direction = direction_;
        updates[i].unit = unit;
        updates[i].turn = shared_.turns[place(i) / kUnits];
        updates[i].state_index =
            (direction_ * static_cast<int>(layer_.batch.samples) + updates[i].turn.sample) * units + unit;
        updates[i].load_state(layer_, round, buffers_.states);
        updates[i].load(layer_, cell);
      }
      if (first == split_ * share) {
        if (kLoadsEarly) make_sums(round);
        if (is_split && round.number > 0)
          wait_for(tile_counter(), static_cast<unsigned>(round.number) * tiling_.splits);
      }

      typename Step::Sums sums[kAtOnce] = {};
      constexpr int kPartsAtOnce = 4;
#pragma unroll 1
      for (int part = 0; part < parts; part += kPartsAtOnce) {
        float values[kAtOnce][kPartsAtOnce * kSums];
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) {
          const float* own =
              all_sums + sums_of(place(i) / kUnits, parts) + place(i) % kUnits + part * kScratchFloats;
#pragma unroll
          for (int j = 0; j < kPartsAtOnce * kSums; ++j)
            values[i][j] =
                exists[i] && part + j / kSums < parts ? own[j / kSums * kScratchFloats + j % kSums * kUnits] : 0;
        }
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) {
#pragma unroll
          for (int j = 0; j < kPartsAtOnce * kSums; ++j) sums[i].at[j % kSums] += values[i][j];
        }
      }

      typename Step::Operand results[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) results[i] = updates[i].advance(cell, sums[i]);
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (!exists[i]) continue;
        const unsigned sample = place(i) / kUnits;
        const unsigned own = (sample / GroupSize * tiling_.chunks * GroupSize + sample % GroupSize) * kDepth;
#pragma unroll
        for (int j = 0; j < Step::Operand::kCount; ++j) {
          const unsigned depth = j * units + static_cast<int>(updates[i].unit);
          next_operand[own + depth / kDepth * GroupSize * kDepth + depth % kDepth] = static_cast<T>(results[i][j]);
        }
      }
      first += kAtOnce * kThreads;
      // The last stores come after the arrival, which would otherwise wait for them.
      if (first >= end) arrive_at(team_counter());
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (!exists[i]) continue;
        updates[i].store_state(layer_, round, buffers_.states);
        updates[i].store(layer_, cell);
      }
    } while (first < end);
  }

  const Pass& layer_;
  const Tiling& tiling_;
  const Buffers& buffers_;
  Shared& shared_;
  bool is_resident_;
  int team_tile_;  ///< The tile's number among those of all teams.
  int split_;
  int team_;
  int tile_;
  int direction_;
  int first_group_;
  int samples_;
  int chunks_;  ///< The last splits may have fewer, or less than none.
};

template <class Pass, int GroupSize>
__global__ void __launch_bounds__(kThreads, 1)
    scan_kernel(const __grid_constant__ Pass layer, const __grid_constant__ Tiling tiling,
                const __grid_constant__ Buffers buffers) {
  using Work = Item<Pass, GroupSize>;
  extern __shared__ uint4 memory[];
  auto& shared = *reinterpret_cast<typename Work::Shared*>(memory);
  Work(layer, tiling, buffers, shared, blockIdx.x).make_resident();

  std::int64_t steps = 0;
#pragma unroll 1
  for (int item = blockIdx.x; item < tiling.items; item += gridDim.x)
    steps = larger(steps, Work(layer, tiling, buffers, shared, item).steps());

  for (std::int64_t round = 0; round <= steps; ++round) {
    for (int item = blockIdx.x; item < tiling.items; item += gridDim.x)
      Work(layer, tiling, buffers, shared, item).run(round);
  }
}

}  // namespace ndrt::detail::rnn::tiled
