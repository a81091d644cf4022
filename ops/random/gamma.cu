#include "ops/engine/on_gpu.cuh"
#include "ops/random/gamma.h"

namespace ndrt::detail {

void gamma_on_gpu(const KernelCall& call) {
  run_gamma(call, [&](std::int64_t count, const auto& body) { OnGpu::for_each(call, count, body); });
}

}  // namespace ndrt::detail
