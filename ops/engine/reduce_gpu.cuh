#pragma once

#include <ndrt/runtime/detail/map_gpu.cuh>
#include <ndrt/runtime/launch.cuh>

#include <algorithm>
#include <bit>
#include <span>

#include "ops/engine/reduction_plan.h"

namespace ndrt::detail {

inline constexpr int kReduceThreads = 256;

template <class T>
inline constexpr int kReducePacket = sizeof(T) == 8 ? 2 : 4;

/// How a block's threads are shared out: `lanes` of them, a power of two, work on each output.
struct ReduceBlock {
  int lanes;
  bool lanes_are_neighbours;
  bool reads_packets = false;  ///< The reduced elements are dense, and start on a packet for every output.

  NDRT_INLINE int outputs() const { return kReduceThreads / lanes; }
  __device__ int lane() const { return lanes_are_neighbours ? threadIdx.x % lanes : threadIdx.x / outputs(); }
  __device__ std::uint32_t output() const {
    return blockIdx.x * outputs() + (lanes_are_neighbours ? threadIdx.x / lanes : threadIdx.x % outputs());
  }

  /// Combines the states of each output's lanes. Lane 0 gets the result.
  template <class Reducer, class State>
  __device__ State combine(const Reducer& reducer, State state) const {
    __shared__ State states[kReduceThreads];
    const int distance = lanes_are_neighbours ? 1 : outputs();
    const int own = lane();
    for (int half = lanes / 2; half > 0; half /= 2) {
      if (own >= half && own < 2 * half) states[threadIdx.x] = state;
      __syncthreads();
      if (own < half) state = reducer.combine(state, states[threadIdx.x + half * distance]);
    }
    return state;
  }
};

/// Folds part blockIdx.y of the reduced axes. With several parts, the states go to `partials`.
template <class Reducer>
__global__ void __launch_bounds__(kReduceThreads)
    reduce_kernel(Reducer reducer, const __grid_constant__ GpuPlan kept,
                  const __grid_constant__ ReducedAxes reduced, ReduceBlock block, std::int64_t part_length,
                  typename Reducer::State* partials) {
  using In = typename Reducer::In;
  constexpr int kLoadsInFlight = 16;
  const std::uint32_t output = block.output();
  auto state = reducer.identity();
  std::int32_t offsets[2] = {};
  if (output < kept.size) {
    kept.locate(output, 0, offsets);
    const In* in = static_cast<const In*>(kept.data[ReductionPlan::kInput]) + offsets[ReductionPlan::kInput];
    const std::int64_t end = smaller(reduced.count, (blockIdx.y + 1) * part_length);
    std::int64_t i = blockIdx.y * part_length + block.lane();
    if (block.reads_packets) {
      using Pack = Packet<In, kReducePacket<In>>;
      constexpr int kPacketsInFlight = 4;
      const std::int64_t step = std::int64_t{block.lanes} * kReducePacket<In>;
      std::int64_t first = blockIdx.y * part_length;
#pragma unroll 1
      for (; first + kPacketsInFlight * step <= end; first += kPacketsInFlight * step) {
        const std::int64_t own = first + block.lane() * kReducePacket<In>;
        Pack packets[kPacketsInFlight];
#pragma unroll
        for (int k = 0; k < kPacketsInFlight; ++k) packets[k] = *reinterpret_cast<const Pack*>(in + own + k * step);
#pragma unroll
        for (int k = 0; k < kPacketsInFlight * kReducePacket<In>; ++k) {
          const In element = packets[k / kReducePacket<In>].items[k % kReducePacket<In>];
          state = reducer.combine(state, reducer.lift(static_cast<Compute<In>>(element),
                                                      own + k / kReducePacket<In> * step + k % kReducePacket<In>));
        }
      }
      i = first + block.lane();
    } else if (reduced.rank == 1) {
      const std::int64_t step = block.lanes * reduced.strides[0];
      for (; i + (kLoadsInFlight - 1) * block.lanes < end; i += kLoadsInFlight * block.lanes) {
        In elements[kLoadsInFlight];
#pragma unroll
        for (int k = 0; k < kLoadsInFlight; ++k) elements[k] = in[i * reduced.strides[0] + k * step];
#pragma unroll
        for (int k = 0; k < kLoadsInFlight; ++k) {
          state = reducer.combine(state, reducer.lift(static_cast<Compute<In>>(elements[k]), i + k * block.lanes));
        }
      }
    }
#pragma unroll 1
    for (; i < end; i += block.lanes) {
      state = reducer.combine(state, reducer.lift(static_cast<Compute<In>>(in[reduced.offset_of(i)]), i));
    }
  }
  state = block.combine(reducer, state);
  if (output >= kept.size || block.lane() != 0) return;
  if (gridDim.y > 1) {
    partials[blockIdx.y * kept.size + output] = state;
  } else {
    auto* out = static_cast<typename Reducer::Out*>(kept.data[ReductionPlan::kOutput]);
    reducer.finish(out + offsets[ReductionPlan::kOutput], state, reduced.count);
  }
}

template <class Reducer>
__global__ void __launch_bounds__(kReduceThreads)
    combine_parts_kernel(Reducer reducer, const __grid_constant__ GpuPlan kept, std::int64_t count,
                         ReduceBlock block, int parts, const typename Reducer::State* partials) {
  const std::uint32_t output = block.output();
  auto state = reducer.identity();
  for (int part = block.lane(); output < kept.size && part < parts; part += block.lanes) {
    state = reducer.combine(state, partials[part * kept.size + output]);
  }
  state = block.combine(reducer, state);
  if (output >= kept.size || block.lane() != 0) return;
  std::int32_t offsets[2];
  kept.locate(output, 0, offsets);
  auto* out = static_cast<typename Reducer::Out*>(kept.data[ReductionPlan::kOutput]);
  reducer.finish(out + offsets[ReductionPlan::kOutput], state, count);
}

/// The power of two from `least` to `most` that is nearest above `wanted`.
inline int lanes_for(std::int64_t wanted, int least, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(wanted, least, most))));
}

