#include "ops/elementwise/curves.h"
#include "ops/elementwise/formula_gpu.cuh"

namespace ndrt::detail {

NDRT_ANALYTIC_CURVES(NDRT_COMPILE_CURVE_FOR_GPU)

}  // namespace ndrt::detail
