#pragma once

// The running sum along a dense axis, in one pass. The array is cut into tiles whatever its lines' length, and the
// sum starts again wherever a line does. In CUB's scan, which totals a tile adds depends on timing, and so do its
// bits.

#include <cuda_pipeline_primitives.h>
#include <ndrt/runtime/detail/early_launch.cuh>
#include <ndrt/runtime/detail/gpu_plan.h>

#include "ops/engine/row_threads.cuh"
#include "ops/reduce/cumsum.h"

namespace ndrt::detail::dense_scan {

inline constexpr int kThreads = 256;
inline constexpr int kWarps = kThreads / kWarpSize;
/// A thread has an odd number of vectors in a row, so that its neighbours' are in other banks of shared memory.
/// This many fit 48 KB.
inline constexpr int kMostVectors = 11;

template <class T>
struct alignas(16) Vector {
  static constexpr int kLength = 16 / sizeof(T);
  T items[kLength];
};

template <class Sum>
struct Words {
  static constexpr int kCount = sizeof(Sum) / 4;
  unsigned items[kCount];
};

/// The sum of lane `source`.
template <class Sum>
__device__ Sum shuffle(Sum sum, unsigned source) {
  auto words = bit_cast<Words<Sum>>(sum);
  for (unsigned& word : words.items) word = __shfl_sync(kWholeWarp, word, source);
  return bit_cast<Sum>(words);
}

/// Adds to each lane's sum those of the `reach` lanes before it.
template <int Lanes, class Sum>
__device__ Sum scan_lanes(Sum sum, unsigned reach) {
  const unsigned lane = threadIdx.x % kWarpSize;
  reach = smaller(reach, lane);
#pragma unroll
  for (unsigned distance = 1; distance < Lanes; distance *= 2) {
    const Sum earlier = shuffle(sum, lane - distance);
    if (reach >= distance) sum = earlier + sum;
  }
  return sum;
}

/// A sum that one block hands to others. Each word carries its own flag, so no fence is needed. It starts as zeros.
template <class Sum>
struct Published {
  __device__ void write(Sum sum) {
    const auto words = bit_cast<Words<Sum>>(sum);
    for (int i = 0; i < Words<Sum>::kCount; ++i) flagged[i] = std::uint64_t{1} << 32 | words.items[i];
  }

  __device__ Sum wait() const {
    Words<Sum> words;
    for (bool is_whole = false; !is_whole;) {
      is_whole = true;
      for (int i = 0; i < Words<Sum>::kCount; ++i) {
        const std::uint64_t seen = flagged[i];
        words.items[i] = static_cast<unsigned>(seen);
        is_whole &= seen != 0;
      }
    }
    return bit_cast<Sum>(words);
  }

  volatile std::uint64_t flagged[Words<Sum>::kCount];
};

template <class T>
struct Job {
  using Sum = RunningSum<T>;

