#pragma once

#include "ops/reduce/reducers.h"

namespace ndrt::detail {

/// For float32 and the half types.
template <class T>
struct NanSum : Sum<T> {
  NDRT_INLINE double lift(float x, std::int64_t) const { return math::select(x == x, x, 0.0F); }
};

template <class T>
inline constexpr bool kIsLight<NanSum<T>> = true;

template <class Device, class T>
void run_nansum(const KernelCall& call) {
  const ArrayView& input = call.input(0);
  const ReductionPlan plan(input, reduced_axes(call.options<AxesOptions>(), input.ndim()), call.output());
  Device::reduce(call, NanSum<T>{}, plan, call.workspace());
}

void nansum_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
