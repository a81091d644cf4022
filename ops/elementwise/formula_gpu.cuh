#pragma once

#include "ops/elementwise/formula.h"
#include "ops/engine/on_gpu.cuh"

namespace ndrt::detail {

template <class F>
void run_formula_on_gpu(const KernelCall& call) {
  run_formula<OnGpu, F>(call);
}

#define NDRT_COMPILE_FOR_GPU(F) template void run_formula_on_gpu<F>(const KernelCall&);
#define NDRT_COMPILE_CURVE_FOR_GPU(F) NDRT_COMPILE_FOR_GPU(F) NDRT_COMPILE_FOR_GPU(Chained<F>)

}  // namespace ndrt::detail
