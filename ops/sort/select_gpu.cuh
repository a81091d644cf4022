#pragma once

// Radix selection, from the highest digit down. It keeps the first k elements in the order that they had, so the
// sort that follows is stable.

#include "ops/sort/tile_gpu.cuh"

namespace ndrt::detail {

/// The digits of the k-th key that are known so far. Keys that start with lower digits are all selected.
template <class Word>
struct Threshold {
  __device__ explicit Threshold(const Ordering<Word>& job) : pass(job.width), ties(static_cast<Word>(job.k)) {}

  /// Counts the next digit of the keys that start with the known ones.
  __device__ __forceinline__ void count_next_digit(const KeyTile<Word>& tile, unsigned* counts) const {
    tile.for_each_item([&](int item) {
      const Word digit = (tile.keys[item] >> (pass - 1) * kDigitBits) ^ digits << kDigitBits;
      if (digit < kDigits) atomicAdd(&counts[digit], 1U);
    });
  }

  /// Finds the next digit from its counts, in each warp. Returns whether every key that ties is now selected.
  template <class Count>
  __device__ bool refine(const Count* counts) {
    constexpr int kPerLane = kDigits / kWarpSize;
    const unsigned lane = threadIdx.x % kWarpSize;
    Count sum = 0;
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) sum += counts[lane * kPerLane + (i + lane / 4) % kPerLane];
    const Count before_group = prefix_sum_in_warp(sum).before;
    const int group = __popc(__ballot_sync(kWholeWarp, before_group < ties)) - 1;
    ties -= __shfl_sync(kWholeWarp, before_group, group);
    const Count count = lane < kPerLane ? counts[group * kPerLane + lane] : 0;
    const Count before = prefix_sum_in_warp(count).before;
    const int member = __popc(__ballot_sync(kWholeWarp, before < ties)) - 1;
    ties -= __shfl_sync(kWholeWarp, before, member);
    digits = digits << kDigitBits | (group * kPerLane + member);
    --pass;
    return __shfl_sync(kWholeWarp, count, member) == ties;
  }

  __device__ Word known_part(Word key) const { return key >> pass * kDigitBits; }

  int pass;  ///< That of the lowest known digit.
  Word digits = 0;
  Word ties;  ///< How many of the keys that start with `digits` are selected: the earliest ones.
};

/// How many keys are below the threshold, and how many tie with it.
template <class Word>
struct Tally {
  Word below;
  Word ties;
};

/// Emits what is selected of a tile, which is at position `start` of the line at offset `first`, among the results
/// from `to` on. Adds the tile to `earlier`. `listed` has room for as many as may be selected.
template <class Word>
__device__ __forceinline__ void emit_selected(const Ordering<Word>& job, const KeyTile<Word>& tile,
                                              const Threshold<Word>& threshold, std::int64_t first,
                                              std::int64_t start, std::int64_t to, Tally<Word>& earlier,
                                              std::uint16_t* listed) {
  // Bit `item` of each mask is for that item.
  unsigned below = 0;
  unsigned ties = 0;
  tile.for_each_item([&](int item) {
    if (threshold.known_part(tile.keys[item]) < threshold.digits) below |= 1U << item;
    if (threshold.known_part(tile.keys[item]) == threshold.digits) ties |= 1U << item;
  });
  const PrefixSum<unsigned> sums = prefix_sum_in_block<unsigned>(__popc(below) | __popc(ties) << 16);
  const unsigned before_warp = __shfl_sync(kWholeWarp, sums.before, 0);
  const Word earlier_ties = smaller(earlier.ties, threshold.ties);
  const auto ties_left = static_cast<unsigned>(smaller<Word>(threshold.ties - earlier_ties, kLongestTile<Word>));
  Tally<unsigned> passed{before_warp & 0xffff, before_warp >> 16};
  if (passed.ties >= ties_left) ties = 0;
  unsigned items = below | ties;
  for (int distance = 1; distance < kWarpSize; distance *= 2) items |= __shfl_xor_sync(kWholeWarp, items, distance);
  for (; items != 0; items &= items - 1) {
    const int item = __ffs(static_cast<int>(items)) - 1;
    const bool is_below = (below >> item & 1) != 0;
    const bool is_tie = (ties >> item & 1) != 0;
    const unsigned lanes_below = __ballot_sync(kWholeWarp, is_below);
    const unsigned lanes_tied = __ballot_sync(kWholeWarp, is_tie);
    const unsigned tie_rank = passed.ties + count_lanes_before(lanes_tied);
    if (is_below || (is_tie && tie_rank < ties_left)) {
      listed[passed.below + count_lanes_before(lanes_below) + smaller(tie_rank, ties_left)] =
          static_cast<std::uint16_t>(tile.position(item));
    }
    passed = {passed.below + __popc(lanes_below), passed.ties + __popc(lanes_tied)};
  }
  __syncthreads();
  to += static_cast<std::int64_t>(earlier.below + earlier_ties);
  const unsigned count = (sums.total & 0xffff) + smaller(sums.total >> 16, ties_left);
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
    const std::int64_t position = start + listed[i];
    job.emit(to + i, job.code.encode(job.bits_at(first + position)), first, static_cast<Word>(position));
  }
  earlier = {earlier.below + (sums.total & 0xffff), earlier.ties + (sums.total >> 16)};
}

