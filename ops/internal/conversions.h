#pragma once

#include "ops/internal/promotion.h"

namespace ndrt::detail {

/// `x` itself if it has that dtype already.
inline NDArray with_dtype(const NDArray& x, DType dtype) { return x.dtype() == dtype ? x : x.astype(dtype); }

/// As `astype`, but a value that does not fit is an error: see capacity.h.
NDRT_API NDArray checked_cast(const NDArray& x, DType dtype);

/// A half type as float32, for a computation of several steps whose intermediate results would overflow it.
inline NDArray widened(const NDArray& x) { return with_dtype(x, widened(x.dtype())); }

}  // namespace ndrt::detail
