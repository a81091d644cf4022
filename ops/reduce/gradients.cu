#include "ops/engine/on_gpu.cuh"
#include "ops/reduce/gradients.h"

namespace ndrt::detail {

template <template <class> class Slope>
void run_slope_on_gpu(const KernelCall& call) {
  run_slope<OnGpu, Slope, true>(call);
}

template void run_slope_on_gpu<MaxSlope>(const KernelCall&);
template void run_slope_on_gpu<ProductSlope>(const KernelCall&);
template void run_slope_on_gpu<LogSumExpSlope>(const KernelCall&);

}  // namespace ndrt::detail
