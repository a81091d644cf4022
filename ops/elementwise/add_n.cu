#include <ndrt/runtime/detail/early_launch.cuh>
#include <ndrt/runtime/detail/packet.cuh>

#include <algorithm>

#include "ops/elementwise/add_n.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;

/// Each thread computes one packet of the total, which is aligned.
template <class T, int N>
__global__ void __launch_bounds__(kThreads) add_terms_kernel(const __grid_constant__ Terms terms, T* total) {
  wait_for_earlier_kernels();
  using Words = PacketWords<T, N>;
  const std::int64_t first = (std::int64_t{blockIdx.x} * kThreads + threadIdx.x) * N;
  if (first >= terms.size) return;
  const std::uint32_t inside = items_inside<N>(0, smaller<std::int64_t>(terms.size - first, N));
  const auto load = [&](int k) {
    const T* items = static_cast<const T*>(terms.data[k]) + first;
    const bool is_whole = inside == Words::kAll && reinterpret_cast<std::uintptr_t>(items) % sizeof(Words) == 0;
    return is_whole ? Words::at(items) : Words::gather(items, inside, 1);
  };
  // Adding to -0 changes no value, not even a zero's sign.
  Compute<T> sums[N];
  for (Compute<T>& sum : sums) sum = -0.0F;
  Words next = load(0);
  for (int k = 1; k <= terms.count; ++k) {
    const Words term = next;
    if (k < terms.count) next = load(k);
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] += term[i];
  }
  Words::rounded(sums).store(total + first, inside);
}

}  // namespace

void add_terms_on_gpu(StreamHandle stream, DType dtype, const Terms& terms, void* total) {
  visit_domain<Domain::real>(dtype, [&]<class T>(T) {
    constexpr int kLength = 16 / sizeof(T);
    launch_early<add_terms_kernel<T, kLength>>(
        {static_cast<unsigned>(ceil_div(terms.size, kThreads * kLength)), kThreads}, stream, terms,
        static_cast<T*>(total));
  });
}

}  // namespace ndrt::detail
