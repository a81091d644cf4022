#include "ops/engine/on_gpu.cuh"
#include "ops/reduce/deviations.h"

namespace ndrt::detail {

template <template <class> class Chosen>
void run_reducer_on_gpu(const KernelCall& call) {
  run_reducer<OnGpu, Chosen>(call);
}

#define NDRT_COMPILE_FOR_GPU(Chosen) template void run_reducer_on_gpu<Chosen>(const KernelCall&);
NDRT_REDUCERS(NDRT_COMPILE_FOR_GPU)

void run_describe_on_gpu(const KernelCall& call) { run_describe<OnGpu>(call); }

}  // namespace ndrt::detail
