#include "ops/indexing/scatter.h"

#include "ops/core/families.h"
#include "ops/indexing/gather.h"
#include "ops/internal/reshape.h"

namespace ndrt {
namespace detail {
namespace {

struct ScatterOptions {
  Shape shape;
  int axis;
  IndexMode mode;
};

void infer_scatter(Inference& call) {
  const auto& options = call.options<ScatterOptions>();
  const std::int64_t extent = options.shape[options.axis];
  check_indices(call, 1, extent, options.mode);
  DType dtype = call.input(0).dtype();
  if (call.has_input(2)) dtype = promote(dtype, call.input(2).dtype());
  if (dtype == DType::bool_) dtype = DType::float32;
  call.convert(0, dtype);
  if (call.has_input(2)) call.convert(2, dtype);
  call.output(options.shape, dtype);
  const AroundAxis result(options.shape, options.axis);
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return call.workspace(scatter_workspace_on_gpu(result, call.input(1).size(), dtype));
#endif
  call.workspace(scatter_workspace_on_cpu(result, call.input(1).size()));
}

void scatter_kernel(const KernelCall& call) {
  const auto& options = call.options<ScatterOptions>();
  const Scatter scatter{{options.shape, options.axis},
                        call.input(1).size(),
                        AxisIndices(call, call.input(1), options.shape[options.axis], options.mode),
                        address(call.input(0)),
                        call.has_input(2) ? address(call.input(2)) : nullptr,
                        address(call.output())};
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return scatter_on_gpu(call, scatter);
#endif
  scatter_on_cpu(call, scatter);
}

void scatter_gradient(Backward& call) {
  const auto& options = call.options<ScatterOptions>();
  if (call.needs_grad(0)) call.set_grad(0, take(call.output_grad(), call.input(1), {options.axis, options.mode}));
  call.set_grad(2, call.output_grad());
}

constexpr OpDef kScatter = {
    .name = "scatter",
    .inputs = {{.name = "values", .dense = true},
               {.name = "indices", .index = true, .dense = true, .saved = true},
               {.name = "data", .optional = true, .dense = true}},
    .options = describe_options<ScatterOptions>(),
    .infer = infer_scatter,
    .cpu = scatter_kernel,
    .gpu = scatter_kernel,
    .gradient = scatter_gradient,
    .dense_outputs = true,
    .on_bad_value = OnBadValue::leaves_no_mark,
    .error_name = "scatter_add",
};

NDArray scatter_add_forward(const NDArray& x, const NDArray& indices, const NDArray& given,
                            const TakeOptions& options) {
  const int axis = normalize_axis(options.axis, x.ndim());
  const NDArray values = broadcast_exactly(given, replace_axis(x.shape(), axis, indices.shape()));
  return call_op(kScatter, {values, indices, x}, ScatterOptions{x.shape(), axis, options.mode});
}

constexpr OpDef kScatterAdd = composite<scatter_add_forward>({
    .name = "scatter_add",
    .doc = "`data` with the slices of `values` added at `indices`, in a fixed order.",
    .inputs = {{.name = "data"}, {.name = "indices", .index = true}, {.name = "values"}},
    .options = kTakeOptions,
});

}  // namespace

OpList scatter_ops() { return {&kScatterAdd}; }

NDArray scatter_onto_zeros(const Shape& shape, const NDArray& indices, const NDArray& values, int axis,
                           IndexMode mode) {
  return call_op(kScatter, {values, indices}, ScatterOptions{shape, axis, mode});
}

}  // namespace detail

NDArray scatter_add(const NDArray& x, const NDArray& indices, const NDArray& values, const TakeOptions& options) {
  return call_op(detail::kScatterAdd, {x, indices, values}, options);
}

}  // namespace ndrt
