#include "ops/engine/rows/rows_gpu.cuh"
#include "ops/moments/variance.h"

namespace ndrt::detail {

void variance_on_gpu(const KernelCall& call) { run_variance<RowsOnGpu>(call); }

}  // namespace ndrt::detail
