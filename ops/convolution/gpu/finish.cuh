#pragma once

// What the kernels of a fused convolution share: how they finish their results.

#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/convolution/gpu/fused_kernels.h"
#include "ops/convolution/gpu/gather.cuh"

namespace ndrt::detail::fused {

/// Calls `visit` with a float or a half type.
template <class Visit>
void visit_fused(DType dtype, const Visit& visit) {
  dtype == DType::float32 ? visit(float{}) : dtype == DType::float16 ? visit(float16{}) : visit(bfloat16{});
}

/// Only a hint to the second-level cache, which all kernels share, so it may come before the wait.
__device__ inline void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

/// NaN stays NaN.
__device__ inline float clipped(float value, [[maybe_unused]] const Finish& finish) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(finish.lowest));
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(finish.highest));
#endif
  return value;
}

template <int Width>
__device__ void load_floats(float (&values)[Width], const float* from) {
#pragma unroll
  for (int i = 0; i < Width; i += 4) {
    const float4 four = *reinterpret_cast<const float4*>(from + i);
    values[i] = four.x, values[i + 1] = four.y, values[i + 2] = four.z, values[i + 3] = four.w;
  }
}

/// Where a thread's packets of results go: the first `count` of them are `step` elements apart.
template <class T>
struct Places {
  T* out;
  std::int64_t out_step;
  const T* residual;  ///< It may be null.
  std::int64_t residual_step;
  int count;
};

/// Finishes and writes the sums of the filters from `filter` on, at several positions.
template <class T, int Positions, int Width>
__device__ void write_results(float (&sums)[Positions][Width], const Finish& finish, int filter,
                              const Places<T>& places) {
  using Words = PacketWords<T, Width>;
  const auto update = [&](const auto& changed) {
#pragma unroll
    for (int i = 0; i < Positions * Width; ++i)
      sums[i / Width][i % Width] = changed(sums[i / Width][i % Width], i / Width, i % Width);
  };
  // All are loaded before any is used, and before a store that could be to the same array.
  Words residuals[Positions] = {};
#pragma unroll
  for (int i = 0; i < Positions; ++i) {
    if (places.residual != nullptr && i < places.count)
      residuals[i] = Words::at(places.residual + i * places.residual_step);
  }
  float factors[Width];
  float biases[Width];
  load_floats(factors, finish.scales + filter);
  load_floats(biases, finish.biases + filter);
  update([&](float sum, int, int j) { return fmaf(sum, factors[j], biases[j]); });
  if (places.residual != nullptr)
    update([&](float sum, int i, int j) { return sum + static_cast<float>(residuals[i][j]); });
  if (finish.slopes != nullptr) {
    load_floats(factors, finish.slopes + filter);
    update([&](float sum, int, int j) { return sum < 0 ? sum * factors[j] : sum; });
  }
  update([&](float sum, int, int) { return clipped(sum, finish); });
#pragma unroll
  for (int i = 0; i < Positions; ++i) {
    if (i < places.count) Words::rounded(sums[i]).store(places.out + i * places.out_step, Words::kAll);
  }
}

}  // namespace ndrt::detail::fused
