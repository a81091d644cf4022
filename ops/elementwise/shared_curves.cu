#include "ops/elementwise/formula_gpu.cuh"
#include "ops/elementwise/shared_curves.h"

namespace ndrt::detail {

/// A functor for the map kernels, which reach it through the overloads of `apply_to_packets` below. So a thread
/// chooses the curve once for several elements.
struct AnyCurve {
  SharedCurve curve;
};

namespace {

template <class Real, int N>
struct Batch {
  Real items[N];
};

template <class F, class Functions, class Real, int N>
__device__ Batch<Real, N> values_of(Batch<Real, N> x) {
  Batch<Real, N> y;
#pragma unroll
  for (int i = 0; i < N; ++i) y.items[i] = F{}(Functions{}, x.items[i]);
  if constexpr (std::is_same_v<F, Tan> && sizeof(Real) == 4) {
    float total = y.items[0];
#pragma unroll
    for (int i = 1; i < N; ++i) total += y.items[i];
    if (total == total) return y;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (y.items[i] != y.items[i]) y.items[i] = work_out_exactly(F{}, x.items[i]);
    }
  }
  return y;
}

template <class F, class Functions, class Real, int N>
__device__ Batch<Real, N> values_of(Batch<Real, N> grads, Batch<Real, N> saved) {
#pragma unroll
  for (int i = 0; i < N; ++i)
    grads.items[i] = WithFunctions<Chained<F>, Functions>{}(grads.items[i], saved.items[i]);
  return grads;
}

/// It is not inlined, so that a kernel has one copy of each curve.
template <class Functions, class Values, class... Rest>
__device__ __noinline__ Values compute(SharedCurve curve, Values first, Rest... rest) {
  switch (curve) {
#define NDRT_CASE(F) \
  case SharedCurve::F: return values_of<F, Functions>(first, rest...);
    NDRT_SHARED_CURVES(NDRT_CASE)
#undef NDRT_CASE
  }
  return first;
}

template <int Count, class Input, class T, int N>
__device__ Batch<Compute<T>, Count> batch_at(const Input& input, const PacketWords<T, N>& packet, int first) {
  Batch<Compute<T>, Count> batch;
#pragma unroll
  for (int i = 0; i < Count; ++i) batch.items[i] = input.value(packet, first + i);
  return batch;
}

template <class T, int N, class... Inputs>
__device__ PacketWords<T, N> apply_in_batches(
    SharedCurve curve, const Inputs&... inputs,
    const std::conditional_t<true, PacketWords<T, N>, Inputs>&... packets) {
  using Functions = std::conditional_t<kIsHalf<T>, Rough, std::conditional_t<sizeof(T) == 4, GpuExact, Exact>>;
  constexpr int kCount = sizeof(T) < 8 ? N : 1;
  Compute<T> results[N];
#pragma unroll
  for (int first = 0; first < N; first += kCount) {
    const auto batch = compute<Functions>(curve, batch_at<kCount>(inputs, packets, first)...);
#pragma unroll
    for (int i = 0; i < kCount; ++i) results[first + i] = batch.items[i];
  }
  return PacketWords<T, N>::rounded(results);
}

}  // namespace

template <class T, int N, class X>
__device__ PacketWords<T, N> apply_to_packets(const AnyCurve& any, const X& input, const PacketWords<T, N>& x) {
  return apply_in_batches<T, N, X>(any.curve, input, x);
}

template <class T, int N, class Grad, class Saved>
__device__ PacketWords<T, N> apply_to_packets(const AnyCurve& any, const Grad& first, const Saved& second,
                                              const PacketWords<T, N>& grad, const PacketWords<T, N>& saved) {
  return apply_in_batches<T, N, Grad, Saved>(any.curve, first, second, grad, saved);
}

void run_shared_curve_on_gpu(const KernelCall& call, SharedCurve curve) {
  visit_domain<Domain::real>(call.output().dtype(), [&]<class T>(T) {
    if (call.num_inputs() == 1)
      return map_on_gpu<T, T>(call.stream(), AnyCurve{curve}, call.output(), call.input(0));
    map_on_gpu<T, T, T>(call.stream(), AnyCurve{curve}, call.output(), call.input(0), call.input(1));
  });
}

}  // namespace ndrt::detail
