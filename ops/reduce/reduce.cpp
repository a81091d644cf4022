#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>

#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/reduce/gradients.h"
#include "ops/reduce/reduction_op.h"
#include "ops/reduce/run_total.h"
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

std::int64_t total_workspace(std::int64_t input_size) {
  return reduction_workspace(input_size, std::max(sizeof(Sum<double>::State), sizeof(Mean<double>::State)));
}

void total_on_cpu(const KernelCall& call, Total total, const ReductionPlan& plan) {
  run_total<PlainFirst>(call, total, plan);
}

namespace {

NDArray spread(const Backward& call, const NDArray& reduced) {
  return detail::spread(reduced, call.input_shape(0), call.options<AxesOptions>());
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

constexpr OpDef kProduct =
    reduction_op<Product>({.name = "prod",
                           .doc = "The product over some axes. Integers and bool give int64.",
                           .gradient = product_gradient},
                          true);

constexpr OpDef kMax = reduction_op<Max>(
    {.name = "max", .aliases = {"max_axis"}, .doc = "The highest over some axes.", .gradient = max_gradient}, true);
constexpr OpDef kMin = reduction_op<Min>(
    {.name = "min", .aliases = {"min_axis"}, .doc = "The lowest over some axes.", .gradient = min_gradient}, true);
constexpr OpDef kArgMax =
    reduction_op<ArgMax>({.name = "argmax", .doc = "The position of the first highest element."});
constexpr OpDef kArgMin =
    reduction_op<ArgMin>({.name = "argmin", .doc = "The position of the first lowest element."});

void infer_truth(Inference& call) {
  const ArrayView& input = call.input(0);
  const auto& options = call.options<AxesOptions>();
  call.output(reduced_shape(input.shape(), options, options.keepdims), DType::bool_);
  call.workspace(reduction_workspace(input.size(), itemsize(input.dtype())));
}

template <bool All>
constexpr OpDef truth_op(OpDef op) {
  op.inputs = {{.name = "data"}};
  op.options = describe_axes<AxesOptions>();
  op.infer = infer_truth;
  op.cpu = run_truth<OnCpu, All>;
  op.gpu = NDRT_IF_CUDA(run_truth_on_gpu<All>);
  return op;
}

constexpr OpDef kAny = truth_op<false>({.name = "any", .doc = "Whether any element is nonzero."});
constexpr OpDef kAll = truth_op<true>({.name = "all", .doc = "Whether every element is nonzero."});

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
