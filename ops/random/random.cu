#include "ops/engine/on_gpu.cuh"
#include "ops/random/distributions.h"

namespace ndrt::detail {

template <template <class> class Distribution>
void run_distribution_on_gpu(const KernelCall& call) {
  run_distribution<Distribution>(
      call, [&](const auto& fill, std::int64_t blocks) { OnGpu::for_each(call, blocks, fill); });
}

#define NDRT_COMPILE_FOR_GPU(Distribution) template void run_distribution_on_gpu<Distribution>(const KernelCall&);
NDRT_DISTRIBUTIONS(NDRT_COMPILE_FOR_GPU)

}  // namespace ndrt::detail
