#include "ops/elementwise/formula_gpu.cuh"
#include "ops/elementwise/power.h"

namespace ndrt::detail {

NDRT_POWER_FORMULAS(NDRT_COMPILE_FOR_GPU)

}  // namespace ndrt::detail
