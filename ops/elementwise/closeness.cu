#include "ops/elementwise/closeness.h"
#include "ops/elementwise/formula_gpu.cuh"

namespace ndrt::detail {

NDRT_COMPILE_FOR_GPU(IsInf)
NDRT_COMPILE_FOR_GPU(IsClose)

}  // namespace ndrt::detail
