#include <ndrt/runtime/detail/early_launch.cuh>

#include "ops/creation/ranges.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;
constexpr int kItems = 8;

template <class T>
__global__ void __launch_bounds__(kThreads) progression_kernel(Progression terms, std::int64_t size, T* out) {
  const std::int64_t first = std::int64_t{blockIdx.x} * (kThreads * kItems) + threadIdx.x;
  wait_for_earlier_kernels();
  if (terms.repeat == 1 && blockIdx.x + 1 < gridDim.x) {
#pragma unroll
    for (int i = 0; i < kItems * kThreads; i += kThreads)
      out[first + i] = convert<T>(terms.at(static_cast<double>(first) + i));
    return;
  }
#pragma unroll 1
  for (std::int64_t i = first; i < smaller(size, first + kItems * kThreads); i += kThreads)
    out[i] = convert<T>(terms.element(i));
}

}  // namespace

void run_progression_on_gpu(const KernelCall& call) {
  const ArrayView& out = call.output();
  visit_domain<Domain::any>(out.dtype(), [&]<class T>(T) {
    launch_early<progression_kernel<T>>({static_cast<unsigned>(ceil_div(out.size(), kThreads * kItems)), kThreads},
                                        call.stream(), call.options<Progression>(), out.size(), out.data<T>());
  });
}

}  // namespace ndrt::detail
