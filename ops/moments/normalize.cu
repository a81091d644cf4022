#include "ops/engine/rows/rows_gpu.cuh"
#include "ops/moments/normalize.h"

namespace ndrt::detail {

void normalize_on_gpu(const KernelCall& call) { run_normalize<RowsOnGpu>(call); }

}  // namespace ndrt::detail
