#pragma once

#include <ndrt/runtime/ndarray.h>

#include <string_view>
#include <vector>

namespace ndrt {

/// NumPy's matmul: the last two axes are matrices, and the others broadcast. A transposed operand is not copied.
NDRT_API NDArray matmul(const NDArray& a, const NDArray& b, const NDArray& out = {});

struct DotOptions {
  bool transpose_a = false;
  bool transpose_b = false;
};

/// MXNet's dot: it contracts the last axis of `a` with the first of `b`. A transpose picks the other end.
NDRT_API NDArray dot(const NDArray& a, const NDArray& b, const DotOptions& options = {});

/// matmul for operands with three axes or more, and equal batch axes. A transpose exchanges the last two.
NDRT_API NDArray batch_dot(const NDArray& a, const NDArray& b, const DotOptions& options = {});

/// NumPy's einsum: `einsum("bqd,bkd->bqk", {queries, keys})`.
NDRT_API NDArray einsum(std::string_view equation, const std::vector<NDArray>& operands);

}  // namespace ndrt
