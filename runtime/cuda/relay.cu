#include <ndrt/runtime/launch.cuh>

#include "runtime/cuda/relay.h"

namespace ndrt::detail::cuda {
namespace {

__global__ void __launch_bounds__(CheckPage::kSlots) relay_kernel(const __grid_constant__ Relay relay) {
  const bool any = __syncthreads_or(relay.has_failed(threadIdx.x)) != 0;
  if (threadIdx.x == 0) relay.conclude(any);
}

}  // namespace

void launch_relay(StreamHandle stream, const Relay& relay) {
  launch(relay_kernel, {1, CheckPage::kSlots}, stream, relay);
}

}  // namespace ndrt::detail::cuda
