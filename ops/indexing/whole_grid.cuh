#pragma once

// Kernels of several phases, whose blocks wait for each other in between. A phase that the data makes needless then
// costs no launch.

#include <cooperative_groups.h>
#include <ndrt/ops/op.h>
#include <ndrt/runtime/launch.cuh>

#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail {

inline constexpr int kGridThreads = 1024;
inline constexpr int kMostGridBlocks = 256;

__device__ inline void wait_for_grid() {
  if (gridDim.x == 1) {
    __syncthreads();
  } else {
    cooperative_groups::this_grid().sync();
  }
}

/// Launches up to `wanted` blocks, as many as CUDA promises to run at once. The result must not depend on how many.
template <class Job>
void launch_whole_grid(void (*kernel)(Job), std::int64_t wanted, const KernelCall& call, const Job& job) {
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    cuda::check(cudaDeviceGetAttribute(&value, which, call.context().device_id()), "sizing a grid");
    return value;
  };
  const int most = wanted > 1 && attribute(cudaDevAttrCooperativeLaunch) != 0
                       ? smaller(attribute(cudaDevAttrMultiProcessorCount), kMostGridBlocks)
                       : 1;
  void* arguments[] = {const_cast<Job*>(&job)};
  for (auto blocks = static_cast<unsigned>(smaller<std::int64_t>(wanted, most)); blocks > 1; blocks /= 2) {
    const cudaError_t status = cudaLaunchCooperativeKernel(reinterpret_cast<const void*>(kernel), blocks,
                                                           kGridThreads, arguments, 0, call.stream());
    if (status == cudaSuccess) return;
    cudaGetLastError();
    // A process may have been given only some of the multiprocessors.
    if (status != cudaErrorCooperativeLaunchTooLarge) throw_launch_error(status);
  }
  launch(kernel, {1, kGridThreads}, call.stream(), job);
}

}  // namespace ndrt::detail
