#include <ndrt/runtime/detail/early_launch.cuh>

#include "ops/random/distributions.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;

/// Fills from `count` blocks, whose numbers share their upper half. Philox's first products are then the same in
/// every thread, and are worked out once.
template <class Fill>
__global__ void __launch_bounds__(kThreads)
    fill_kernel(const __grid_constant__ Fill fill, std::uint32_t upper, std::uint32_t first, std::uint32_t count) {
  wait_for_earlier_kernels();
  for (std::uint32_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += gridDim.x * kThreads)
    fill(std::int64_t{upper} << 32 | (first + i));
}

}  // namespace

template <template <class> class Distribution>
void run_distribution_on_gpu(const KernelCall& call) {
  run_distribution<Distribution>(call, [&]<class Fill>(const Fill& fill, std::int64_t blocks) {
    constexpr std::int64_t kMostPerLaunch = std::int64_t{1} << 31;
    for (std::int64_t first = 0; first < blocks; first += kMostPerLaunch) {
      const auto count = static_cast<std::uint32_t>(smaller(blocks - first, kMostPerLaunch));
      launch_early<fill_kernel<Fill>>({smaller(ceil_div(count, kThreads), 4096U), kThreads}, call.stream(), fill,
                                      static_cast<std::uint32_t>(first >> 32), static_cast<std::uint32_t>(first),
                                      count);
    }
  });
}

#define NDRT_COMPILE_FOR_GPU(Distribution) template void run_distribution_on_gpu<Distribution>(const KernelCall&);
NDRT_DISTRIBUTIONS(NDRT_COMPILE_FOR_GPU)

}  // namespace ndrt::detail
