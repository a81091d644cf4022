#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt::detail::cuda {

/// An array on the CPU in page-locked memory, which every GPU copies from at full speed. It starts CUDA on `gpu`.
NDRT_API NDArray empty_pinned(const Shape& shape, DType dtype, Context gpu);

}  // namespace ndrt::detail::cuda
