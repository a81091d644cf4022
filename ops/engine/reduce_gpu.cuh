#pragma once

#include "ops/engine/reduce_few_rows.cuh"
#include "ops/engine/reduce_walks.cuh"

namespace ndrt::detail {

/// The blocks that a multiprocessor is to hold, which bounds the registers.
template <class Reducer>
inline constexpr int kResidentBlocks = sizeof(typename Reducer::State) <= 8 ? 4 : 3;

/// Folds part blockIdx.y of the reduced axes. With several parts, the states go to `partials`.
template <class Reducer>
__global__ void __launch_bounds__(kReduceThreads, kResidentBlocks<Reducer>)
    reduce_kernel(const __grid_constant__ Reducer reducer, const __grid_constant__ GpuReduction reduction) {
  extern __shared__ uint4 reduction_memory[];
  wait_for_earlier_kernels();
  ReducingThread<Reducer>(reducer, reduction, reduction_memory).run();
}

/// However large the grid: even a large reduction is short enough for the gap between two kernels to show.
template <auto Kernel, class... Arguments>
void launch_reduction(const ReduceLaunch& shape, StreamHandle stream, const Arguments&... arguments) {
  launch_kernel(Kernel, {{shape.blocks, shape.parts}, kReduceThreads, shape.shared_bytes}, stream,
                waits_by_itself<Kernel>(), arguments...);
}

template <class Reducer>
void reduce_on_gpu(StreamHandle stream, const Reducer& reducer, const ReductionPlan& plan,
                   std::span<std::byte> workspace) {
  const auto launch_one = [&](const GpuReduction& r, const ReduceLaunch& shape) {
    if constexpr (kIsLight<Reducer>) {
      if (r.walk == ReduceWalk::few_rows) {
        const auto run =
            r.is_aligned
                ? launch_reduction<reduce_few_rows_kernel<Reducer, true>, Reducer, GpuPlan, int, std::int64_t>
                : launch_reduction<reduce_few_rows_kernel<Reducer, false>, Reducer, GpuPlan, int, std::int64_t>;
        return run(shape, stream, reducer, r.kept, static_cast<int>(r.slots), r.reduced.strides[0]);
      }
    }
    launch_reduction<reduce_kernel<Reducer>>(shape, stream, reducer, r);
  };
  const ReduceLauncher launcher = [](const void* closure, const GpuReduction& reduction,
                                     const ReduceLaunch& shape) {
    (*static_cast<const decltype(launch_one)*>(closure))(reduction, shape);
  };
  plan_gpu_reduction(plan,
                     {sizeof(typename Reducer::In), sizeof(typename Reducer::State), kReducePacket<Reducer>,
                      kResidentBlocks<Reducer>, kHasEveryWalk<Reducer>, kIsLight<Reducer>},
                     workspace, launcher, &launch_one);
}

}  // namespace ndrt::detail