template <class Reducer>
void reduce_on_gpu(StreamHandle stream, const Reducer& reducer, const ReductionPlan& plan,
                   std::span<std::byte> workspace) {
  using State = typename Reducer::State;
  // Two waves on the largest GPUs. A constant, so that the order of the sums is the same on all.
  constexpr std::int64_t kEnoughBlocks = 1024;
  constexpr std::int64_t kElementsPerThread = 32;
  constexpr int kPacket = kReducePacket<typename Reducer::In>;
  const std::int64_t count = plan.reduced.count;
  auto* partials = reinterpret_cast<State*>(workspace.data());

  for_each_gpu_piece(plan.kept, {}, [&](GpuKernel, const GpuPlan& kept) {
    // No more lanes than fill the GPU, since each doubling adds a barrier.
    const std::int64_t wanted = std::min(
        count / kElementsPerThread, std::max<std::int64_t>(2 * kEnoughBlocks * kReduceThreads / kept.size, 32));
    const int neighbours = lanes_for(kept.axes[0].extent.value(), 1, 64);
    ReduceBlock block{lanes_for(wanted, 1, kReduceThreads / neighbours), false};
    if (plan.is_inner()) {
      block = {lanes_for(wanted, lanes_for(count / 4, 1, 8), kReduceThreads), true};
      block.reads_packets = plan.reduced.rank == 1 && plan.reduced.strides[0] == 1 &&
                            reinterpret_cast<std::uintptr_t>(kept.data[ReductionPlan::kInput]) %
                                    (kPacket * sizeof(typename Reducer::In)) ==
                                0;
      for (int axis = 0; kept.size > 1 && axis < kept.rank; ++axis)
        block.reads_packets &= kept.axes[axis].strides[ReductionPlan::kInput] % kPacket == 0;
    }
    const std::uint32_t blocks = ceil_div(kept.size, block.outputs());
    const auto capacity = static_cast<std::int64_t>(workspace.size() / sizeof(State));
    const auto parts = static_cast<unsigned>(std::max<std::int64_t>(
        1, std::min({kEnoughBlocks / blocks, count / (kElementsPerThread * block.lanes), capacity / kept.size})));
    const std::int64_t part_length = round_up(ceil_div(count, parts), 16 * block.lanes);
    launch(reduce_kernel<Reducer>, {{blocks, parts}, kReduceThreads}, stream, reducer, kept, plan.reduced, block,
           part_length, partials);
    if (parts == 1) return;
    const ReduceBlock last{lanes_for(parts / 4, 1, kReduceThreads), false};
    launch(combine_parts_kernel<Reducer>, {ceil_div(kept.size, last.outputs()), kReduceThreads}, stream, reducer,
           kept, count, last, static_cast<int>(parts), partials);
  });
}

}  // namespace ndrt::detail
