#include "ops/elementwise/formula_gpu.cuh"
#include "ops/elementwise/piecewise.h"

namespace ndrt::detail {

NDRT_PIECEWISE_CURVES(NDRT_COMPILE_CURVE_FOR_GPU)
NDRT_PIECEWISE_FORMULAS(NDRT_COMPILE_FOR_GPU)

}  // namespace ndrt::detail
