#pragma once

#include <cuda_runtime_api.h>

namespace ndrt::detail::cuda {

/// What a stream is doing.
struct CaptureState {
  /// A legacy stream counts as capturing while a stream that it would wait for does.
  static CaptureState of(cudaStream_t stream);

  bool is_capturing = false;
  cudaGraph_t graph = nullptr;  ///< Null unless work can be added to it.
  unsigned long long id = 0;
};

}  // namespace ndrt::detail::cuda
