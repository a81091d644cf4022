#include "graph/symbol_json/rewrites/steps.h"

#include <ndrt/ops/reduce.h>

namespace ndrt::detail::symbol_json {

bool fits(const NDArray& x, const Shape& shape) {
  return is_known(shape_of(x)) ? shape_of(x) == shape : match_shape(x, shape);
}

NDArray slice_axis(const NDArray& x, std::int64_t axis, std::int64_t begin, std::optional<std::int64_t> end) {
  return invoke("slice_axis", {x}, {{"axis", axis}, {"begin", begin}, {"end", end}});
}

NDArray broadcast_like(const NDArray& x, const NDArray& like) { return invoke("broadcast_like", {x, like}); }
NDArray reshape_like(const NDArray& x, const NDArray& like) { return invoke("reshape_like", {x, like}); }

NDArray ones_along(const NDArray& x, std::int64_t axis) {
  const int kept = normalize_axis(axis, x.ndim());
  if (view_of(x).size() == 0) return ones({x.shape()[kept]}, x.context());
  Attr::Tuple end(x.ndim(), 1);
  end[kept] = Attr();
  const NDArray line = invoke("slice", {x}, {{"begin", Attr::Tuple(x.ndim(), 0)}, {"end", end}});
  return with_dtype(ones_like(reshape(line, {-1})), DType::float32);
}

NDArray positions(const NDArray& x, std::int64_t axis) { return cumsum(ones_along(x, axis), 0) - 1; }

NDArray extent_of(const NDArray& x, std::int64_t axis, DType dtype) {
  return sum(with_dtype(ones_along(x, axis), dtype), 0, {.keepdims = true});
}

NDArray along(const NDArray& vector, std::int64_t axis, int rank) {
  Shape shape;
  shape.resize(rank, 1);
  shape[normalize_axis(axis, rank)] = -1;
  return reshape(vector, shape);
}

NDArray spaced(const Attributes& range, const NDArray& positions, DType dtype) {
  NDArray terms = dtype == DType::float64 ? positions.astype(dtype) : positions;
  const std::int64_t repeat = range.integer("repeat", 1);
  if (repeat < 1) fail(ErrorKind::value, "expected a repeat above 0, got {}", repeat);
  if (repeat != 1) terms = floor(terms / repeat);
  if (const double step = range.real("step", 1); step != 1) terms = terms * step;
  if (const double start = range.real("start"); start != 0) terms = terms + start;
  return with_dtype(terms, dtype);
}

NDArray whole(const NDArray& indices) {
  return is_floating(indices.dtype()) ? indices.astype(DType::int64) : indices;
}

NDArray div_sqrt_dim(const NDArray& x) {
  return x / with_dtype(sqrt(extent_of(x, -1, widened(x.dtype()))), x.dtype());
}

}  // namespace ndrt::detail::symbol_json
