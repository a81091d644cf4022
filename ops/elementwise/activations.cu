#include "ops/elementwise/activations.h"
#include "ops/elementwise/formula_gpu.cuh"

namespace ndrt::inline v1::detail {

NDRT_ACTIVATION_CURVES(NDRT_COMPILE_CURVE_FOR_GPU)

}  // namespace ndrt::inline v1::detail
