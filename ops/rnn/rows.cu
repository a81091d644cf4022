#include "ops/engine/on_gpu.cuh"
#include "ops/rnn/rows.h"

namespace ndrt::detail::rnn {

void move_rows_on_gpu(const KernelCall& call) { move_rows<OnGpu>(call); }

}  // namespace ndrt::detail::rnn
