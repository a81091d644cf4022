#pragma once

#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/elementwise/formula.h"
#include "ops/elementwise/precision_gpu.cuh"

namespace ndrt::detail {

/// It is not inlined, since it is long and seldom runs.
template <class F, class... T>
__device__ __noinline__ float work_out_exactly(F formula, T... values) {
  return formula(Exact{}, values...);
}

template <class F>
struct RoughOrExact {
  F formula;

  __device__ float operator()(auto... values) const {
    const float rough = formula(Rough{}, values...);
    return rough == rough ? rough : work_out_exactly(formula, values...);
  }
};

struct FormulasOnGpu {
  template <class Out, class... In, class F, class... Views>
  static void map(const KernelCall& call, const F& formula, const Views&... in) {
    const auto run = [&](const auto& functor) {
      map_on_gpu<Out, In...>(call.stream(), functor, call.output(), in...);
    };
    if constexpr (!kIsHalf<Out>) {
      run(WithFunctions<F, std::conditional_t<std::is_same_v<Out, float>, GpuExact, Exact>>{formula});
    } else if constexpr (F::kHasQuickForm) {
      run(RoughOrExact<F>{formula});
    } else {
      run(WithFunctions<F, Rough>{formula});
    }
  }
};

template <class F>
void run_formula_on_gpu(const KernelCall& call) {
  run_formula<FormulasOnGpu, F>(call);
}

#define NDRT_COMPILE_FOR_GPU(F) template void run_formula_on_gpu<F>(const KernelCall&);
#define NDRT_COMPILE_CURVE_FOR_GPU(F) NDRT_COMPILE_FOR_GPU(F) NDRT_COMPILE_FOR_GPU(Chained<F>)

}  // namespace ndrt::detail
