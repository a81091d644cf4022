#include "ops/elementwise/formula_gpu.cuh"
#include "ops/elementwise/logic.h"

namespace ndrt::detail {

NDRT_LOGIC_FORMULAS(NDRT_COMPILE_FOR_GPU)

}  // namespace ndrt::detail
