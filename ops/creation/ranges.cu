#include "ops/creation/ranges.h"
#include "ops/engine/on_gpu.cuh"

namespace ndrt::detail {

void run_progression_on_gpu(const KernelCall& call) { run_progression<OnGpu>(call); }
void run_one_hot_on_gpu(const KernelCall& call) { run_one_hot<OnGpu>(call); }

}  // namespace ndrt::detail
