#include "ops/ctc/decode.h"
#include "ops/engine/on_gpu.cuh"

namespace ndrt::detail::ctc {

void run_collapse_on_gpu(const KernelCall& call) { run_collapse<OnGpu>(call); }

}  // namespace ndrt::detail::ctc
