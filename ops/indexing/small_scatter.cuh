#pragma once

// A scatter of few entries in one launch. Each block sorts the indices for itself, and adds up a strip of columns
// from shared memory.

#include <ndrt/runtime/detail/early_launch.cuh>
#include <ndrt/runtime/detail/gpu_plan.h>

#include <algorithm>
#include <bit>

#include "ops/indexing/scatter.h"

namespace ndrt::detail::small_scatter {

/// Also the most entries, and the positions of one block.
inline constexpr int kThreads = 1024;
/// With more, their sorts cost more than the launches of the general path.
inline constexpr int kMostBlocks = 264;

/// How many values, and how many results, a thread has at most.
constexpr int items_for(int element_bytes) { return element_bytes > 4 ? 4 : 8; }

struct Tiling {
  Tiling(const AroundAxis& result, std::int64_t count, int element_bytes) {
    const std::int64_t most = items_for(element_bytes) * kThreads;
    const std::int64_t height = larger(count, std::clamp<std::int64_t>(result.extent, 8, kThreads));
    width = static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(larger<std::int64_t>(most / height, 1))));
    strips = ceil_div(result.outer * result.inner, width);
    bands = ceil_div(result.extent, kThreads);
    fits = count <= kThreads && strips * bands > 0 && strips * bands <= kMostBlocks;
  }

  int width;  ///< Of a strip, in columns: those of `inner`, for each of `outer`.
  std::int64_t strips;
  std::int64_t bands;
  bool fits;
};

/// A bitonic sort of one key a thread, for the first `count` threads. It leaves them in `keys`.
__device__ inline void sort_keys(unsigned key, int count, unsigned* keys) {
#pragma unroll
  for (int size = 2; size <= kThreads; size *= 2) {
    if (size / 2 >= count) break;
    // Where the keys are to descend, their complements ascend.
    const unsigned flip = (threadIdx.x & size) == 0 ? 0 : ~0U;
    key ^= flip;
#pragma unroll
    for (int distance = kThreads / 2; distance > 0; distance /= 2) {
      if (distance >= size) continue;
      unsigned other = distance < 32 ? __shfl_xor_sync(~0U, key, distance) : 0;
      if (distance >= 32) {
        keys[threadIdx.x] = key;
        __syncthreads();
        other = keys[threadIdx.x ^ distance];
        __syncthreads();
      }
      key = (threadIdx.x & distance) == 0 ? min(key, other) : max(key, other);
    }
    key ^= flip;
  }
  keys[threadIdx.x] = key;
  __syncthreads();
}

template <class T>
__device__ T add_up(T base, const T* values, int count, int stride) {
  constexpr int kBatch = 16;
  ScatterTotal<T> total = to_total(base);
#pragma unroll 1
  for (; count >= kBatch; count -= kBatch, values += kBatch * stride) {
    // In pairs, which halves the chain of additions that the common index makes.
#pragma unroll
    for (int i = 0; i < kBatch; i += 2)
      total = total + (to_total(values[i * stride]) + to_total(values[(i + 1) * stride]));
  }
#pragma unroll 1
  for (; count > 0; --count, values += stride) total = total + to_total(*values);
  return from_total<T>(total);
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    small_scatter_kernel(const __grid_constant__ Scatter job, int width_bits, Divisor by_inner) {
  constexpr int kItems = items_for(sizeof(T));
  __shared__ T values[kItems * kThreads];      // In the order of the keys.
  __shared__ unsigned short places[kThreads];  // Of each entry, in that order.
  __shared__ unsigned keys[kThreads];          // The position in the band, times kThreads, plus the entry.
  __shared__ unsigned short starts[kThreads + 1];
  const int count = static_cast<int>(job.count);
  const int extent = static_cast<int>(job.result.extent);
  const int inner = static_cast<int>(job.result.inner);
  const int thread = threadIdx.x;
  const int width = 1 << width_bits;
  const int lane = thread & (width - 1);
  std::uint32_t slab = blockIdx.x * width + lane;
  const int column = by_inner.peel(slab);
  const bool has_column = slab < job.result.outer;
  const int first_row = thread >> width_bits;
  const int row_step = kThreads >> width_bits;
  const int first_position = blockIdx.y * kThreads;
  const int positions = smaller(extent - first_position, kThreads);
  const int value_offset = slab * count * inner + column;
  const int offset = (slab * extent + first_position) * inner + column;
  wait_for_earlier_kernels();

  T given[kItems] = {};
  T before[kItems] = {};
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const int row = first_row + i * row_step;
    if (has_column && row < count) given[i] = static_cast<const T*>(job.values)[value_offset + row * inner];
    if (has_column && row < positions && job.base != nullptr)
      before[i] = static_cast<const T*>(job.base)[offset + row * inner];
  }
  const std::uint64_t named = thread < count ? job.indices[thread] - first_position : -1;
  sort_keys(static_cast<unsigned>(smaller<std::uint64_t>(named, kThreads)) * kThreads + thread, count, keys);
  places[keys[thread] % kThreads] = thread;

  for (int position = thread; position <= positions; position += kThreads) {
    int start = 0;
    for (int step = kThreads; step > 0; step /= 2) {
      if (start + step <= count && keys[start + step - 1] < position * kThreads) start += step;
    }
    starts[position] = start;
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const int row = first_row + i * row_step;
    if (row < count) values[places[row] * width + lane] = given[i];
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const int row = first_row + i * row_step;
    if (!has_column || row >= positions) break;
    static_cast<T*>(job.out)[offset + row * inner] =
        add_up(before[i], values + starts[row] * width + lane, starts[row + 1] - starts[row], width);
  }
}

template <class T>
void run(const KernelCall& call, const Scatter& scatter, const Tiling& tiling) {
  const dim3 grid(static_cast<unsigned>(tiling.strips), static_cast<unsigned>(tiling.bands));
  launch_early<small_scatter_kernel<T>>({grid, kThreads}, call.stream(), scatter,
                                        std::countr_zero(static_cast<unsigned>(tiling.width)),
                                        Divisor(static_cast<std::uint32_t>(scatter.result.inner)));
}

}  // namespace ndrt::detail::small_scatter
