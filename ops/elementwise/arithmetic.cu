#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/formula_gpu.cuh"

namespace ndrt::inline v1::detail {

NDRT_ARITHMETIC_FORMULAS(NDRT_COMPILE_FOR_GPU)

}  // namespace ndrt::inline v1::detail
