#pragma once

// Kernels whose blocks wait for each other. A cooperative launch makes all of them resident at once, or fails.

#include <ndrt/ops/op.h>
#include <ndrt/runtime/launch.cuh>

#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail::rnn {

/// Publishes what the block has written, and counts the block.
__device__ inline void arrive_at(unsigned* arrivals) {
  __syncthreads();
  if (threadIdx.x == 0) asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(arrivals) : "memory");
}

/// The count may wrap around.
__device__ inline void wait_for(const unsigned* arrivals, unsigned expected) {
  if (threadIdx.x == 0) {
    unsigned seen = 0;
    do {
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(arrivals) : "memory");
    } while (static_cast<int>(seen - expected) < 0);
  }
  __syncthreads();
}

inline void check_start(cudaError_t status) { cuda::check(status, "starting a recurrent layer"); }

/// What a GPU offers such kernels.
struct Processors {
  explicit Processors(const KernelCall& call) {
    const auto attribute = [&](cudaDeviceAttr which) {
      int value = 0;
      check_start(cudaDeviceGetAttribute(&value, which, call.context().device_id()));
      return value;
    };
    count = attribute(cudaDevAttrCooperativeLaunch) == 0 ? 0 : attribute(cudaDevAttrMultiProcessorCount);
    shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  }

  template <class... Parameters>
  void allow_all_shared_memory(void (*kernel)(Parameters...)) const {
    check_start(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  }

  int count;
  int shared_bytes;  ///< The most for one block.
};

/// False if the grid does not fit, as when the process has been given only some of the multiprocessors.
template <class... Parameters>
bool launch_cooperative(void (*kernel)(Parameters...), const LaunchShape& shape, StreamHandle stream,
                        const std::type_identity_t<Parameters>&... arguments) {
  const void* addresses[] = {&arguments...};
  const cudaError_t status =
      cudaLaunchCooperativeKernel(reinterpret_cast<const void*>(kernel), shape.grid, shape.block,
                                  const_cast<void**>(addresses), shape.shared_bytes, stream);
  if (status == cudaSuccess) return true;
  cudaGetLastError();
  if (status != cudaErrorCooperativeLaunchTooLarge) throw_launch_error(status);
  return false;
}

}  // namespace ndrt::detail::rnn
