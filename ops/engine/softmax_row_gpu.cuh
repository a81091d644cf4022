#pragma once

#include <ndrt/runtime/launch.cuh>

#include "ops/engine/softmax_row.h"

namespace ndrt::inline v1::detail {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kWholeWarp = 0xffffffffU;
inline constexpr int kMostRowThreads = 1024;

// A row is handled by blockDim.x threads: one warp, with blockDim.y rows to a block, or a whole block.

__device__ inline std::int64_t row_of_thread() { return std::int64_t{blockIdx.x} * blockDim.y + threadIdx.y; }

__device__ inline void sync_row() {
  if (blockDim.x > kWarpSize) {
    __syncthreads();
  } else {
    __syncwarp();
  }
}

template <class T, class Combine>
__device__ T combine_in_warp(T value, Combine combine) {
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

/// Every thread of the row gets the result. Each `Combine` has shared memory of its own, so one barrier serves.
template <class T, class Combine>
__device__ T combine_in_row(T value, T identity, Combine combine) {
  value = combine_in_warp(value, combine);
  if (blockDim.x == kWarpSize) return value;
  __shared__ T of_warps[kWarpSize];
  const unsigned lane = threadIdx.x % kWarpSize;
  if (lane == 0) of_warps[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  return combine_in_warp(lane < blockDim.x / kWarpSize ? of_warps[lane] : identity, combine);
}

/// Calls `run(items, shape)`, where `items` is the std::integral_constant of elements that each thread holds.
template <class Real, class Run>
void shape_rows(std::int64_t rows, std::int64_t length, const Run& run) {
  const auto run_with = [&](auto items) {
    const auto threads = static_cast<unsigned>(
        smaller<std::int64_t>(round_up(ceil_div(larger<std::int64_t>(length, 1), items()), kWarpSize), kMostRowThreads));
    const unsigned rows_per_block = threads == kWarpSize ? 8 : 1;
    run(items, LaunchShape{static_cast<unsigned>(ceil_div(rows, rows_per_block)), {threads, rows_per_block}});
  };
  if (length <= 4 * kWarpSize) return run_with(std::integral_constant<int, 4>{});
  run_with(std::integral_constant<int, 64 / sizeof(Real)>{});
}

/// A row held in its threads' registers, so that memory is read once. What does not fit is read again.
template <class T, int Items>
class SoftmaxRow {
 public:
  using Real = Compute<T>;

  __device__ SoftmaxRow(const SoftmaxRule<Real>& rule, const T* in, std::int64_t stride, std::int64_t length)
      : rule_(rule), in_(in), stride_(stride), length_(length) {
    held_ = static_cast<int>(smaller<std::int64_t>(length, Items * blockDim.x));
    const T* own = in + threadIdx.x * stride;
    const std::int64_t step = blockDim.x * stride;
#pragma unroll
    for (int k = 0; k < Items; ++k) weights_[k] = holds(k) ? static_cast<Real>(own[k * step]) : -math::kInfinity<Real>;

    Real highest = -math::kInfinity<Real>;
#pragma unroll
    for (int k = 0; k < Items; ++k) highest = fmax(highest, weights_[k]);
    for_each_unheld([&](std::int64_t, Real x) { highest = fmax(highest, x); });
    highest = combine_in_row(highest, -math::kInfinity<Real>, [](Real a, Real b) { return fmax(a, b); });
    normaliser_.shift = rule.shift_for(highest);

    Real total = 0;
    for_each_unheld([&](std::int64_t, Real x) { total += rule.weight(x, normaliser_.shift); });
#pragma unroll
    for (int k = 0; k < Items; ++k) total += weights_[k] = rule.weight(weights_[k], normaliser_.shift);
    normaliser_.scale = rule.scale_for(combine_in_row(total, Real{0}, [](Real a, Real b) { return a + b; }));
  }

  __device__ Normaliser<Real> normaliser() const { return normaliser_; }

  __device__ void write(T* out, std::int64_t stride) const {
    T* own = out + threadIdx.x * stride;
    const std::int64_t step = blockDim.x * stride;
#pragma unroll
    for (int k = 0; k < Items; ++k) {
      if (holds(k)) own[k * step] = static_cast<T>(weights_[k] * normaliser_.scale);
    }
    for_each_unheld([&](std::int64_t i, Real x) {
      out[i * stride] = static_cast<T>(rule_.weight(x, normaliser_.shift) * normaliser_.scale);
    });
  }

 private:
  __device__ bool holds(int k) const { return static_cast<int>(threadIdx.x + k * blockDim.x) < held_; }

  template <class Visit>
  __device__ void for_each_unheld(const Visit& visit) const {
#pragma unroll 4
    for (std::int64_t i = held_ + threadIdx.x; i < length_; i += blockDim.x) visit(i, static_cast<Real>(in_[i * stride_]));
  }

  SoftmaxRule<Real> rule_;
  const T* in_;
  std::int64_t stride_;
  std::int64_t length_;
  int held_;
  Normaliser<Real> normaliser_;
  Real weights_[Items];
};

}  // namespace ndrt::inline v1::detail
