#include <ndrt/runtime/detail/early_launch.cuh>

#include "ops/ctc/decode.h"
#include "ops/engine/row_threads.cuh"

namespace ndrt::detail::ctc {
namespace {

constexpr int kThreads = 256;

/// A block for each sample.
template <class Runs>
__global__ void __launch_bounds__(kThreads) list_runs_kernel(const __grid_constant__ Runs runs) {
  wait_for_earlier_kernels();
  __shared__ int counts[kThreads / kWarpSize];
  const int sample = blockIdx.x;
  const int warp = threadIdx.x / kWarpSize;
  const int used = runs.items(sample);
  int length = 0;
  for (int first = 0; first < used; first += kThreads) {
    const int item = first + threadIdx.x;
    const bool starts = item < used && runs.starts(sample, item);
    const unsigned starting = __ballot_sync(~0U, starts);
    if (threadIdx.x % kWarpSize == 0) counts[warp] = __popc(starting);
    __syncthreads();
    int place = length + __popc(starting & ((1U << threadIdx.x % kWarpSize) - 1));
    for (int other = 0; other < warp; ++other) place += counts[other];
    length += __syncthreads_count(starts);
    if (starts) runs.write(sample, place, item, used);
  }
  if (threadIdx.x == 0) runs.lengths(sample) = length;
  for (int place = length + threadIdx.x; place < runs.places(); place += kThreads) runs.pad(sample, place, used);
}

template <class Runs>
void list_runs(const Runs& runs, StreamHandle stream) {
  launch_early<list_runs_kernel<Runs>>({static_cast<unsigned>(runs.lengths.extent(0)), kThreads}, stream, runs);
}

}  // namespace

void collapse_on_gpu(const KernelCall& call, bool is_greedy) {
  list_runs(Collapse(call, is_greedy), call.stream());
}

void join_words_on_gpu(const KernelCall& call) { list_runs(JoinWords(call), call.stream()); }

}  // namespace ndrt::detail::ctc
