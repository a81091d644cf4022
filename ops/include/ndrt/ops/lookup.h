#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt {

/// `x[indices[0], indices[1], ...]`: entry i of the first axis of `indices` holds positions on axis i of `x`. A
/// negative one counts from the end.
NDRT_API NDArray gather_nd(const NDArray& x, const NDArray& indices);

/// A view of the start of `x`, with the extents that `like` has on `axes`, or on all axes if none is given.
NDRT_API NDArray slice_like(const NDArray& x, const NDArray& like, const Axes& axes = {});

}  // namespace ndrt
