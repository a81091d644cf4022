#pragma once

// Turns CUDA's results into errors, and remembers the one that loses the device.

#include <cuda_runtime_api.h>

namespace ndrt::detail::cuda {

/// `culprit` is the op whose kernel is known to be the only one that could have crashed.
[[noreturn]] void throw_cuda_error(cudaError_t status, const char* activity, const char* culprit = nullptr);

inline void check(cudaError_t status, const char* activity) {
  if (status != cudaSuccess) throw_cuda_error(status, activity);
}

bool has_faulted();
/// Repeats the report of the first crash, if there was one.
void throw_if_faulted();

}  // namespace ndrt::detail::cuda
