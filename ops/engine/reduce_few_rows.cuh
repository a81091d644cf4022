#pragma once

// A reduction with many outputs of few elements is nearly elementwise. The general kernel would spend more on
// sharing out the work than on doing it.

#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/engine/reduce_gpu_plan.h"

namespace ndrt::detail {

/// A thread folds all the rows of its columns: a packet of them if `Aligned`, or else some that lie a block apart.
template <class Reducer, bool Aligned>
__global__ void __launch_bounds__(kReduceThreads)
    reduce_few_rows_kernel(Reducer reducer, const __grid_constant__ GpuPlan kept, int rows, std::int64_t stride) {
  using In = typename Reducer::In;
  using Out = typename Reducer::Out;
  constexpr int kPacket = Aligned ? 16 / sizeof(In) : 1;
  constexpr int kPackets = Aligned ? 1 : kColumnsPerThread;
  constexpr int kColumns = kPacket * kPackets;
  constexpr int kBatch = 4;
  using Pack = Packet<In, kPacket>;

  const std::uint32_t first = (blockIdx.x * kReduceThreads * kPackets + threadIdx.x) * kPacket;
  std::int32_t offsets[kPackets][2];
#pragma unroll
  for (int p = 0; p < kPackets; ++p) {
    std::uint32_t outer = smaller(first + p * kReduceThreads, kept.size - 1);
    const std::uint32_t inner = kept.axes[0].extent.peel(outer);
    for (int k = 0; k < 2; ++k) offsets[p][k] = inner * kept.axes[0].strides[k] + outer * kept.axes[1].strides[k];
  }
  typename Reducer::State states[kColumns];
#pragma unroll
  for (auto& state : states) state = reducer.identity();
  wait_for_earlier_kernels();
  if (first >= kept.size) return;

  const In* in = static_cast<const In*>(kept.data[ReductionPlan::kInput]);
  Pack packs[kBatch][kPackets];
  const auto load = [&](int k) {
#pragma unroll
    for (int p = 0; p < kPackets; ++p)
      packs[k][p] = *reinterpret_cast<const Pack*>(in + offsets[p][ReductionPlan::kInput]);
    in += stride;
  };
  const auto at = [&](int k, int c) { return static_cast<Compute<In>>(packs[k][c / kPacket].items[c % kPacket]); };
  // The rows that fill no batch go first, and then every batch is whole.
  const int odd = rows % kBatch;
#pragma unroll
  for (int k = 0; k < kBatch - 1; ++k) {
    if (k < odd) load(k);
  }
#pragma unroll
  for (int k = 0; k < kBatch - 1; ++k) {
    if (k >= odd) break;
#pragma unroll
    for (int c = 0; c < kColumns; ++c) states[c] = reducer.combine(states[c], reducer.lift(at(k, c), 0));
  }
#pragma unroll 1
  for (int row = odd; row < rows; row += kBatch) {
#pragma unroll
    for (int k = 0; k < kBatch; ++k) load(k);
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
      const Few<Compute<In>, kBatch> x{{at(0, c), at(1, c), at(2, c), at(3, c)}};
      states[c] = reducer.combine(states[c], state_of(reducer, x, 0, 0));
    }
  }

#pragma unroll
  for (int p = 0; p < kPackets; ++p) {
    Packet<Out, kPacket> results;
#pragma unroll
    for (int i = 0; i < kPacket; ++i) reducer.finish(results.items + i, states[p * kPacket + i], rows);
    Out* out = static_cast<Out*>(kept.data[ReductionPlan::kOutput]) + offsets[p][ReductionPlan::kOutput];
    if (first + p * kReduceThreads < kept.size) *reinterpret_cast<Packet<Out, kPacket>*>(out) = results;
  }
}

}  // namespace ndrt::detail
