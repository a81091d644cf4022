// Measures of size and spread.

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>

#include "ops/copy/conversions.h"
#include "ops/elementwise/logic.h"
#include "ops/reduce/reduction_op.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1 {
namespace detail {
namespace {

DType real_dtype(const NDArray& x) { return is_floating(x.dtype()) ? x.dtype() : DType::float32; }

struct VarianceOptions : AxesOptions {
  double ddof = 0;
};

std::vector<NDArray> variance(const Forward& call) {
  const auto& options = call.options<VarianceOptions>();
  const DType dtype = real_dtype(call.input(0));
  // Integers too large for float32 can still be close together.
  const NDArray x = with_dtype(call.input(0), is_floating(call.input(0).dtype()) ? widened(dtype) : DType::float64);
  const NDArray centre = mean(x, options.axis, {true, options.exclude});
  const std::int64_t count = x.size() / std::max<std::int64_t>(centre.size(), 1);
  const NDArray total = sum(square(x - centre), options.axis, {options.keepdims, options.exclude});
  return {with_dtype(total / std::max(static_cast<double>(count) - options.ddof, 0.0), dtype)};
}

constexpr OpDef kVariance = {
    .name = "var",
    .doc = "The variance over some axes.",
    .inputs = {{.name = "data"}},
    .options = describe_axes<VarianceOptions>(
        field<&VarianceOptions::ddof>("ddof", "Taken from the count to make the divisor.")),
    .forward = variance,
};

void euclidean_gradient(Backward& call) {
  const NDArray length = spread(call, call.output());
  call.set_grad(0, spread(call, call.output_grad()) * select_where(length == 0, 0, call.input(0) / length));
}

constexpr OpDef kEuclidean = reduction_op<Euclidean>({.name = "norm", .gradient = euclidean_gradient}, true);

struct OrderOptions : AxesOptions {
  std::int64_t ord = 2;
};

std::vector<NDArray> norm_forward(const Forward& call) {
  const auto& options = call.options<OrderOptions>();
  const NDArray& x = call.input(0);
  if (options.ord == 2) {
    // The gradient divides by the norm, which a half type may be too narrow to hold.
    const NDArray input = autograd::is_recording() ? widened(x) : x;
    return {with_dtype(call_op(kEuclidean, {input}, static_cast<const AxesOptions&>(options)), real_dtype(x))};
  }
  if (options.ord != 1) fail(ErrorKind::value, "expected ord 1 or 2, got {}", options.ord);
  return {sum(abs(with_dtype(x, real_dtype(x))), options.axis, {options.keepdims, options.exclude})};
}

constexpr OpDef kNorm = {
    .name = "norm",
    .doc = "The L1 or L2 norm over some axes.",
    .inputs = {{.name = "data"}},
    .options =
        [] {
          // MXNet has `ord` first.
          OptionsDef options = describe_axes<OrderOptions>();
          options.fields.insert(options.fields.begin(), field<&OrderOptions::ord>("ord", "1 or 2."));
          return options;
        }(),
    .forward = norm_forward,
};

}  // namespace

OpList spread_ops() { return {&kVariance, &kNorm}; }

}  // namespace detail

NDArray var(const NDArray& x, const Axes& axes, const VarOptions& options) {
  return call_op(detail::kVariance, {x}, detail::VarianceOptions{{axes, options.keepdims}, options.ddof});
}

NDArray norm(const NDArray& x, const Axes& axes, const NormOptions& options) {
  return call_op(detail::kNorm, {x}, detail::OrderOptions{{axes, options.keepdims}, options.ord});
}

}  // namespace ndrt::inline v1
