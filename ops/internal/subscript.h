#pragma once

// NumPy's subscripts in full, where arrays of indices and masks may stand beside integers and slices.

#include <ndrt/runtime/ndarray.h>

#include <span>

namespace ndrt::detail {

/// A view if no entry is an array, else a copy.
NDRT_API NDArray read_subscript(const NDArray& x, std::span<const SubscriptEntry> entries);

/// `values` may be on another context.
NDRT_API void write_subscript(const NDArray& x, std::span<const SubscriptEntry> entries, const NDArray& values);

}  // namespace ndrt::detail
