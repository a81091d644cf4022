#pragma once

// For ops that know the shape they want, and must not have an extent of 0 read as one of MXNet's codes.

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// `x` itself if it has that shape already.
NDArray reshape_exactly(const NDArray& x, const Shape& shape);
NDArray broadcast_exactly(const NDArray& x, const Shape& shape);

/// `x` and an axis of it or, if none is given, `x` with one axis.
std::pair<NDArray, int> axis_or_flattened(const NDArray& x, std::optional<std::int64_t> axis);

/// The view of positions `begin` up to `end` along one axis.
NDArray narrow(const NDArray& x, int axis, std::int64_t begin, std::int64_t end);

/// `x[indices]`.
NDArray view_at(const NDArray& x, std::span<const Index> indices);

}  // namespace ndrt::detail
