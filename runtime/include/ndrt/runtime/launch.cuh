#pragma once

#include <cuda_runtime.h>
#include <ndrt/runtime/execution.h>

#include <cstddef>

namespace ndrt {

struct LaunchShape {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
};

namespace detail {

[[noreturn]] NDRT_API void throw_launch_error(int cuda_error);

/// For `is_early`, see early_launch.cuh. It is static, since a kernel is known only to its own library's CUDA
/// runtime.
template <class... Parameters, class... Arguments>
static void launch_kernel(void (*kernel)(Parameters...), const LaunchShape& shape, StreamHandle stream,
                          bool is_early, const Arguments&... arguments) {
  if (shape.grid.x == 0 || shape.grid.y == 0 || shape.grid.z == 0) return;
  cudaLaunchAttribute early;
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  // With --default-stream per-thread, a null stream would be this thread's own.
  if (stream == nullptr) stream = cudaStreamLegacy;
  const cudaLaunchConfig_t config{shape.grid, shape.block, shape.shared_bytes, stream, &early, is_early ? 1U : 0U};
  const cudaError_t status = [&](const Parameters&... converted) {
    const void* addresses[] = {&converted..., nullptr};
    return cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), const_cast<void**>(addresses));
  }(arguments...);
  if (status != cudaSuccess) {
    cudaGetLastError();
    throw_launch_error(status);
  }
}

}  // namespace detail

/// Launches `kernel`, and throws if CUDA refuses. An empty grid launches nothing. It looks only at this
/// launch's own result, so a failure that other code left unchecked is not blamed on it.
template <class... Parameters, class... Arguments>
static void launch(void (*kernel)(Parameters...), const LaunchShape& shape, StreamHandle stream,
                   const Arguments&... arguments) {
  detail::launch_kernel(kernel, shape, stream, false, arguments...);
}

}  // namespace ndrt
