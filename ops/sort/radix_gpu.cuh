#pragma once

// Radix sorts, from the lowest digit up. A line that fits one tile never leaves its block. A longer one takes a
// launch for each digit, as in Onesweep (Adinets and Merrill, 2022), but for all lines at once. CUB's Onesweep
// sorts one line, and its segmented sort gives a line only one block.

#include "ops/sort/tile_gpu.cuh"

namespace ndrt::detail {

/// How many keys of one warp have each digit. A lane can add eight counts at once, since none overflows.
union DigitCounts {
  std::uint16_t of_digit[kDigits];
  uint4 of_lane[kWarpSize];
};

__device__ inline uint4 add_counts(uint4 a, uint4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }

/// One warp replaces each count by the number of keys that have a lower digit, or the same in an earlier warp.
__device__ inline void turn_counts_into_starts(DigitCounts* counts) {
  const unsigned warps = blockDim.x / kWarpSize;
  uint4 totals{};
  for (unsigned warp = 0; warp < warps; ++warp) totals = add_counts(totals, counts[warp].of_lane[threadIdx.x]);
  const unsigned pairs = totals.x + totals.y + totals.z + totals.w;
  unsigned start = prefix_sum_in_warp((pairs & 0xffff) + (pairs >> 16)).before;
  const auto advance = [&](unsigned pair) {
    const unsigned first = start;
    const unsigned second = first + (pair & 0xffff);
    start = second + (pair >> 16);
    return first | second << 16;
  };
  uint4 starts{advance(totals.x), advance(totals.y), advance(totals.z), advance(totals.w)};
  for (unsigned warp = 0; warp < warps; ++warp) {
    const uint4 own = counts[warp].of_lane[threadIdx.x];
    counts[warp].of_lane[threadIdx.x] = starts;
    starts = add_counts(starts, own);
  }
}

/// Adds to each of `ranks` its key's position after a stable sort by one digit. `counts` has room for every warp,
/// and its first entry is left with the position at which each digit starts.
template <class Word>
__device__ __forceinline__ void rank_by_digit(const KeyTile<Word>& tile, int pass, DigitCounts* counts,
                                              unsigned (&ranks)[kMostItems<Word>]) {
  DigitCounts& own = counts[threadIdx.x / kWarpSize];
  own.of_lane[threadIdx.x % kWarpSize] = {};
  __syncwarp();
  tile.for_each_item([&](int item) {
    const unsigned digit = digit_of(tile.keys[item], pass);
    // __match_any_sync takes a step for each distinct digit, which is slower than a vote for each bit.
    unsigned alike = kWholeWarp;
#pragma unroll
    for (int bit = 0; bit < kDigitBits; ++bit) {
      const bool is_set = (digit & 1U << bit) != 0;
      const unsigned votes = __ballot_sync(kWholeWarp, is_set);
      alike &= is_set ? votes : ~votes;
    }
    const unsigned earlier = own.of_digit[digit];
    const unsigned before = count_lanes_before(alike);
    __syncwarp();
    if (before == 0) own.of_digit[digit] = static_cast<std::uint16_t>(earlier + __popc(alike));
    __syncwarp();
    ranks[item] += earlier + before;
  });
  __syncthreads();
  if (threadIdx.x < kWarpSize) turn_counts_into_starts(counts);
  __syncthreads();
  tile.for_each_item([&](int item) { ranks[item] += own.of_digit[digit_of(tile.keys[item], pass)]; });
}

/// The counts take turns with the keys and their positions.
template <class Word>
std::size_t shared_bytes_to_sort(const TileShape& shape) {
  return larger(shape.threads * shape.items * (sizeof(Word) + sizeof(std::uint16_t)),
                shape.threads / kWarpSize * sizeof(DigitCounts));
}

template <class Word>
__global__ void __launch_bounds__(kMostTileThreads, 2)
    sort_in_block_kernel(const __grid_constant__ Ordering<Word> job, int items) {
  extern __shared__ DigitCounts sort_memory[];
  auto* keys = reinterpret_cast<Word*>(sort_memory);
  auto* positions = reinterpret_cast<std::uint16_t*>(keys + blockDim.x * items);
  const std::int64_t first = blockIdx.x * job.length;
  KeyTile<Word> tile{items};
  tile.encode(job, first, static_cast<int>(job.length));
  // A key's first position is in the upper half, and its rank in the lower.
  unsigned tags[kMostItems<Word>];
  tile.for_each_item([&](int item) { tags[item] = tile.position(item) << 16; });
  for (int pass = 0;; ++pass) {
    rank_by_digit(tile, pass, sort_memory, tags);
    __syncthreads();
    tile.for_each_item([&](int item) {
      keys[tags[item] & 0xffff] = tile.keys[item];
      positions[tags[item] & 0xffff] = static_cast<std::uint16_t>(tags[item] >> 16);
    });
    __syncthreads();
    if (pass + 1 == job.width) break;
    tile.for_each_item([&](int item) {
      tile.keys[item] = keys[tile.position(item)];
      tags[item] = positions[tile.position(item)] << 16;
    });
    __syncthreads();
  }
  for (unsigned i = threadIdx.x; i < static_cast<unsigned>(job.k); i += blockDim.x)
    job.emit(blockIdx.x * job.k + i, keys[i], first, positions[i]);
}

/// Adds to `counts`, which is (lines, passes, digits).
template <class Word>
__global__ void __launch_bounds__(kDigits)
    count_all_digits_kernel(const __grid_constant__ Ordering<Word> job, Chunks<Word> chunks, Word* counts) {
  __shared__ unsigned own[sizeof(Word)][kDigits];
  for (int pass = 0; pass < job.width; ++pass) own[pass][threadIdx.x] = 0;
  __syncthreads();
  chunks.for_each_tile(job, [&](const KeyTile<Word>& tile, std::int64_t, int count) {
    for (int pass = 0; pass < job.width; ++pass) {
      tile.for_each_item([&](int item) {
        if (tile.position(item) < count) atomicAdd(&own[pass][digit_of(tile.keys[item], pass)], 1U);
      });
    }
  });
  __syncthreads();
  for (int pass = 0; pass < job.width; ++pass)
    atomicAdd(&counts[(chunks.line() * job.width + pass) * kDigits + threadIdx.x], Word{own[pass][threadIdx.x]});
}

template <class Word>
struct RadixPass {
  /// The most whose keys and positions fit 48 KB of shared memory.
  static constexpr int kThreads = 320;
  /// A tile first publishes its own count of a digit, and then the position at which its keys with that digit end.
  static constexpr Word kIsCount = Word{1} << (8 * sizeof(Word) - 2);
  static constexpr Word kIsEnd = 2 * kIsCount;

