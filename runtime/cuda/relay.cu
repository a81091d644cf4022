#include <ndrt/runtime/detail/early_launch.cuh>

#include "runtime/cuda/relay.h"

namespace ndrt::detail::cuda {
namespace {

/// Each read crosses the bus, so a thread for each slot and one more all read at once.
constexpr int kThreads = CheckPage::kSlots + 1;

__global__ void __launch_bounds__(kThreads) relay_kernel(const __grid_constant__ Relay relay) {
  wait_for_earlier_kernels();
  const int slot = static_cast<int>(threadIdx.x);
  const bool any = __syncthreads_or(slot < CheckPage::kSlots ? relay.has_failed(slot) : relay.has_failed_already());
  if (slot == 0) relay.conclude(any);
}

}  // namespace

void launch_relay(StreamHandle stream, const Relay& relay) {
  launch_early<relay_kernel>({1, kThreads}, stream, relay);
}

}  // namespace ndrt::detail::cuda
