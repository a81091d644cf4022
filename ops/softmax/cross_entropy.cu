#include "ops/engine/rows/rows_gpu.cuh"
#include "ops/softmax/cross_entropy.h"

namespace ndrt::detail {

void cross_entropy_on_gpu(const KernelCall& call) { run_cross_entropy<RowsOnGpu>(call); }
void cross_entropy_backward_on_gpu(const KernelCall& call) { run_cross_entropy_backward<RowsOnGpu>(call); }

}  // namespace ndrt::detail
