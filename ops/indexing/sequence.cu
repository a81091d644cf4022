#include "ops/engine/on_gpu.cuh"
#include "ops/indexing/sequence.h"

namespace ndrt::detail {

void run_sequence_on_gpu(const KernelCall& call) { run_sequence<OnGpu>(call); }

}  // namespace ndrt::detail
