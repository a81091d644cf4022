#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/formula_gpu.cuh"

namespace ndrt::detail {

NDRT_ARITHMETIC_FORMULAS(NDRT_COMPILE_FOR_GPU)

}  // namespace ndrt::detail
