#include "ops/ctc/decode.h"
#include "ops/engine/on_gpu.cuh"

namespace ndrt::inline v1::detail::ctc {

void run_collapse_on_gpu(const KernelCall& call) { run_collapse<OnGpu>(call); }

}  // namespace ndrt::inline v1::detail::ctc
