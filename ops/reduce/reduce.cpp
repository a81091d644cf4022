#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>

#include <cfloat>

#include "ops/elementwise/logic.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/reduce/reduction_op.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {

AxisSet reduced_axes(const AxesOptions& options, int rank) {
  const AxisSet listed = axis_set(options.axis, rank);
  return options.exclude && !options.axis.empty() ? ~listed : listed;
}

Shape reduced_shape(const Shape& input, const AxesOptions& options, bool keepdims) {
  const AxisSet axes = reduced_axes(options, static_cast<int>(input.size()));
  Shape shape;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    if (!axes[axis] || keepdims) shape.push_back(axes[axis] ? 1 : input[axis]);
  }
  return shape;
}

void require_elements(const Shape& input, const AxesOptions& options) {
  if (checked_size(input) == 0 && checked_size(reduced_shape(input, options, false)) > 0) {
    fail(ErrorKind::value, "shape {} has no element to choose along the reduced axes", input);
  }
}

NDArray spread(const NDArray& reduced, const Shape& input, const AxesOptions& options) {
  return broadcast_exactly(reshape_exactly(reduced, reduced_shape(input, options, true)), input);
}

std::int64_t reduced_count(const Shape& input, const AxesOptions& options) {
  return checked_size(input) / std::max<std::int64_t>(checked_size(reduced_shape(input, options, false)), 1);
}

namespace {

NDArray spread(const Backward& call, const NDArray& reduced) {
  return detail::spread(reduced, call.input_shape(0), call.options<AxesOptions>());
}

/// The sum of something shaped like the input, in the shape of the output.
NDArray sum_as_reduced(const Backward& call, const NDArray& x) {
  const auto& options = call.options<AxesOptions>();
  return sum(x, options.axis, {options.keepdims, options.exclude});
}

constexpr OpDef kSum = reduction_op<Sum>({
    .name = "sum",
    .aliases = {"sum_axis"},
    .doc = "The sum over some axes. Integers and bool give int64.",
    .gradient = [](Backward& call) { call.set_grad(0, spread(call, call.output_grad())); },
});

void mean_gradient(Backward& call) {
  const std::int64_t count = reduced_count(call.input_shape(0), call.options<AxesOptions>());
  call.set_grad(0, spread(call, call.output_grad() / count));
}

constexpr OpDef kMean = reduction_op<Mean>(
    {.name = "mean", .doc = "The mean over some axes. Integers and bool give float32.", .gradient = mean_gradient});

/// The product of the other elements, found without dividing by a zero, and in float64, since the whole product may
/// be out of range where they are not.
void product_gradient(Backward& call) {
  const auto& options = call.options<AxesOptions>();
  const ReduceOptions in_place{true, options.exclude};
  const NDArray is_zero = call.input(0) == 0;
  const NDArray nonzero = select_where(is_zero, 1, with_dtype(call.input(0), DType::float64));
  const NDArray whole = prod(nonzero, options.axis, in_place);
  NDArray others = whole / nonzero;
  if (call.input_dtype(0) == DType::float64) {
    // There is no wider type, so logarithms serve, at the cost of two digits.
    const NDArray logs = log(abs(nonzero));
    const NDArray signs = sign(nonzero);
    others =
        select_where(isfinite(whole) && abs(whole) >= DBL_MIN, others,
                     exp(sum(logs, options.axis, in_place) - logs) * signs * prod(signs, options.axis, in_place));
  }
  call.set_grad(0, select_where(sum(is_zero, options.axis, in_place) == is_zero,
                                spread(call, call.output_grad()) * others, 0));
}

constexpr OpDef kProduct =
    reduction_op<Product>({.name = "prod",
                           .doc = "The product over some axes. Integers and bool give int64.",
                           .gradient = product_gradient},
                          true);

/// The elements that tie for the extreme share its gradient.
void extreme_gradient(Backward& call) {
  const NDArray is_chosen = call.input(0) == spread(call, call.output());
  call.set_grad(0, select_where(is_chosen, spread(call, call.output_grad() / sum_as_reduced(call, is_chosen)), 0));
}

constexpr OpDef kMax = reduction_op<Max>(
    {.name = "max", .aliases = {"max_axis"}, .doc = "The highest over some axes.", .gradient = extreme_gradient},
    true);
constexpr OpDef kMin = reduction_op<Min>(
    {.name = "min", .aliases = {"min_axis"}, .doc = "The lowest over some axes.", .gradient = extreme_gradient},
    true);
constexpr OpDef kArgMax =
    reduction_op<ArgMax>({.name = "argmax", .doc = "The position of the first highest element."});
constexpr OpDef kArgMin =
    reduction_op<ArgMin>({.name = "argmin", .doc = "The position of the first lowest element."});
constexpr OpDef kAny = reduction_op<Any>({.name = "any", .doc = "Whether any element is nonzero."});
constexpr OpDef kAll = reduction_op<All>({.name = "all", .doc = "Whether every element is nonzero."});

/// The weights are scaled to sum to 1 again, which cancels the rounding of the output. An element at -inf has
/// no weight, even if all are at -inf, and the elements at +inf share the whole weight.
void logsumexp_gradient(Backward& call) {
  const NDArray x = widened(call.input(0));
  const NDArray shift = select_where(call.output() == -INFINITY, 0, widened(call.output()));
  const NDArray weights = select_where(x == INFINITY, 1, exp(x - spread(call, shift)));
  call.set_grad(0, weigh(weights, spread(call, weigh(call.output_grad(), 1 / sum_as_reduced(call, weights)))));
}

constexpr OpDef kLogSumExp = reduction_op<LogSumExp>(
    {.name = "logsumexp", .doc = "log(sum(exp(data))), without overflow.", .gradient = logsumexp_gradient}, true);

}  // namespace

OpList reduce_ops() {
  return {&kSum, &kMean, &kProduct, &kMax, &kMin, &kArgMax, &kArgMin, &kAny, &kAll, &kLogSumExp};
}

}  // namespace detail

#define NDRT_REDUCTION(function, op)                                                               \
  NDArray function(const NDArray& x, const Axes& axes, const ReduceOptions& options) {             \
    return call_op(detail::op, {x}, detail::AxesOptions{axes, options.keepdims, options.exclude}); \
  }

NDRT_REDUCTION(sum, kSum)
NDRT_REDUCTION(mean, kMean)
NDRT_REDUCTION(prod, kProduct)
NDRT_REDUCTION(max, kMax)
NDRT_REDUCTION(min, kMin)
NDRT_REDUCTION(argmax, kArgMax)
NDRT_REDUCTION(argmin, kArgMin)
NDRT_REDUCTION(any, kAny)
NDRT_REDUCTION(all, kAll)
NDRT_REDUCTION(logsumexp, kLogSumExp)

}  // namespace ndrt
