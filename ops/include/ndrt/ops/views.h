#pragma once

// These return views: nothing is copied, and a write to the result reaches the input.

#include <ndrt/runtime/ndarray.h>

namespace ndrt {

/// Axis i of the result is `axes[i]` of `x`. Without axes, their order is reversed.
NDRT_API NDArray transpose(const NDArray& x, const Axes& axes = {});
NDRT_API NDArray swapaxes(const NDArray& x, std::int64_t dim1, std::int64_t dim2);

struct ReshapeOptions {
  bool reverse = false;  ///< Reads the codes from the right.
};

/// `shape` may hold MXNet's codes: 0 copies an extent, -1 infers one, -2 copies the rest, -3 joins two, and
/// -4 splits one into the next two entries. It copies if no strides give the new shape.
NDRT_API NDArray reshape(const NDArray& x, const Shape& shape, const ReshapeOptions& options = {});

NDRT_API NDArray expand_dims(const NDArray& x, std::int64_t axis);

/// An extent of 0 keeps that of `x`. The result cannot be written to.
NDRT_API NDArray broadcast_to(const NDArray& x, const Shape& shape);
/// Repeats `axes`, which have extent 1, to `sizes`.
NDRT_API NDArray broadcast_axis(const NDArray& x, const Axes& axes, const Shape& sizes);

/// The start of `x`, with the extents that `like` has on `axes`, or on all axes if none is given.
NDRT_API NDArray slice_like(const NDArray& x, const NDArray& like, const Axes& axes = {});

/// Without axes, it drops all those of extent 1.
NDRT_API NDArray squeeze(const NDArray& x, const Axes& axes = {});
/// As in MXNet, it keeps the first axis and joins the rest.
NDRT_API NDArray flatten(const NDArray& x);
/// Without axes, it reverses them all.
NDRT_API NDArray flip(const NDArray& x, const Axes& axes = {});

struct SplitOptions {
  std::int64_t axis = 1;
  bool squeeze_axis = false;  ///< Drops the axis, which must have extent 1 in each part.
};

/// Equal parts.
NDRT_API std::vector<NDArray> split(const NDArray& x, std::int64_t parts, const SplitOptions& options = {});

}  // namespace ndrt
