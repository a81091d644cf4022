// Sums and products that leave out NaN. Only the common ones have a kernel, and the rest replace NaN first.

#include "ops/reduce/nan_totals.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>

#include "ops/elementwise/logic.h"
#include "ops/reduce/reduction_op.h"

namespace ndrt {
namespace detail {
namespace {

NDArray with_nan_as(const NDArray& x, double value) {
  return is_floating(x.dtype()) ? select_where(isnan(x), value, x) : x;
}

void infer_nansum(Inference& call) {
  const ArrayView& input = call.input(0);
  const auto& options = call.options<AxesOptions>();
  const DType computed = call.context().is_gpu() ? input.dtype() : DType::float32;
  call.convert(0, computed);
  call.output(reduced_shape(input.shape(), options, options.keepdims), input.dtype(), computed);
  call.workspace(reduction_workspace(input.size(), sizeof(NanSum<float>::State)));
}

void nansum_gradient(Backward& call) {
  const NDArray grad = spread(call.output_grad(), call.input_shape(0), call.options<AxesOptions>());
  call.set_grad(0, select_where(isnan(call.input(0)), 0, grad));
}

constexpr OpDef kNarrowNansum = {
    .name = "narrow_nansum",
    .inputs = {{.name = "data", .saved = true}},
    .options = describe_axes<AxesOptions>(),
    .infer = infer_nansum,
    .cpu = run_nansum<OnCpu, float>,
    .gpu = NDRT_IF_CUDA(nansum_on_gpu),
    .gradient = nansum_gradient,
    .error_name = "nansum",
};

NDArray sum_of_numbers(const NDArray& x, const AxesOptions& options) {
  if (widened(x.dtype()) == DType::float32) return call_op(kNarrowNansum, {x}, options);
  return sum(with_nan_as(x, 0), options.axis, {options.keepdims, options.exclude});
}

NDArray product_of_numbers(const NDArray& x, const AxesOptions& options) {
  return prod(with_nan_as(x, 1), options.axis, {options.keepdims, options.exclude});
}

constexpr OpDef kNansum = composite<sum_of_numbers>(
    {.name = "nansum", .doc = "As sum, with 0 in the place of NaN.", .options = kNarrowNansum.options});
constexpr OpDef kNanprod = composite<product_of_numbers>(
    {.name = "nanprod", .doc = "As prod, with 1 in the place of NaN.", .options = kNarrowNansum.options});

}  // namespace

OpList nan_total_ops() { return {&kNansum, &kNanprod}; }

}  // namespace detail

NDArray nansum(const NDArray& x, const Axes& axes, const ReduceOptions& options) {
  return call_op(detail::kNansum, {x}, detail::AxesOptions{axes, options.keepdims, options.exclude});
}

NDArray nanprod(const NDArray& x, const Axes& axes, const ReduceOptions& options) {
  return call_op(detail::kNanprod, {x}, detail::AxesOptions{axes, options.keepdims, options.exclude});
}

}  // namespace ndrt
