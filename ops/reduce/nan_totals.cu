#include "ops/engine/on_gpu.cuh"
#include "ops/reduce/nan_totals.h"

namespace ndrt::detail {

void nansum_on_gpu(const KernelCall& call) {
  switch (call.input(0).dtype()) {
    case DType::float16: return run_nansum<OnGpu, float16>(call);
    case DType::bfloat16: return run_nansum<OnGpu, bfloat16>(call);
    default: return run_nansum<OnGpu, float>(call);
  }
}

}  // namespace ndrt::detail
