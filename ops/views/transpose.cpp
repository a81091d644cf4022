// Views that reorder axes.

#include <ndrt/ops/views.h>

#include <algorithm>
#include <numeric>

#include "ops/core/families.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

struct SwapOptions {
  std::int64_t dim1 = 0;
  std::int64_t dim2 = 0;
};

Axes all_axes(int rank) {
  Axes axes;
  axes.resize(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Axes permutation_of(const Axes& given, int rank) {
  Axes axes = all_axes(rank);
  std::ranges::reverse(axes);
  if (given.empty()) return axes;
  Axes normalized;
  for (const std::int64_t axis : given) normalized.push_back(normalize_axis(axis, rank));
  if (!std::ranges::is_permutation(normalized, axes)) {
    fail(ErrorKind::value, "expected each of the array's {} axes once, got {}", rank, given);
  }
  return normalized;
}

NDArray permute(const NDArray& x, const Axes& axes) {
  Shape shape;
  Shape strides;
  for (const std::int64_t axis : permutation_of(axes, x.ndim())) {
    shape.push_back(x.shape()[axis]);
    strides.push_back(x.strides()[axis]);
  }
  return make_view(x, shape, strides);
}

void permute_back(Backward& call) {
  const Axes axes = permutation_of(call.options<Axes>(), call.output_grad().ndim());
  Axes inverse = axes;
  for (int i = 0; i < std::ssize(axes); ++i) inverse[axes[i]] = i;
  call.set_grad(0, transpose(call.output_grad(), inverse));
}

constexpr OpDef kTranspose = composite<permute>({
    .name = "transpose",
    .doc = "A view with the axes in another order.",
    .options = one_option<Axes>("axes", "The input's axes in their new order; reversed if empty."),
    .gradient = permute_back,
});

NDArray swap_two(const NDArray& x, const SwapOptions& options) {
  const int rank = x.ndim();
  Axes axes = all_axes(rank);
  std::swap(axes[normalize_axis(options.dim1, rank)], axes[normalize_axis(options.dim2, rank)]);
  return transpose(x, axes);
}

constexpr OpDef kSwapAxes = composite<swap_two>({
    .name = "swapaxes",
    .aliases = {"SwapAxis"},
    .doc = "A view with two axes exchanged.",
    .options = describe_options<SwapOptions>(field<&SwapOptions::dim1>("dim1", "One axis."),
                                             field<&SwapOptions::dim2>("dim2", "The other.")),
});

}  // namespace

OpList transpose_ops() { return {&kTranspose, &kSwapAxes}; }

}  // namespace detail

NDArray transpose(const NDArray& x, const Axes& axes) { return call_op(detail::kTranspose, {x}, axes); }

NDArray swapaxes(const NDArray& x, std::int64_t dim1, std::int64_t dim2) {
  return call_op(detail::kSwapAxes, {x}, detail::SwapOptions{dim1, dim2});
}

}  // namespace ndrt
