#pragma once

// Lines that are dense in memory go through a row kernel, which reads them once. Any other layout takes two
// passes of the engines, which suit every stride: a reduction finds each line's normaliser, and a map applies it.

#include <ndrt/ops/softmax.h>

#include "ops/engine/softmax_row.h"
#include "ops/engine/workspace.h"
#include "ops/reduce/reducers.h"

namespace ndrt::detail {

inline int softmax_axis(const ViewCall& call) {
  return normalize_axis(call.options<SoftmaxOptions>().axis, call.input(0).ndim());
}

template <class Real>
SoftmaxRule<Real> softmax_rule(const KernelCall& call) {
  return {.sharpness = static_cast<Real>(1 / call.options<SoftmaxOptions>().temperature.value_or(1))};
}

/// Whether the row kernel serves. A few long lines would leave most threads idle there.
inline bool has_dense_lines(const ViewCall& call) {
  const ArrayView& input = call.input(0);
  const std::int64_t length = input.shape()[softmax_axis(call)];
  const bool few_and_long = length > (1 << 16) && input.size() / length < 256;
  return std::abs(input.strides()[softmax_axis(call)]) == 1 && softmax_axis(call) == input.ndim() - 1 &&
         !few_and_long;
}

/// For the row kernel: the plan over the first element of each row, of the output and then of the input.
inline Plan plan_rows(const KernelCall& call) {
  Shape shape = call.output().shape();
  shape[softmax_axis(call)] = 1;
  const ArrayView out(address(call.output()), call.output().dtype(), shape, call.output().strides());
  const ArrayView in(address(call.input(0)), call.input(0).dtype(), shape, call.input(0).strides());
  return Plan({&out, &in});
}

template <class T>
struct FindNormalisers : LogSumExp<T> {
  using Out = Compute<T>;

  std::ptrdiff_t to_scales;

  NDRT_INLINE void finish(Out* shift, const typename LogSumExp<T>::State& state, std::int64_t) const {
    shift[0] = state.highest;
    shift[to_scales] = state.highest - state.highest == 0 ? math::reciprocal(state.total) : math::kNaN<Out>;
  }
};

template <class Real, bool Log>
struct ApplyNormaliser {
  SoftmaxRule<Real> rule;

  NDRT_INLINE Real operator()(Real x, Real shift, Real scale) const {
    return Log ? (x - shift) * rule.sharpness + math::log(scale) : rule.weight(x, shift) * scale;
  }
};

template <class Real>
struct TwoPassBuffers {
  TwoPassBuffers(Workspace& workspace, const ArrayView& input, int axis)
      : lines(input.size() / larger<std::int64_t>(input.shape()[axis], 1)),
        shifts(workspace.take<Real>(lines)),
        scales(workspace.take<Real>(lines)),
        partial_bytes(reduction_workspace(input.size(), 2 * sizeof(Real))),
        partials(workspace.take<std::byte>(partial_bytes)) {}

  std::int64_t lines;
  Real* shifts;
  Real* scales;
  std::int64_t partial_bytes;
  std::byte* partials;
};

template <class Device, class T, bool Log>
void softmax_in_two_passes(const KernelCall& call) {
  using Real = Compute<T>;
  const ArrayView& input = call.input(0);
  const int axis = softmax_axis(call);
  Workspace workspace(call.workspace());
  const TwoPassBuffers<Real> buffers(workspace, input, axis);
  Shape shape = input.shape();
  shape[axis] = 1;
  const ArrayView shifts(buffers.shifts, dtype_of<Real>, shape);
  FindNormalisers<T> reducer{{}, buffers.scales - buffers.shifts};
  reducer.sharpness = softmax_rule<Real>(call).sharpness;
  Device::reduce(call, reducer, ReductionPlan(input, AxisSet().set(axis), shifts),
                 {buffers.partials, static_cast<std::size_t>(buffers.partial_bytes)});
  Device::template map<T, T, Real, Real>(call, ApplyNormaliser<Real, Log>{softmax_rule<Real>(call)}, call.output(),
                                         input, shifts, ArrayView(buffers.scales, dtype_of<Real>, shape));
}

template <bool Log>
void softmax_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