/// Selects k of each tile. A line's first `longer_tiles` tiles have one element more than `tile_length`.
template <class Word>
__global__ void __launch_bounds__(kMostTileThreads, sizeof(Word) == 4 ? 3 : 2)
    select_in_block_kernel(const __grid_constant__ Ordering<Word> job, int items, unsigned tiles_per_line,
                           int tile_length, unsigned longer_tiles) {
  __shared__ unsigned counts[sizeof(Word)][kDigits];
  extern __shared__ std::uint16_t k_positions[];
  const unsigned in_line = blockIdx.x % tiles_per_line;
  const std::int64_t first = blockIdx.x / tiles_per_line * job.length;
  const std::int64_t start = std::int64_t{in_line} * tile_length + smaller(in_line, longer_tiles);
  KeyTile<Word> tile{items};
  tile.encode(job, first + start, tile_length + (in_line < longer_tiles ? 1 : 0));
  const auto clear = [&](int pass) {
    for (unsigned digit = threadIdx.x; digit < kDigits; digit += blockDim.x) counts[pass][digit] = 0;
  };
  clear(job.width - 1);
  __syncthreads();
  Threshold<Word> threshold(job);
  while (threshold.pass > 0) {
    threshold.count_next_digit(tile, counts[threshold.pass - 1]);
    if (threshold.pass > 1) clear(threshold.pass - 2);
    __syncthreads();
    if (threshold.refine(counts[threshold.pass - 1])) break;
  }
  Tally<Word> earlier{};
  emit_selected(job, tile, threshold, first, start, blockIdx.x * job.k, earlier, k_positions);
}

/// For a k that is too large for a tile: a launch counts each digit over whole lines, and one more emits.
template <class Word>
struct LineSelection {
  __device__ Word* counts_of(const Ordering<Word>& job, int pass) const {
    return counts + (chunks.line() * job.width + pass) * kDigits;
  }

  __device__ Threshold<Word> threshold_down_to(const Ordering<Word>& job, int pass) const {
    Threshold<Word> threshold(job);
    while (threshold.pass > pass) threshold.refine(counts_of(job, threshold.pass - 1));
    return threshold;
  }

  Chunks<Word> chunks;
  Word* counts;          ///< (lines, passes, digits), and zeros at first.
  Tally<Word>* tallies;  ///< (lines, chunks, digits): a chunk's tally if the threshold ends with that digit.
};

template <class Word>
__global__ void __launch_bounds__(kDigits)
    count_next_digit_kernel(const __grid_constant__ Ordering<Word> job, LineSelection<Word> selection, int pass) {
  __shared__ unsigned own[kDigits];
  own[threadIdx.x] = 0;
  const Threshold<Word> threshold = selection.threshold_down_to(job, pass + 1);
  __syncthreads();
  Word below = 0;
  selection.chunks.for_each_tile(job, [&](const KeyTile<Word>& tile, std::int64_t, int) {
    threshold.count_next_digit(tile, own);
    if (pass == 0) tile.for_each_item([&](int item) { below += tile.keys[item] >> kDigitBits < threshold.digits; });
  });
  __syncthreads();
  const Word count = own[threadIdx.x];
  if (count != 0) atomicAdd(&selection.counts_of(job, pass)[threadIdx.x], count);
  if (pass > 0) return;
  below = prefix_sum_in_block(below).total;
  selection.tallies[std::int64_t{blockIdx.x} * kDigits + threadIdx.x] = {below + prefix_sum_in_block(count).before,
                                                                         count};
}

template <class Word>
__global__ void __launch_bounds__(kDigits)
    select_in_line_kernel(const __grid_constant__ Ordering<Word> job, LineSelection<Word> selection) {
  __shared__ std::uint16_t listed[Chunks<Word>::kTile];
  const Threshold<Word> threshold = selection.threshold_down_to(job, 0);
  Tally<Word> earlier{};
  for (unsigned back = threadIdx.x + 1; back <= selection.chunks.chunk(); back += kDigits) {
    const Tally<Word> tally =
        selection.tallies[std::int64_t{blockIdx.x - back} * kDigits + threshold.digits % kDigits];
    earlier = {earlier.below + tally.below, earlier.ties + tally.ties};
  }
  earlier = {prefix_sum_in_block(earlier.below).total, prefix_sum_in_block(earlier.ties).total};
  const std::int64_t line = selection.chunks.line();
  selection.chunks.for_each_tile(job, [&](const KeyTile<Word>& tile, std::int64_t start, int) {
    emit_selected(job, tile, threshold, line * job.length, start, line * job.k, earlier, listed);
  });
}

}  // namespace ndrt::detail
