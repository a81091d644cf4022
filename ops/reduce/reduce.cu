#include "ops/engine/on_gpu.cuh"
#include "ops/reduce/reducers.h"

namespace ndrt::inline v1::detail {

template <template <class> class Reducer>
void run_reducer_on_gpu(const KernelCall& call) {
  run_reducer<OnGpu, Reducer>(call);
}

#define NDRT_COMPILE_FOR_GPU(Reducer) template void run_reducer_on_gpu<Reducer>(const KernelCall&);
NDRT_REDUCERS(NDRT_COMPILE_FOR_GPU)

void run_describe_on_gpu(const KernelCall& call) { run_describe<OnGpu>(call); }

}  // namespace ndrt::inline v1::detail
