// Norms and sums of squares.

#include "ops/internal/spread.h"

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>

#include "ops/elementwise/logic.h"
#include "ops/internal/promotion.h"
#include "ops/reduce/reduction_op.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

DType real_dtype(const NDArray& x) { return is_floating(x.dtype()) ? x.dtype() : DType::float32; }

void euclidean_gradient(Backward& call) {
  const auto along = [&](const NDArray& x) {
    return spread(x, call.input_shape(0), call.options<SquaresOptions>());
  };
  const NDArray length = along(call.output());
  call.set_grad(0, weigh(along(call.output_grad()), select_where(length == 0, 0, call.input(0) / length)));
}

/// The gradient is that of the default SquaresRule. An op that passes another rule has a gradient of its own.
constexpr OpDef kSquares =
    reduction_op<Squares>({.name = "squares", .gradient = euclidean_gradient, .error_name = "norm"}, true);

void sum_of_squares_gradient(Backward& call) {
  const auto& options = call.options<SquaresOptions>();
  const NDArray slopes = call.output_grad() * (2 / options.rule.divisor);
  call.set_grad(0, weigh(call.input(0), spread(slopes, call.input_shape(0), options)));
}

constexpr OpDef kSumOfSquares =
    reduction_op<Squares>({.name = "sum_of_squares", .gradient = sum_of_squares_gradient}, true);

struct OrderOptions : AxesOptions {
  std::int64_t ord = 2;
};

NDArray norm_forward(const NDArray& x, const OrderOptions& options) {
  if (options.ord == 2) {
    // The gradient divides by the norm, which a half type may be too narrow to hold.
    const NDArray input = autograd::is_recording() ? widened(x) : x;
    return with_dtype(call_op(kSquares, {input}, SquaresOptions{options, {}}), real_dtype(x));
  }
  if (options.ord != 1) fail(ErrorKind::value, "expected ord 1 or 2, got {}", options.ord);
  return sum(abs(with_dtype(x, real_dtype(x))), options.axis, {options.keepdims, options.exclude});
}

constexpr auto kAxesFields = describe_axes<OrderOptions>().fields;

constexpr OpDef kNorm = composite<norm_forward>({
    .name = "norm",
    .doc = "The L1 or L2 norm over some axes.",
    // MXNet has `ord` first.
    .options = describe_options<OrderOptions>(field<&OrderOptions::ord>("ord", "1 or 2."), kAxesFields[0],
                                              kAxesFields[1], kAxesFields[2]),
});

}  // namespace

NDArray mean_square_per_index(const NDArray& x, std::int64_t axis, double factor) {
  const AxesOptions others{.axis = axis, .exclude = true};
  const auto count = static_cast<double>(reduced_count(x.shape(), others));
  return call_op(kSumOfSquares, {x}, SquaresOptions{others, {.divisor = count / factor, .root = false}});
}

OpList spread_ops() { return {&kNorm}; }

}  // namespace detail

NDArray norm(const NDArray& x, const Axes& axes, const NormOptions& options) {
  return call_op(detail::kNorm, {x}, detail::OrderOptions{{axes, options.keepdims}, options.ord});
}

}  // namespace ndrt
