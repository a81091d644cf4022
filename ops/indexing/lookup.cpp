// Parts of an array that another array chooses, by its values or by its shape.

#include <ndrt/ops/lookup.h>

#include "ops/core/families.h"
#include "ops/internal/reshape.h"
#include "ops/internal/subscript.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

NDArray gather_by_coordinates(const NDArray& x, const NDArray& indices) {
  if (indices.dtype() == DType::bool_) fail(ErrorKind::type, "expected integer indices, got bool");
  if (indices.ndim() == 0 || indices.shape()[0] < 1 || indices.shape()[0] > x.ndim()) {
    fail(ErrorKind::value,
         "expected indices whose first extent is from 1 to {}, for data of shape {}; got shape {}", x.ndim(),
         x.shape(), indices.shape());
  }
  std::vector<SubscriptEntry> entries;
  for (std::int64_t axis = 0; axis < indices.shape()[0]; ++axis) entries.emplace_back(indices[axis]);
  return read_subscript(x, entries);
}

constexpr OpDef kGatherNd = composite<gather_by_coordinates>({
    .name = "gather_nd",
    .doc = "data[indices[0], indices[1], ...]. A negative index counts from the end.",
    .inputs = {{.name = "data"}, {.name = "indices", .index = true}},
});

NDArray slice_to_shape(const NDArray& x, const NDArray& like, const Axes& given) {
  if (given.empty() && like.ndim() != x.ndim())
    fail(ErrorKind::value, "without `axes`, expected shapes of one rank; got {} and {}", x.shape(), like.shape());
  const AxisSet axes = axis_set(given, x.ndim());
  std::vector<Index> slices(x.ndim(), Slice{});
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!axes[axis]) continue;
    if (axis >= like.ndim() || like.shape()[axis] > x.shape()[axis])
      fail(ErrorKind::value, "cannot cut axis {} of shape {} to that of shape {}", axis, x.shape(), like.shape());
    slices[axis] = Slice{0, like.shape()[axis]};
  }
  return view_at(x, slices);
}

constexpr OpDef kSliceLike = composite<slice_to_shape>({
    .name = "slice_like",
    .doc = "A view of the start of `data`, with extents of `shape_like`.",
    .inputs = {{.name = "data"}, {.name = "shape_like"}},
    .options = one_option<Axes>("axes", "The axes of `data` that are cut; all if empty."),
});

}  // namespace

OpList lookup_ops() { return {&kGatherNd, &kSliceLike}; }

}  // namespace detail

NDArray gather_nd(const NDArray& x, const NDArray& indices) { return call_op(detail::kGatherNd, {x, indices}); }

NDArray slice_like(const NDArray& x, const NDArray& like, const Axes& axes) {
  return call_op(detail::kSliceLike, {x, like}, axes);
}

}  // namespace ndrt
