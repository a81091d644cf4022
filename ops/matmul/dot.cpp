// MXNet's two products, made of views and matmul.

#include <ndrt/ops/matmul.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

/// An operand of `dot`, with its other axes joined into one.
struct Contraction {
  Contraction(const NDArray& x, bool on_first_axis)
      : others(x.shape().begin() + (on_first_axis ? 1 : 0), x.shape().end() - (on_first_axis ? 0 : 1)),
        extent(on_first_axis ? x.shape()[0] : x.shape().back()),
        rows(on_first_axis ? transpose(reshape_exactly(x, {extent, checked_size(others)}))
                           : reshape_exactly(x, {checked_size(others), extent})) {}

  Shape others;
  std::int64_t extent;
  NDArray rows;  ///< (others, extent)
};

std::vector<NDArray> dot_forward(const Forward& call) {
  const auto& options = call.options<DotOptions>();
  const NDArray& a = call.input(0);
  const NDArray& b = call.input(1);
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
  return {reshape_exactly(matmul(left.rows, transpose(right.rows)), shape)};
}

std::vector<NDArray> batch_dot_forward(const Forward& call) {
  const auto& options = call.options<DotOptions>();
  const NDArray& a = call.input(0);
  const NDArray& b = call.input(1);
  if (a.ndim() < 3 || a.ndim() != b.ndim() ||
      !std::equal(a.shape().begin(), a.shape().end() - 2, b.shape().begin())) {
    fail(ErrorKind::value, "expected matrices with the same batch axes before them, got shapes {} and {}",
         a.shape(), b.shape());
  }
  if (*(a.shape().end() - (options.transpose_a ? 2 : 1)) != *(b.shape().end() - (options.transpose_b ? 1 : 2))) {
    fail(ErrorKind::value, "the matrices of {}{} and {}{} cannot be multiplied", a.shape(),
         options.transpose_a ? ", transposed," : "", b.shape(), options.transpose_b ? ", transposed," : "");
  }
  return {matmul(options.transpose_a ? swapaxes(a, -1, -2) : a, options.transpose_b ? swapaxes(b, -1, -2) : b)};
}

constexpr OptionsDef kDotOptions =
    describe_options<DotOptions>(field<&DotOptions::transpose_a>("transpose_a", "Transposes lhs first."),
                                 field<&DotOptions::transpose_b>("transpose_b", "Transposes rhs first."));

constexpr OpDef kDot = {
    .name = "dot",
    .doc = "Contracts the last axis of lhs with the first of rhs.",
    .inputs = {{.name = "lhs"}, {.name = "rhs"}},
    .options = kDotOptions,
    .forward = dot_forward,
};

constexpr OpDef kBatchDot = {
    .name = "batch_dot",
    .doc = "The matrix product for each entry of a batch.",
    .inputs = {{.name = "lhs"}, {.name = "rhs"}},
    .options = kDotOptions,
    .forward = batch_dot_forward,
};

}  // namespace

OpList dot_ops() { return {&kDot, &kBatchDot}; }

}  // namespace detail

NDArray dot(const NDArray& a, const NDArray& b, const DotOptions& options) {
  return call_op(detail::kDot, {a, b}, options);
}

NDArray batch_dot(const NDArray& a, const NDArray& b, const DotOptions& options) {
  return call_op(detail::kBatchDot, {a, b}, options);
}

}  // namespace ndrt