  struct Entries {
    Word* keys;
    Word* positions;
  };

  int pass;
  int items;
  unsigned tiles_per_line;
  Entries from;  ///< The first pass reads the elements instead.
  Entries to;    ///< The last pass writes the results instead.
  const Word* counts;
  Word* published;  ///< (tiles, digits), and zeros at first.
  /// Blocks take tiles in the order in which they start, so none waits for a block that is not running.
  unsigned* next_tile;
};

/// Where a tile's keys with this thread's digit start. `own` is where the tile publishes that digit.
template <class Word>
__device__ Word look_back(const volatile Word* own) {
  for (Word start = 0;;) {
    own -= kDigits;
    Word seen = *own;
    while (seen == 0) seen = *own;
    start += seen % RadixPass<Word>::kIsCount;
    if (seen >= RadixPass<Word>::kIsEnd) return start;
  }
}

template <class Word>
__global__ void __launch_bounds__(RadixPass<Word>::kThreads, 3)
    radix_pass_kernel(const __grid_constant__ Ordering<Word> job, const __grid_constant__ RadixPass<Word> step) {
  constexpr int kThreads = RadixPass<Word>::kThreads;
  __shared__ DigitCounts counts[kThreads / kWarpSize];
  __shared__ Word keys[kThreads * kMostItems<Word>];
  __shared__ Word positions[kThreads * kMostItems<Word>];
  __shared__ Word moves[kDigits];  // From a key's rank in the tile to its rank in the line.
  __shared__ unsigned taken;
  if (threadIdx.x == 0) taken = atomicAdd(step.next_tile, 1U);
  __syncthreads();
  const std::int64_t line = taken / step.tiles_per_line;
  const std::int64_t first = line * job.length;
  const std::int64_t start = std::int64_t{taken % step.tiles_per_line} * (kThreads * step.items);
  const auto count = static_cast<int>(smaller<std::int64_t>(kThreads * step.items, job.length - start));

  KeyTile<Word> tile{step.items};
  if (step.pass == 0) {
    tile.encode(job, first + start, count);
  } else {
    tile.read(step.from.keys + first + start, count);
  }
  unsigned ranks[kMostItems<Word>] = {};
  rank_by_digit(tile, step.pass, counts, ranks);

  const unsigned digit = threadIdx.x;
  volatile Word* published = step.published + std::int64_t{taken} * kDigits + digit;
  Word in_tile = 0;
  Word alike = 0;
  if (digit < kDigits) {
    in_tile = counts[0].of_digit[digit];
    alike = (digit + 1 < kDigits ? counts[0].of_digit[digit + 1] : count) - in_tile;
    if (start > 0) *published = RadixPass<Word>::kIsCount | alike;
  }
  Word in_line = 0;
  if (start == 0) {
    const Word total = digit < kDigits ? step.counts[(line * job.width + step.pass) * kDigits + digit] : 0;
    in_line = prefix_sum_in_block(total).before;
    if (digit < kDigits) *published = RadixPass<Word>::kIsEnd | (in_line + alike);
  }

  tile.for_each_item([&](int item) { keys[ranks[item]] = tile.keys[item]; });
  if (step.pass > 0) tile.read(step.from.positions + first + start, count);
  if (digit < kDigits) {
    if (start > 0) {
      in_line = look_back<Word>(published);
      *published = RadixPass<Word>::kIsEnd | (in_line + alike);
    }
    moves[digit] = in_line - in_tile;
  }
  tile.for_each_item([&](int item) {
    positions[ranks[item]] = step.pass > 0 ? tile.keys[item] : static_cast<Word>(start + tile.position(item));
  });
  __syncthreads();

  const auto rank_of = [&](int i) { return static_cast<std::int64_t>(moves[digit_of(keys[i], step.pass)] + i); };
  if (step.pass + 1 == job.width) {
    for (int i = threadIdx.x; i < count; i += kThreads) {
      const std::int64_t rank = rank_of(i);
      if (rank < job.k) job.emit(line * job.k + rank, keys[i], first, positions[i]);
    }
    return;
  }
#pragma unroll 4
  for (int i = threadIdx.x; i < count; i += kThreads) {
    const std::int64_t to = first + rank_of(i);
    step.to.keys[to] = keys[i];
    step.to.positions[to] = positions[i];
  }
}

}  // namespace ndrt::detail
