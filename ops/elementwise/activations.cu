#include "ops/elementwise/activations.h"
#include "ops/elementwise/formula_gpu.cuh"

namespace ndrt::detail {

NDRT_ACTIVATION_CURVES(NDRT_COMPILE_CURVE_FOR_GPU)
NDRT_COMPILE_FOR_GPU(Rectified)

}  // namespace ndrt::detail
