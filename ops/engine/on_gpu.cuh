#pragma once

#include <ndrt/ops/op.h>
#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/engine/reduce_gpu.cuh"

namespace ndrt::detail {

template <class Body>
__global__ void __launch_bounds__(kMapThreads)
    for_each_kernel(std::int64_t count, const __grid_constant__ Body body) {
  wait_for_earlier_kernels();
  const std::int64_t step = std::int64_t{gridDim.x} * kMapThreads;
  for (std::int64_t i = std::int64_t{blockIdx.x} * kMapThreads + threadIdx.x; i < count; i += step) body(i);
}

/// The GPU's engines: see OnCpu.
struct OnGpu {
  template <class Out, class... In, class Functor, class... Views>
  static void map(const KernelCall& call, const Functor& functor, const ArrayView& out, const Views&... in) {
    map_on_gpu<Out, In...>(call.stream(), functor, out, in...);
  }

  template <class Reducer>
  static void reduce(const KernelCall& call, const Reducer& reducer, const ReductionPlan& plan,
                     std::span<std::byte> workspace) {
    reduce_on_gpu(call.stream(), reducer, plan, workspace);
  }

  template <class Body>
  static void for_each(const KernelCall& call, std::int64_t count, const Body& body) {
    const auto blocks = static_cast<unsigned>(smaller<std::int64_t>(ceil_div(count, kMapThreads), 1 << 14));
    launch_early<for_each_kernel<Body>>({blocks, kMapThreads}, call.stream(), count, body);
  }
};

}  // namespace ndrt::detail
