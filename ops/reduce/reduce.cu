#include "ops/engine/on_gpu.cuh"
#include "ops/reduce/deviations.h"
#include "ops/reduce/extremes.h"
#include "ops/reduce/products.h"
#include "ops/reduce/run_total.h"

namespace ndrt::detail {

template <template <class> class Chosen>
void run_reducer_on_gpu(const KernelCall& call) {
  run_reducer<OnGpu, Chosen>(call);
}

template void run_reducer_on_gpu<Sum>(const KernelCall&);
template void run_reducer_on_gpu<Mean>(const KernelCall&);
template void run_reducer_on_gpu<Product>(const KernelCall&);
template void run_reducer_on_gpu<Squares>(const KernelCall&);
template void run_reducer_on_gpu<Max>(const KernelCall&);
template void run_reducer_on_gpu<Min>(const KernelCall&);
template void run_reducer_on_gpu<ArgMax>(const KernelCall&);
template void run_reducer_on_gpu<ArgMin>(const KernelCall&);
template void run_reducer_on_gpu<LogSumExp>(const KernelCall&);

template <bool All>
void run_truth_on_gpu(const KernelCall& call) {
  run_truth<OnGpu, All>(call);
}

template void run_truth_on_gpu<false>(const KernelCall&);
template void run_truth_on_gpu<true>(const KernelCall&);

void total_on_gpu(const KernelCall& call, Total total, const ReductionPlan& plan) {
  run_total<OnGpu>(call, total, plan);
}

void run_describe_on_gpu(const KernelCall& call) { run_describe<OnGpu>(call); }

}  // namespace ndrt::detail
