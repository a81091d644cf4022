#include <ndrt/ops/reduce.h>

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"
#include "ops/reduce/reducers.h"
#include "ops/views/reshape.h"
#include "runtime/src/fail.h"
#include "runtime/src/layout.h"

namespace ndrt::inline v1 {
namespace detail {

AxisSet reduced_axes(const AxesOptions& options, int rank) {
  if (options.axis.empty()) return AxisSet().set();
  AxisSet axes;
  for (const std::int64_t given : options.axis) {
    const int axis = normalize_axis(given, rank);
    if (axes[axis]) fail(ErrorKind::value, "axis {} appears twice in {}", axis, options.axis);
    axes.set(axis);
  }
  return options.exclude ? ~axes : axes;
}

namespace {

Shape reduced_shape(const Shape& input, const AxesOptions& options, bool keepdims) {
  const AxisSet axes = reduced_axes(options, static_cast<int>(input.size()));
  Shape shape;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    if (!axes[axis] || keepdims) shape.push_back(axes[axis] ? 1 : input[axis]);
  }
  return shape;
}

template <template <class> class Reducer>
void infer_reduction(Inference& call) {
  const ArrayView& input = call.input(0);
  const auto& options = call.options<AxesOptions>();
  visit_domain<Domain::any>(input.dtype(), [&]<class T>(T) {
    call.output(reduced_shape(input.shape(), options, options.keepdims), dtype_of<typename Reducer<T>::Out>);
    call.workspace(reduction_workspace(input.size(), sizeof(typename Reducer<T>::State)));
  });
}

template <template <class> class Reducer>
constexpr OpDef reduction_op(OpDef op) {
  if (op.inputs.empty()) op.inputs = {{.name = "data"}};
  op.options = describe_options<AxesOptions>(
      field<&AxesOptions::axis>("axis", "The axes to reduce; all if empty."),
      field<&AxesOptions::keepdims>("keepdims", "Leaves them in place, with extent 1."),
      field<&AxesOptions::exclude>("exclude", "Reduces the other axes instead."));
  op.infer = infer_reduction<Reducer>;
  op.cpu = run_reducer<OnCpu, Reducer>;
  op.gpu = NDRT_IF_CUDA(run_reducer_on_gpu<Reducer>);
  return op;
}

/// A view of something shaped like the output, repeated along the reduced axes.
NDArray spread(const Backward& call, const NDArray& reduced) {
  const Shape& shape = call.input_shape(0);
  return broadcast_exactly(reshape_exactly(reduced, reduced_shape(shape, call.options<AxesOptions>(), true)),
                           shape);
}

constexpr OpDef kSum = reduction_op<Sum>({
    .name = "sum",
    .aliases = {"sum_axis"},
    .doc = "The sum over some axes.",
    .gradient = [](Backward& call) { call.set_grad(0, spread(call, call.output_grad())); },
});

NDArray reduce(const OpDef& op, const NDArray& x, const Axes& axes, const ReduceOptions& options) {
  return call_op(op, {x}, AxesOptions{axes, options.keepdims, options.exclude});
}

}  // namespace

OpList reduce_ops() { return {&kSum}; }

}  // namespace detail

NDArray sum(const NDArray& x, const Axes& axes, const ReduceOptions& options) {
  return detail::reduce(detail::kSum, x, axes, options);
}

}  // namespace ndrt::inline v1
