#pragma once

// Prefix sums of integers over the threads of a warp or a block. Unlike CUB's, they take a block of any number of
// warps, so that one kernel serves every size.

#include "ops/engine/row_threads.cuh"

namespace ndrt::detail {

/// How many of the bits of `lanes` belong to lanes before this thread's.
__device__ inline unsigned count_lanes_before(unsigned lanes) {
  return __popc(lanes & ((1U << threadIdx.x % kWarpSize) - 1));
}

template <class T>
struct PrefixSum {
  T before;  ///< The sum over the earlier threads.
  T total;
};

template <class T>
__device__ PrefixSum<T> prefix_sum_in_warp(T value) {
  T sum = value;
#pragma unroll
  for (unsigned distance = 1; distance < kWarpSize; distance *= 2) {
    const T earlier = __shfl_up_sync(kWholeWarp, sum, distance);
    if (threadIdx.x % kWarpSize >= distance) sum += earlier;
  }
  return {sum - value, __shfl_sync(kWholeWarp, sum, kWarpSize - 1)};
}

/// Every thread of the block must call it.
template <class T>
__device__ PrefixSum<T> prefix_sum_in_block(T value) {
  __shared__ T of_warps[kWarpSize];
  const unsigned lane = threadIdx.x % kWarpSize;
  const unsigned warp = threadIdx.x / kWarpSize;
  const PrefixSum<T> in_warp = prefix_sum_in_warp(value);
  __syncthreads();  // An earlier call may still be reading.
  if (lane == 0) of_warps[warp] = in_warp.total;
  __syncthreads();
  const PrefixSum<T> warps = prefix_sum_in_warp(lane < blockDim.x / kWarpSize ? of_warps[lane] : T{0});
  return {__shfl_sync(kWholeWarp, warps.before, warp) + in_warp.before, warps.total};
}

}  // namespace ndrt::detail
