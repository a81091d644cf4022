#include <ndrt/ops/creation.h>
#include <ndrt/ops/diagonal.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/diagonal/diagonal_view.h"
#include "ops/internal/tape.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

struct Diagonal {
  std::int64_t k = 0;
  std::int64_t axis1 = 0;
  std::int64_t axis2 = 1;
};

NDArray view_diagonal(const NDArray& x, const Diagonal& diagonal) {
  const ArrayView& whole = view_of(x);
  const int down = normalize_axis(diagonal.axis1, x.ndim());
  const int across = normalize_axis(diagonal.axis2, x.ndim());
  if (down == across) fail(ErrorKind::value, "expected two axes, got axis {} twice", down);
  Shape shape;
  Shape strides;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (axis == down || axis == across) continue;
    shape.push_back(whole.shape()[axis]);
    strides.push_back(whole.strides()[axis]);
  }
  const std::int64_t k = std::clamp(diagonal.k, -whole.shape()[down], whole.shape()[across]);
  const std::int64_t row = std::max<std::int64_t>(-k, 0);
  const std::int64_t column = std::max<std::int64_t>(k, 0);
  shape.push_back(std::min(whole.shape()[down] - row, whole.shape()[across] - column));
  strides.push_back(whole.strides()[down] + whole.strides()[across]);
  return make_view(x, shape, strides, row * whole.strides()[down] + column * whole.strides()[across]);
}

void add_to_diagonal(Backward& call) {
  add_grad_of_part(
      call, [](const NDArray& whole, const Backward& of) { return view_diagonal(whole, of.options<Diagonal>()); });
}

constexpr OpDef kDiagonalView = composite<view_diagonal>({.name = "diagonal_view",
                                                          .options = describe_options<Diagonal>(),
                                                          .gradient = add_to_diagonal,
                                                          .error_name = "diag"});

NDArray to_or_from_diagonal(const NDArray& x, const Diagonal& diagonal) {
  if (x.ndim() == 0) fail(ErrorKind::value, "expected an array with axes, got shape ()");
  if (x.ndim() > 1) return view_diagonal(x, diagonal).copy();
  if (diagonal.k < -INT32_MAX || diagonal.k > INT32_MAX)
    fail(ErrorKind::value, "a matrix with diagonal {} would be too large", diagonal.k);
  const std::int64_t side = x.size() + std::abs(diagonal.k);
  NDArray matrix = zeros({side, side}, x.context(), x.dtype());
  x.copyto(view_diagonal(matrix, {diagonal.k}));
  return matrix;
}

void diag_gradient(Backward& call) {
  if (call.input_shape(0).size() > 1) return add_to_diagonal(call);
  call.set_grad(0, view_diagonal(call.output_grad(), {call.options<Diagonal>().k}));
}

constexpr OpDef kDiag = composite<to_or_from_diagonal>({
    .name = "diag",
    .doc = "For a vector, the square matrix that has it on a diagonal. Otherwise a diagonal, as the last axis.",
    .options = describe_options<Diagonal>(field<&Diagonal::k>("k", "The diagonal, counted up from the main one."),
                                          field<&Diagonal::axis1>("axis1", "The axis of the rows."),
                                          field<&Diagonal::axis2>("axis2", "The axis of the columns.")),
    .gradient = diag_gradient,
});

}  // namespace

NDArray main_diagonal(const NDArray& x, std::int64_t axis1, std::int64_t axis2) {
  return call_op(kDiagonalView, {x}, Diagonal{0, axis1, axis2});
}

OpList diagonal_ops() { return {&kDiag}; }

}  // namespace detail

NDArray diag(const NDArray& x, std::int64_t k, const DiagOptions& options) {
  return call_op(detail::kDiag, {x}, detail::Diagonal{k, options.axis1, options.axis2});
}

}  // namespace ndrt
