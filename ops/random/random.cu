#include "ops/engine/on_gpu.cuh"
#include "ops/random/distributions.h"

namespace ndrt::detail {

template <template <class> class Distribution>
void run_distribution_on_gpu(const KernelCall& call) {
  run_distribution<OnGpu, Distribution>(call);
}

#define NDRT_COMPILE_FOR_GPU(Distribution) template void run_distribution_on_gpu<Distribution>(const KernelCall&);
NDRT_DISTRIBUTIONS(NDRT_COMPILE_FOR_GPU)

}  // namespace ndrt::detail
