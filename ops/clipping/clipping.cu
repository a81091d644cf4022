#include "ops/clipping/clipping.h"
#include "ops/engine/row_threads.cuh"
#include "ops/internal/array_table.cuh"

namespace ndrt::detail {
namespace {

struct Plus {
  __device__ double operator()(double a, double b) const { return a + b; }
};

struct SumChunk {
  double* sums;

  template <class T>
  NDRT_INLINE double run(const NormEntry& entry, const Chunk& chunk, int thread) const {
    double sum = 0;
    for (int i = thread; i < chunk.count; i += kChunkThreads) sum += square_at<T>(entry, chunk.begin + i);
    return sum;
  }

  __device__ void operator()(const NormEntry& entry, const Chunk& chunk, std::int64_t number) const {
    const int thread = threadIdx.x;
    const double sum = combine_in_row(run_as(entry.dtype, *this, entry, chunk, thread), 0.0, Plus{});
    if (thread == 0) sums[number] = sum;
  }
};

constexpr int kFinishThreads = 1024;

__global__ void __launch_bounds__(kFinishThreads)
    finish_norm_kernel(const double* sums, std::int64_t count, double* norm) {
  double sum = 0;
  for (std::int64_t i = threadIdx.x; i < count; i += kFinishThreads) sum += sums[i];
  sum = combine_in_row(sum, 0.0, Plus{});
  if (threadIdx.x == 0) *norm = std::sqrt(sum);
}

}  // namespace

void global_norm_on_gpu(const KernelCall& call) {
  auto* const sums = reinterpret_cast<double*>(call.workspace().data());
  for_each_norm_table(call, 0, [&](const auto& table) { for_each_chunk_on_gpu(call, table, SumChunk{sums}); });
  launch(finish_norm_kernel, {1, kFinishThreads}, call.stream(), sums, call.plan(), call.output().data<double>());
}

void limit_norm_on_gpu(const KernelCall& call) {
  for_each_norm_table(call, 1, [&](const auto& table) { for_each_chunk_on_gpu(call, table, LimitChunk(call)); });
}

}  // namespace ndrt::detail
