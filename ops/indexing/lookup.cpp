// Parts of an array that another array chooses, by its values or by its shape.

#include "ops/indexing/lookup.h"

#include <ndrt/ops/creation.h>
#include <ndrt/ops/indexing.h>
#include <ndrt/ops/views.h>

#include "ops/core/families.h"
#include "ops/indexing/put.h"
#include "ops/internal/reshape.h"
#include "ops/internal/subscript.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

void infer_elements(Inference& call) {
  const Shape& indices = call.input(1).shape();
  call.output({indices.begin() + 1, indices.end()}, call.input(0).dtype());
}

/// The row-major places among the first axes of `shape`, from a row of coordinates for each.
NDArray places_of(const NDArray& indices, const Shape& shape) {
  NDArray places = indices[0];
  std::int64_t count = shape[0];
  for (int axis = 1; axis < indices.shape()[0]; count *= shape[axis++])
    places = join_indices(places, count, indices[axis], shape[axis]);
  return places;
}

void elements_gradient(Backward& call) {
  const Shape& shape = call.input_shape(0);
  const NDArray places = places_of(call.input(1), shape);
  const NDArray sums = scatter_onto_zeros({checked_size(shape)}, places, call.output_grad(), 0, IndexMode::raise);
  call.set_grad(0, reshape_exactly(sums, shape));
}

constexpr OpDef kGatherElements = {
    .name = "gather_elements",
    .inputs = {{.name = "data"}, {.name = "indices", .index = true, .dense = true, .saved = true}},
    .infer = infer_elements,
    .gpu = NDRT_IF_CUDA(gather_elements_on_gpu),
    .gradient = elements_gradient,
    .dense_outputs = true,
    .error_name = "gather_nd",
};

void check_coordinates(const NDArray& indices, const Shape& shape) {
  if (indices.dtype() == DType::bool_) fail(ErrorKind::type, "expected integer indices, got bool");
  if (indices.ndim() == 0 || indices.shape()[0] < 1 || indices.shape()[0] > std::ssize(shape)) {
    fail(ErrorKind::value,
         "expected indices whose first extent is from 1 to {}, for data of shape {}; got shape {}", shape.size(),
         shape, indices.shape());
  }
}

NDArray gather_by_coordinates(const NDArray& x, const NDArray& indices) {
  check_coordinates(indices, x.shape());
  const bool takes_elements = indices.shape()[0] == x.ndim() && x.ndim() > 1 && x.ndim() <= kMostCoordinates;
  if (takes_elements && indices.context().is_gpu()) return call_op(kGatherElements, {x, indices});
  std::vector<SubscriptEntry> entries;
  for (std::int64_t axis = 0; axis < indices.shape()[0]; ++axis) entries.emplace_back(indices[axis]);
  return read_subscript(x, entries);
}

constexpr OpDef kGatherNd = composite<gather_by_coordinates>({
    .name = "gather_nd",
    .doc = "data[indices[0], indices[1], ...]. A negative index counts from the end.",
    .inputs = {{.name = "data"}, {.name = "indices", .index = true}},
});

NDArray scatter_by_coordinates(const NDArray& values, const NDArray& indices, const Shape& shape) {
  check_coordinates(indices, shape);
  Shape expected(indices.shape().begin() + 1, indices.shape().end());
  for (std::int64_t axis = indices.shape()[0]; axis < std::ssize(shape); ++axis) expected.push_back(shape[axis]);
  if (values.shape() != expected) {
    fail(ErrorKind::value, "expected data of shape {}, for indices of shape {} into shape {}; got {}", expected,
         indices.shape(), shape, values.shape());
  }
  NDArray result = zeros(shape, values.context(), values.dtype());
  put_into_result(result, places_of(indices, shape), values, {.axes = static_cast<int>(indices.shape()[0])});
  return result;
}

constexpr OpDef kScatterNd = composite<scatter_by_coordinates>({
    .name = "scatter_nd",
    .doc = "Zeros, with `data` at [indices[0], indices[1], ...]. Where an index repeats, the last value stays, and "
           "each "
           "gets the gradient of that place.",
    .inputs = {{.name = "data"}, {.name = "indices", .index = true, .saved = true}},
    .options = one_required_option<Shape>("shape", "The result's shape."),
    .gradient = [](Backward& call) { call.set_grad(0, gather_nd(call.output_grad(), call.input(1))); },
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

OpList lookup_ops() { return {&kGatherNd, &kScatterNd, &kSliceLike}; }

}  // namespace detail

NDArray gather_nd(const NDArray& x, const NDArray& indices) { return call_op(detail::kGatherNd, {x, indices}); }

NDArray scatter_nd(const NDArray& values, const NDArray& indices, const Shape& shape) {
  return call_op(detail::kScatterNd, {values, indices}, shape);
}

NDArray slice_like(const NDArray& x, const NDArray& like, const Axes& axes) {
  return call_op(detail::kSliceLike, {x, like}, axes);
}

}  // namespace ndrt
