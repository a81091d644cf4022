#pragma once

// A stable radix sort of the entries by key, within a kernel. CUB's own must be launched by the host, which does
// not know whether it is needed.

#include <cub/block/block_radix_rank.cuh>

#include "ops/indexing/grouping.cuh"

namespace ndrt::detail::by_digits {

inline constexpr int kItems = 4;
inline constexpr int kTile = kItems * kGridThreads;
inline constexpr int kDigitBits = 8;
inline constexpr int kDigits = 1 << kDigitBits;

using Ranker = cub::BlockRadixRankMatch<kGridThreads, kDigitBits, false>;

struct Shared {
  union {
    Ranker::TempStorage ranker;
    GridScanner::TempStorage scanner;
    int2 ranked[kTile];
  };
  int totals[kDigits];
  int offsets[kDigits];
  int tile_starts[kDigits + 1];
};

struct DigitAt {
  __device__ unsigned Digit(unsigned key) const { return key >> shift & (kDigits - 1); }

  int shift;
};

/// Counts the digits of this block's entries. The first pass also reads the indices.
__device__ inline void count_digits(const Grouping& job, Shared& shared, int pass, int* keys, int begin, int end) {
  if (threadIdx.x < kDigits) shared.totals[threadIdx.x] = 0;
  __syncthreads();
  for (int first = begin; first < end; first += kTile) {
    int found[kItems];
    if (pass == 0) {
      job.read_keys(first, found);
    } else {
      for (int i = 0; i < kItems; ++i)
        found[i] = keys[smaller<int>(first + i * kGridThreads + threadIdx.x, end - 1)];
    }
    for (int i = 0; i < kItems; ++i) {
      const int place = first + i * kGridThreads + threadIdx.x;
      if (place >= end) continue;
      if (pass == 0) keys[place] = found[i];
      atomicAdd(&shared.totals[DigitAt{pass * kDigitBits}.Digit(found[i])], 1);
    }
  }
  __syncthreads();
  if (threadIdx.x < kDigits) {
    job.digit_counts[blockIdx.x * kDigits + threadIdx.x] = shared.totals[threadIdx.x];
    shared.totals[threadIdx.x] = shared.offsets[threadIdx.x] = 0;
  }
}

/// Sets where this block's first entry with each digit goes.
__device__ inline void find_offsets(const Grouping& job, Shared& shared, unsigned blocks) {
  const int digit = threadIdx.x % kDigits;
  int total = 0;
  int before = 0;
#pragma unroll 8
  for (unsigned block = threadIdx.x / kDigits; block < blocks; block += kGridThreads / kDigits) {
    const int counted = job.digit_counts[block * kDigits + digit];
    total += counted;
    before += block < blockIdx.x ? counted : 0;
  }
  atomicAdd(&shared.totals[digit], total);
  atomicAdd(&shared.offsets[digit], before);
  __syncthreads();
  int lower = 0;
  GridScanner(shared.scanner).ExclusiveSum(threadIdx.x < kDigits ? shared.totals[digit] : 0, lower);
  if (threadIdx.x < kDigits) shared.offsets[digit] += lower;
  __syncthreads();
}

/// Moves a tile from buffers `from` to the others. It is ordered in shared memory first, for longer writes.
__device__ inline void move_tile(const Grouping& job, Shared& shared, int pass, int from, int first, int end) {
  const DigitAt digit{pass * kDigitBits};
  unsigned keys[kItems];
  int entries[kItems];
  int ranks[kItems];
  for (int i = 0; i < kItems; ++i) {
    const int place = first + (threadIdx.x / 32 * kItems + i) * 32 + threadIdx.x % 32;
    keys[i] = place < end ? job.keys[from][place] : ~0U;
    entries[i] = place < end && pass > 0 ? job.entries[from][place] : place;
  }
  int start[1];
  Ranker(shared.ranker).RankKeys(keys, ranks, digit, start);
  if (threadIdx.x <= kDigits) shared.tile_starts[threadIdx.x] = threadIdx.x < kDigits ? start[0] : kTile;
  __syncthreads();
  for (int i = 0; i < kItems; ++i) shared.ranked[ranks[i]] = {static_cast<int>(keys[i]), entries[i]};
  __syncthreads();
  for (int i = 0; i < kItems; ++i) {
    const int rank = i * kGridThreads + threadIdx.x;
    if (first + rank >= end) continue;
    const int2 pair = shared.ranked[rank];
    const int place = shared.offsets[digit.Digit(pair.x)] + rank - shared.tile_starts[digit.Digit(pair.x)];
    job.keys[1 - from][place] = pair.x;
    job.entries[1 - from][place] = pair.y;
  }
  __syncthreads();
  if (threadIdx.x < kDigits)
    shared.offsets[threadIdx.x] += shared.tile_starts[threadIdx.x + 1] - shared.tile_starts[threadIdx.x];
}

/// From the lowest digit up. The result is in buffers 0.
__device__ inline void sort_entries(const Grouping& job, Shared& shared) {
  const int share = round_up(ceil_div(job.count, gridDim.x), kTile);
  const int begin = smaller<int>(blockIdx.x * share, job.count);
  const int end = smaller(begin + share, job.count);
  const int passes = ceil_div(32 - __clz(job.extent | 1), kDigitBits);
#pragma unroll 1
  for (int pass = 0; pass < passes; ++pass) {
    const int from = (passes - pass) % 2;
    count_digits(job, shared, pass, job.keys[from], begin, end);
    wait_for_grid();
    if (begin < end) find_offsets(job, shared, ceil_div(job.count, share));
    for (int first = begin; first < end; first += kTile) move_tile(job, shared, pass, from, first, end);
    wait_for_grid();
  }
}

}  // namespace ndrt::detail::by_digits
