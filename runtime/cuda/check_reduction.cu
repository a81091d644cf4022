#include <ndrt/runtime/detail/early_launch.cuh>

#include "runtime/cuda/check_reduction.h"

namespace ndrt::detail::cuda {
namespace {

/// Each read crosses the bus, so a thread for each slot and one more all read at once.
constexpr int kThreads = CheckPage::kSlots + 1;

__global__ void __launch_bounds__(kThreads) reduce_checks_kernel(const __grid_constant__ CheckReduction reduction) {
  wait_for_earlier_kernels();
  const int slot = static_cast<int>(threadIdx.x);
  const bool any =
      __syncthreads_or(slot < CheckPage::kSlots ? reduction.has_failed(slot) : reduction.has_failed_already());
  if (slot == 0) reduction.conclude(any);
}

}  // namespace

void launch_check_reduction(StreamHandle stream, const CheckReduction& reduction) {
  launch_early<reduce_checks_kernel>({1, kThreads}, stream, reduction);
}

}  // namespace ndrt::detail::cuda
