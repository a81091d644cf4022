#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt::inline v1 {

/// NumPy's matmul: the last two axes are matrices, and the others broadcast. A transposed operand is not copied.
NDRT_API NDArray matmul(const NDArray& a, const NDArray& b, const NDArray& out = {});

}  // namespace ndrt::inline v1
