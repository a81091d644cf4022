#pragma once

// What rewrites are made of. None of these lets a trace see a shape, so the graph holds for any batch or image.

#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/joining.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "graph/symbol_json/rewrite.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail::symbol_json {

/// For checks alone.
inline const Shape& shape_of(const NDArray& x) { return view_of(x).shape(); }
/// `match_shape`, for checks alone.
bool fits(const NDArray& x, const Shape& shape);

inline NDArray identity(const Call& call) { return call[0]; }

NDArray slice_axis(const NDArray& x, std::int64_t axis, std::int64_t begin, std::optional<std::int64_t> end);
NDArray broadcast_like(const NDArray& x, const NDArray& like);
NDArray reshape_like(const NDArray& x, const NDArray& like);

/// A vector with a float32 1 for each position along an axis of `x`.
NDArray ones_along(const NDArray& x, std::int64_t axis);
/// 0, 1, ... along that axis.
NDArray positions(const NDArray& x, std::int64_t axis);
/// The extent of that axis, as a vector with one entry.
NDArray extent_of(const NDArray& x, std::int64_t axis, DType dtype);
/// A vector, as an array of `rank` axes that lies along one of them.
NDArray along(const NDArray& vector, std::int64_t axis, int rank);
/// The terms at these positions of the range with the attributes start, step and repeat.
NDArray spaced(const Attributes& range, const NDArray& positions, DType dtype);

/// MXNet truncates an index that is not whole.
NDArray whole(const NDArray& indices);
/// `x` over the root of its last extent.
NDArray div_sqrt_dim(const NDArray& x);

}  // namespace ndrt::detail::symbol_json
