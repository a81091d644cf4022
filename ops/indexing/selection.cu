#include "ops/engine/on_gpu.cuh"
#include "ops/indexing/selection.h"

namespace ndrt::detail {

void run_list_places_on_gpu(const KernelCall& call) { run_list_places<OnGpu>(call); }

}  // namespace ndrt::detail
