#pragma once

// Diagonal k of a matrix has the elements (i, i + k): 0 is the main one, and a positive k lies above it.

#include <ndrt/runtime/ndarray.h>

namespace ndrt {

/// A copy with zeros above diagonal `k`. The last two axes are the matrices.
NDRT_API NDArray tril(const NDArray& x, std::int64_t k = 0);
/// A copy with zeros below diagonal `k`.
NDRT_API NDArray triu(const NDArray& x, std::int64_t k = 0);

struct DiagOptions {
  std::int64_t axis1 = 0;  ///< The axis of the rows.
  std::int64_t axis2 = 1;  ///< That of the columns.
};

/// For a vector, the square matrix that has it as diagonal `k`. Otherwise a copy of diagonal `k`, as the last axis.
NDRT_API NDArray diag(const NDArray& x, std::int64_t k = 0, const DiagOptions& options = {});

}  // namespace ndrt
