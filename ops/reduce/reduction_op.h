#pragma once

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"
#include "ops/reduce/reducers.h"

namespace ndrt::inline v1::detail {

Shape reduced_shape(const Shape& input, const AxesOptions& options, bool keepdims);

/// Throws if some output would have no element to choose from.
void require_elements(const Shape& input, const AxesOptions& options);

/// A view of something shaped like a reduction's output, repeated along the reduced axes.
NDArray spread(const Backward& call, const NDArray& reduced);

template <template <class> class Chosen>
void infer_reduction(Inference& call) {
  constexpr Domain kDomain = Chosen<float>::kDomain;
  const ArrayView& input = call.input(0);
  const auto& options = call.options<AxesOptions>();
  if (Chosen<float>::kNeedsElements) require_elements(input.shape(), options);
  const DType dtype = common_dtype(call, kDomain);
  call.convert(0, dtype);
  visit_domain<kDomain>(dtype, [&]<class T>(T) {
    call.output(reduced_shape(input.shape(), options, options.keepdims), dtype_of<typename Chosen<T>::Out>);
    call.workspace(reduction_workspace(input.size(), sizeof(typename Chosen<T>::State)));
  });
}

template <class Options, class... Fields>
constexpr OptionsDef describe_axes(const Fields&... own_fields) {
  return describe_options<Options>(
      field<&AxesOptions::axis, Options>("axis", "The axes to reduce; all if empty."),
      field<&AxesOptions::keepdims, Options>("keepdims", "Leaves them in place, with extent 1."),
      field<&AxesOptions::exclude, Options>("exclude", "Reduces the other axes instead."), own_fields...);
}

/// Completes the record of a reduction from its reducer. With `saves`, its gradient gets the input and the output.
template <template <class> class Chosen>
constexpr OpDef reduction_op(OpDef op, bool saves = false) {
  op.inputs = {{.name = "data", .saved = saves}};
  op.options = describe_axes<AxesOptions>();
  op.infer = infer_reduction<Chosen>;
  op.cpu = run_reducer<OnCpu, Chosen>;
  op.gpu = NDRT_IF_CUDA(run_reducer_on_gpu<Chosen>);
  op.saves_outputs = saves;
  return op;
}

}  // namespace ndrt::inline v1::detail
