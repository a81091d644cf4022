// Measures of size and spread.

#include "ops/internal/spread.h"

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>

#include "ops/elementwise/logic.h"
#include "ops/internal/promotion.h"
#include "ops/reduce/deviations.h"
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

void infer_unrounded_mean(Inference& call) {
  call.output(reduced_shape(call.input(0).shape(), call.options<AxesOptions>(), true), DType::float64);
  call.workspace(reduction_workspace(call.input(0).size(), sizeof(double)));
}

constexpr OpDef kUnroundedMean = {
    .name = "unrounded_mean",
    .inputs = {{.name = "data"}},
    .options = describe_options<AxesOptions>(),
    .infer = infer_unrounded_mean,
    .cpu = run_unrounded_mean<OnCpu>,
    .gpu = NDRT_IF_CUDA(run_unrounded_mean_on_gpu),
    .constant = true,
    .error_name = "mean",
};

constexpr OpDef kHalfDeviation = {
    .name = "half_deviation",
    .inputs = {{.name = "data"}, {.name = "centre"}},
    .infer = [](Inference& call) { call.output(call.input(0).shape(), call.input(0).dtype()); },
    .cpu = run_half_deviation<OnCpu>,
    .gpu = NDRT_IF_CUDA(run_half_deviation_on_gpu),
    .constant = true,
    .error_name = "subtract",
};

/// Half of each element's distance from the mean, since all of it may not fit. `x` is float32 or float64.
NDArray half_deviations(const NDArray& x, const AxesOptions& options) {
  if (x.dtype() == DType::float32) return call_op(kHalfDeviation, {x, call_op(kUnroundedMean, {x}, options)});
  const auto centre = [&](const NDArray& values) { return mean(values, options.axis, {true, options.exclude}); };
  NDArray deviations = call_op(kHalfDeviation, {x, centre(x)});
  // This takes away the rounding error of the first mean, which may be larger than the spread.
  deviations -= centre(deviations);
  return deviations;
}

struct VarianceOptions : AxesOptions {
  double ddof = 0;

  double divisor(const Shape& input) const {
    return std::max(static_cast<double>(reduced_count(input, *this)) - ddof, 0.0);
  }
};

/// Integers too large for a float can still be close together, so they are counted from the lowest.
NDArray with_same_variance(const NDArray& x, const AxesOptions& options) {
  if (is_floating(x.dtype())) return widened(x);
  if (x.dtype() != DType::int64 || x.size() == 0) return x.astype(DType::float64);
  return (x - min(x, options.axis, {true, options.exclude})).astype(DType::uint64).astype(DType::float64);
}

NDArray variance(const NDArray& x, const VarianceOptions& options) {
  const SquaresOptions squares{options, {.divisor = options.divisor(x.shape()) / 4, .root = false}};
  return with_dtype(call_op(kSquares, {half_deviations(with_same_variance(x, options), options)}, squares),
                    real_dtype(x));
}

void variance_gradient(Backward& call) {
  const auto& options = call.options<VarianceOptions>();
  const NDArray& x = call.input(0);
  const NDArray slopes = half_deviations(widened(x), options) * (4 / options.divisor(x.shape()));
  call.set_grad(0, slopes * spread(call.output_grad(), x.shape(), options));
}

constexpr OpDef kVariance = composite<variance>({
    .name = "var",
    .doc = "The variance over some axes.",
    .inputs = {{.name = "data", .saved = true}},
    .options = describe_axes<VarianceOptions>(
        field<&VarianceOptions::ddof>("ddof", "Taken from the count to make the divisor.")),
    .gradient = variance_gradient,
});

struct NormalizeOptions : AxesOptions {
  double eps = 0;
  bool centred = false;
};

/// The second output is what the data was divided by.
std::vector<NDArray> normalize_forward(const NDArray& data, const NormalizeOptions& options) {
  const NDArray x = options.centred ? half_deviations(data, options) : data;
  const SquaresRule rule{.divisor = static_cast<double>(reduced_count(x.shape(), options)),
                         .eps = options.centred ? options.eps / 4 : options.eps};
  const NDArray size = call_op(kSquares, {x}, SquaresOptions{options, rule});
  return {divide(x, size, options.centred ? x : NDArray()), size};
}

void normalize_gradient(Backward& call) {
  const auto& options = call.options<NormalizeOptions>();
  const auto average = [&](const NDArray& x) { return mean(x, options.axis, {.keepdims = true}); };
  const NDArray& given = call.output_grad();
  const NDArray grad = given - call.output() * average(given * call.output());
  if (options.centred) grad -= average(given);
  call.set_grad(0, grad /= options.centred ? call.output(1) * 2 : call.output(1));
}

constexpr OpDef kNormalize = composite<normalize_forward>({
    .name = "normalize",
    .options = describe_options<NormalizeOptions>(),
    .gradient = normalize_gradient,
    .saves_outputs = true,
});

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

NDArray normalize(const NDArray& x, const Axes& axes, double eps, bool centred) {
  return call_op_all(kNormalize, {x}, NormalizeOptions{{axes, true}, eps, centred})[0];
}

NDArray mean_square_per_index(const NDArray& x, std::int64_t axis, double factor) {
  const AxesOptions others{.axis = axis, .exclude = true};
  const auto count = static_cast<double>(reduced_count(x.shape(), others));
  return call_op(kSumOfSquares, {x}, SquaresOptions{others, {.divisor = count / factor, .root = false}});
}

OpList spread_ops() { return {&kVariance, &kNorm}; }

}  // namespace detail

NDArray var(const NDArray& x, const Axes& axes, const VarOptions& options) {
  return call_op(detail::kVariance, {x}, detail::VarianceOptions{{axes, options.keepdims}, options.ddof});
}

NDArray norm(const NDArray& x, const Axes& axes, const NormOptions& options) {
  return call_op(detail::kNorm, {x}, detail::OrderOptions{{axes, options.keepdims}, options.ord});
}

}  // namespace ndrt