  const T* in;
  T* out;
  std::int64_t size;
  std::int64_t length;
  bool reverse;
  bool is_aligned;
  int vectors;  ///< Of each thread.
  int tile_length;
  /// Where in a line the first tile starts. In reverse, that tile is the one that the array does not fill.
  std::int64_t phase;
  /// The length, or for a long line, any number that puts no two starts of lines in one tile.
  Divisor period;
  /// (levels, tiles), or null if no line spans two tiles. Level n holds the sums of 32^n tiles.
  Published<Sum>* sums;
  /// Blocks take tiles in the order in which they start, so none waits for a block that is not running.
  unsigned* next_tile;
};

/// The tiles before one in its line are summed in groups of 32^level: as many of each size as the digits of their
/// number in base 32 say. So the order is fixed, and no tile waits for the one before to have waited.
inline constexpr int kLevelBits = 5;

/// A warp sums the groups of one level, of the `earlier` tiles before `tile`.
template <class Sum>
__device__ Sum sum_groups(const Published<Sum>* sums, unsigned level, unsigned tile, unsigned earlier) {
  const unsigned lane = threadIdx.x % kWarpSize;
  const unsigned group = 1U << kLevelBits * level;
  const unsigned last = tile - 1 - earlier % group - lane * group;
  const Sum part = lane < earlier / group % kWarpSize ? sums[std::int64_t{level} * gridDim.x + last].wait() : Sum{};
  return shuffle(scan_lanes<kWarpSize>(part, lane), kWarpSize - 1);
}

/// Starts to copy the vector at `offset`. Zeros stand for the elements past the end.
template <class T>
__device__ void load(const Job<T>& job, std::int64_t offset, uint4* to) {
  if (job.is_aligned && offset + Vector<T>::kLength <= job.size)
    return __pipeline_memcpy_async(to, job.in + offset, sizeof(uint4));
  Vector<T> vector{};
#pragma unroll
  for (int i = 0; i < Vector<T>::kLength; ++i) {
    if (offset + i < job.size) vector.items[i] = job.in[offset + i];
  }
  *to = bit_cast<uint4>(vector);
}

template <class T>
__device__ void store(const Job<T>& job, std::int64_t offset, uint4 bits) {
  if (job.is_aligned && offset + Vector<T>::kLength <= job.size) {
    *reinterpret_cast<uint4*>(job.out + offset) = bits;
    return;
  }
  const auto vector = bit_cast<Vector<T>>(bits);
#pragma unroll
  for (int i = 0; i < Vector<T>::kLength; ++i) {
    if (offset + i < job.size) job.out[offset + i] = vector.items[i];
  }
}

template <class T>
__device__ uint4 reversed(uint4 bits) {
  if (sizeof(T) == 8) return {bits.z, bits.w, bits.x, bits.y};
  const auto turn = [](unsigned word) { return sizeof(T) == 2 ? __byte_perm(word, 0, 0x1032) : word; };
  return {turn(bits.w), turn(bits.z), turn(bits.y), turn(bits.x)};
}

/// Adds a thread's vectors to `sum`, which starts again with each line. `reach` is the first element's position in
/// its line.
template <bool kWrites, class T, class Sum>
__device__ Sum scan_vectors(const Job<T>& job, uint4* vectors, unsigned reach, Sum sum) {
  const unsigned period = job.period.value();
  for (int v = 0; v < job.vectors; ++v) {
    auto vector = bit_cast<Vector<T>>(job.reverse ? reversed<T>(vectors[v]) : vectors[v]);
#pragma unroll
    for (T& item : vector.items) {
      sum = (reach == 0 ? Sum{} : sum) + as_term<Sum>(item);
      reach = reach + 1 == period ? 0 : reach + 1;
      if (kWrites) item = as_element<T>(sum);
    }
    if (kWrites) vectors[v] = job.reverse ? reversed<T>(bit_cast<uint4>(vector)) : bit_cast<uint4>(vector);
  }
  return sum;
}

struct Tile {
  unsigned number;
  unsigned earlier;  ///< How many tiles before it have part of its first line.
  unsigned shift;    ///< Where in the period it starts.
};

template <class T>
__device__ Tile take_tile(const Job<T>& job) {
  if (job.sums == nullptr) return {blockIdx.x, 0, static_cast<unsigned>(job.phase)};
  // Some block is about to take the tile of this one's number.
  const std::int64_t first = std::int64_t{job.reverse ? gridDim.x - 1 - blockIdx.x : blockIdx.x} * job.tile_length;
  constexpr int kStep = 64 / sizeof(T);
  for (int i = threadIdx.x * kStep; i < job.tile_length && first + i < job.size; i += kThreads * kStep)
    asm volatile("prefetch.global.L2 [%0];" ::"l"(job.in + first + i));
  __shared__ Tile taken;
  if (threadIdx.x == 0) {
    const unsigned number = atomicAdd(job.next_tile, 1U);
    const std::int64_t position = (std::int64_t{number} * job.tile_length + job.phase) % job.length;
    const std::int64_t left = smaller<std::int64_t>(job.length - position, job.tile_length);
    taken = {number, number == 0 ? 0 : static_cast<unsigned>(ceil_div(position, job.tile_length)),
             static_cast<unsigned>(position == 0 || job.length == job.period.value() ? position
                                                                                     : job.period.value() - left)};
  }
  __syncthreads();
  return taken;
}

/// Publishes the tile's `own` sum, and returns that of the earlier tiles. Each level takes one warp.
template <class Sum>
__device__ Sum look_back(Published<Sum>* sums, const Tile& tile, Sum own) {
  __shared__ Sum of_levels[kWarps];
  const auto publish = [&](unsigned level, Sum sum) {
    const bool ends_group = (tile.earlier + 1) % (1U << kLevelBits * level) == 0;
    if (threadIdx.x == 0 && ends_group) sums[std::int64_t{level} * gridDim.x + tile.number].write(sum);
  };
  publish(0, own);
  const unsigned levels = ceil_div(32 - __clz(tile.earlier), kLevelBits);
  if (const unsigned level = threadIdx.x / kWarpSize; level < levels) {
    const Sum part = sum_groups(sums, level, tile.number, tile.earlier);
    publish(1, part + own);
    if (threadIdx.x % kWarpSize == 0) of_levels[level] = part;
  }
  __syncthreads();
  Sum carry{};
  for (unsigned level = 0; level < levels; ++level) {
    carry = of_levels[level] + carry;
    if (level > 0) publish(level + 1, carry + own);
  }
  return carry;
}

/// A block spends much of its time waiting for others, so its tile is in shared memory, which holds more than
/// registers do.
template <class T>
__global__ void __launch_bounds__(kThreads, 4) scan_dense_kernel(const __grid_constant__ Job<T> job) {
  using Sum = RunningSum<T>;
  constexpr int kLength = Vector<T>::kLength;
  extern __shared__ uint4 tile_vectors[];
  __shared__ Sum of_warps[kWarps];
  wait_for_earlier_kernels();
  const Tile tile = take_tile(job);
  const int lane = threadIdx.x % kWarpSize;
  const int warp = threadIdx.x / kWarpSize;
  const std::int64_t first =
      std::int64_t{job.reverse ? gridDim.x - 1 - tile.number : tile.number} * job.tile_length;
  // A warp moves the vectors of its threads together.
  const auto for_each_vector = [&](const auto& move) {
    for (int round = 0, v = warp * kWarpSize * job.vectors + lane; round < job.vectors; ++round, v += kWarpSize) {
      const int element = job.reverse ? job.tile_length - (v + 1) * kLength : v * kLength;
      move(v * kLength < job.tile_length ? first + element : job.size, tile_vectors + v);
    }
  };
  for_each_vector([&](std::int64_t offset, uint4* vector) { load(job, offset, vector); });
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncwarp();

  // How many elements before this one of the tile are in its line. If all in the tile are, it may be any more.
  const auto reach_of = [&](unsigned element) {
    element += tile.shift;
    return job.period.peel(element);
  };
  const unsigned per_thread = job.vectors * kLength;
  const unsigned per_warp = kWarpSize * per_thread;
  uint4* const own = tile_vectors + threadIdx.x * job.vectors;
  const unsigned reach = reach_of(threadIdx.x * per_thread);
  const Sum through_lane = scan_lanes<kWarpSize>(scan_vectors<false>(job, own, reach, Sum{}),
                                                 reach_of((threadIdx.x + 1) * per_thread - 1) / per_thread);
  if (lane == kWarpSize - 1) of_warps[warp] = through_lane;
  __syncthreads();
  const Sum through_warp =
      scan_lanes<kWarps>(lane < kWarps ? of_warps[lane] : Sum{}, reach_of((lane + 1) * per_warp - 1) / per_warp);
  const Sum carry = job.sums == nullptr ? Sum{} : look_back(job.sums, tile, shuffle(through_warp, kWarps - 1));
  const Sum before_warp = shuffle(through_warp, warp - 1);
  const Sum before_lane = shuffle(through_lane, lane - 1);
  Sum before = reach > threadIdx.x * per_thread ? carry : Sum{};
  if (warp > 0 && reach > lane * per_thread) before = before + before_warp;
  if (lane > 0) before = before + before_lane;

  scan_vectors<true>(job, own, reach, before);
  __syncwarp();
  for_each_vector([&](std::int64_t offset, const uint4* vector) { store(job, offset, *vector); });
}

}  // namespace ndrt::detail::dense_scan
