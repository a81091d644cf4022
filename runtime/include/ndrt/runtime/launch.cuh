#pragma once

#include <cuda_runtime.h>
#include <ndrt/runtime/execution.h>

#include <cstddef>

namespace ndrt::inline v1 {

namespace detail {
[[noreturn]] NDRT_API void throw_launch_error(int cuda_error);
}

struct LaunchShape {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
};

/// Launches `kernel`, and throws if CUDA refuses. An empty grid launches nothing. It looks only at this
/// launch's own result, so a failure that other code left unchecked is not blamed on it.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const LaunchShape& shape, StreamHandle stream,
            const Arguments&... arguments) {
  if (shape.grid.x == 0 || shape.grid.y == 0 || shape.grid.z == 0) return;
  const cudaError_t status = [&](const Parameters&... converted) {
    const void* addresses[] = {&converted..., nullptr};
    return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), shape.grid, shape.block,
                            const_cast<void**>(addresses), shape.shared_bytes, stream);
  }(arguments...);
  if (status != cudaSuccess) {
    cudaGetLastError();
    detail::throw_launch_error(status);
  }
}

}  // namespace ndrt::inline v1
