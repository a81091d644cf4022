#include <ndrt/ops/matmul.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/internal/reshape.h"
#include "ops/matmul/product.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

NDArray multiply_matrices_or_vectors(const NDArray& a, const NDArray& b) {
  if (a.ndim() == 0 || b.ndim() == 0 || a.shape().back() != b.shape()[std::max(b.ndim() - 2, 0)]) {
    fail(ErrorKind::value, "expected shapes (..., m, k) and (..., k, n), or vectors of k; got {} and {}", a.shape(),
         b.shape());
  }
  for (int back = 3; back <= std::min(a.ndim(), b.ndim()); ++back) {
    const auto [fewer, more] = std::minmax(*(a.shape().end() - back), *(b.shape().end() - back));
    if (fewer != more && fewer != 1 && more != 1)
      fail(ErrorKind::value, "the batch axes of shapes {} and {} do not broadcast together", a.shape(), b.shape());
  }
  NDArray product = matrix_product(a.ndim() == 1 ? expand_dims(a, 0) : a, b.ndim() == 1 ? expand_dims(b, 1) : b);
  if (a.ndim() > 1 && b.ndim() > 1) return product;
  Shape shape = product.shape();
  if (a.ndim() == 1) shape.erase(shape.end() - 2);
  if (b.ndim() == 1) shape.pop_back();
  return reshape_exactly(product, shape);
}

constexpr OpDef kMatmul = composite<multiply_matrices_or_vectors>({
    .name = "matmul",
    .doc = "The matrix product over the last two axes; the others broadcast.",
    .inputs = {{.name = "lhs"}, {.name = "rhs"}},
});

/// An operand of `dot`, with its other axes joined into one.
struct Contraction {
  Contraction(const NDArray& x, bool on_first_axis)
      : others(x.shape().begin() + (on_first_axis ? 1 : 0), x.shape().end() - (on_first_axis ? 0 : 1)),
        extent(on_first_axis ? x.shape()[0] : x.shape().back()),
        matrix(reshape_exactly(
            x, on_first_axis ? Shape{extent, checked_size(others)} : Shape{checked_size(others), extent})) {}

  Shape others;
  std::int64_t extent;
  NDArray matrix;
};

NDArray dot_forward(const NDArray& a, const NDArray& b, const DotOptions& options) {
  if (a.ndim() == 0 || b.ndim() == 0)
    fail(ErrorKind::value, "expected arrays with axes, got shapes {} and {}", a.shape(), b.shape());
  const Contraction left(a, options.transpose_a);
  const Contraction right(b, !options.transpose_b);
  if (left.extent != right.extent) {
    fail(ErrorKind::value, "the {} axis of {} does not match the {} axis of {}",
         options.transpose_a ? "first" : "last", a.shape(), options.transpose_b ? "last" : "first", b.shape());
  }
  Shape shape = left.others;
  for (const std::int64_t extent : right.others) shape.push_back(extent);
  return reshape_exactly(matrix_product(left.matrix, right.matrix, options), shape);
}

NDArray batch_dot_forward(const NDArray& a, const NDArray& b, const DotOptions& options) {
  if (a.ndim() < 3 || a.ndim() != b.ndim() ||
      !std::equal(a.shape().begin(), a.shape().end() - 2, b.shape().begin())) {
    fail(ErrorKind::value, "expected matrices with the same batch axes before them, got shapes {} and {}",
         a.shape(), b.shape());
  }
  if (*(a.shape().end() - (options.transpose_a ? 2 : 1)) != *(b.shape().end() - (options.transpose_b ? 1 : 2))) {
    fail(ErrorKind::value, "the matrices of {}{} and {}{} cannot be multiplied", a.shape(),
         options.transpose_a ? ", transposed," : "", b.shape(), options.transpose_b ? ", transposed," : "");
  }
  return matrix_product(a, b, options);
}

constexpr OptionsDef kDotOptions =
    describe_options<DotOptions>(field<&DotOptions::transpose_a>("transpose_a", "Transposes lhs first."),
                                 field<&DotOptions::transpose_b>("transpose_b", "Transposes rhs first."));

constexpr OpDef kDot = composite<dot_forward>({
    .name = "dot",
    .doc = "Contracts the last axis of lhs with the first of rhs.",
    .inputs = {{.name = "lhs"}, {.name = "rhs"}},
    .options = kDotOptions,
});

constexpr OpDef kBatchDot = composite<batch_dot_forward>({
    .name = "batch_dot",
    .doc = "The matrix product for each entry of a batch.",
    .inputs = {{.name = "lhs"}, {.name = "rhs"}},
    .options = kDotOptions,
});

}  // namespace

OpList matmul_ops() { return {&kMatmul, &kDot, &kBatchDot}; }

}  // namespace detail

NDArray matmul(const NDArray& a, const NDArray& b, const NDArray& out) {
  return call_op(detail::kMatmul, {a, b}, {}, out);
}

NDArray dot(const NDArray& a, const NDArray& b, const DotOptions& options) {
  return call_op(detail::kDot, {a, b}, options);
}

NDArray batch_dot(const NDArray& a, const NDArray& b, const DotOptions& options) {
  return call_op(detail::kBatchDot, {a, b}, options);
}

}  // namespace ndrt
