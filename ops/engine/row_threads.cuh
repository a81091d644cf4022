#pragma once

// Kernels that give each row blockDim.x threads: a whole block, or else a warp or a power-of-two part of one,
// with blockDim.y rows to a block.

#include <ndrt/runtime/detail/bits.h>
#include <ndrt/runtime/launch.cuh>

#include <bit>
#include <cstdint>

namespace ndrt::detail {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kWholeWarp = 0xffffffffU;

/// Gives each of `rows` rows at least 8 threads, and about `wanted`, up to `most`.
inline LaunchShape shape_for_rows(std::int64_t rows, std::int64_t wanted, int most = 1024) {
  const auto count = static_cast<unsigned>(smaller<std::int64_t>(larger<std::int64_t>(wanted, 8), most));
  const unsigned threads = count > kWarpSize ? round_up(count, kWarpSize) : std::bit_ceil(count);
  const unsigned rows_per_block = threads > kWarpSize ? 1 : 128 / threads;
  return {static_cast<unsigned>(ceil_div(rows, rows_per_block)), {threads, rows_per_block}};
}

__device__ inline std::int64_t row_of_thread() { return std::int64_t{blockIdx.x} * blockDim.y + threadIdx.y; }

/// The lanes of this thread's warp that work on its row.
__device__ inline unsigned row_lanes() {
  return blockDim.x >= kWarpSize ? kWholeWarp : ((1U << blockDim.x) - 1) << (threadIdx.y * blockDim.x % kWarpSize);
}

__device__ inline void sync_row() {
  if (blockDim.x > kWarpSize) {
    __syncthreads();
  } else {
    __syncwarp(row_lanes());
  }
}

template <class T, class Combine>
__device__ T combine_in_lanes(T value, Combine combine) {
  const unsigned lanes = row_lanes();
#pragma unroll
  for (unsigned distance = kWarpSize / 2; distance > 0; distance /= 2) {
    if (distance < blockDim.x) value = combine(value, __shfl_xor_sync(lanes, value, distance));
  }
  return value;
}

/// Every thread of the row gets the result. Each `Combine` has shared memory of its own, so one barrier serves.
template <class T, class Combine>
__device__ T combine_in_row(T value, T identity, Combine combine) {
  value = combine_in_lanes(value, combine);
  if (blockDim.x <= kWarpSize) return value;
  __shared__ T of_warps[kWarpSize];
  const unsigned lane = threadIdx.x % kWarpSize;
  if (lane == 0) of_warps[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  return combine_in_lanes(lane < blockDim.x / kWarpSize ? of_warps[lane] : identity, combine);
}

}  // namespace ndrt::detail
