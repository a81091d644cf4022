#include "ops/engine/rows/rows_gpu.cuh"
#include "ops/softmax/softmax.h"

namespace ndrt::detail {

void softmax_on_gpu(const KernelCall& call, bool is_log) { run_softmax<RowsOnGpu>(call, is_log); }

}  // namespace ndrt::detail
