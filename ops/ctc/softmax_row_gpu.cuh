#pragma once

#include <ndrt/runtime/array_view.h>
#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/ctc/softmax_row.h"
#include "ops/engine/row_threads.cuh"

namespace ndrt::detail {

/// How a thread holds its part of a row: as `Loads` packets of `Width` neighbouring elements. If the row
/// `Overflows` the registers of a whole block, the rest is read again for each pass.
template <int Loads, int Width, bool Overflows = false>
struct RowPart {
  static constexpr bool kOverflows = Overflows;
  static constexpr int kLoads = Loads;
  static constexpr int kWidth = Width;
};

/// Few enough that a multiprocessor has the loads of several long rows in flight, while others are summed.
template <class T, class Part>
inline constexpr int kRowRegisters = sizeof(T) == 8 || Part::kOverflows || Part::kLoads > 4 ? 64 : 40;

/// Whether every row of `view` along `axis` is made of whole, aligned packets of 16 bytes.
inline bool has_packed_rows(const ArrayView& view, int axis) {
  const int width = 16 / itemsize(view.dtype());
  bool packed = view.strides()[axis] == 1 && view.shape()[axis] % width == 0 &&
                reinterpret_cast<std::uintptr_t>(address(view)) % 16 == 0;
  for (int other = 0; other < view.ndim(); ++other) {
    packed = packed && (other == axis || view.shape()[other] == 1 || view.strides()[other] % width == 0);
  }
  return packed;
}

/// Calls `run(RowPart<...>{}, launch shape)` as suits rows of T.
template <class T, class Run>
void shape_softmax_rows(std::int64_t rows, std::int64_t length, bool packed, const Run& run) {
  constexpr int kItems = 64 / sizeof(Compute<T>);
  constexpr int kWidth = 16 / sizeof(T);
  if (length <= 32) return run(RowPart<4, 1>{}, shape_for_rows(rows, ceil_div(length, 4)));
  const LaunchShape shape = shape_for_rows(rows, ceil_div(length, kItems));
  if (length > std::int64_t{kItems} * shape.block.x) return run(RowPart<kItems, 1, true>{}, shape);
  if (packed) return run(RowPart<kItems / kWidth, kWidth>{}, shape);
  run(RowPart<kItems, 1>{}, shape);
}

/// A row held in its threads' registers, so that memory is read once.
template <class T, class Part>
class SoftmaxRow {
 public:
  using Real = Compute<T>;

  /// Only starts the loads, so that the caller can start others before `normalise` waits for them.
  __device__ SoftmaxRow(const T* in, std::int64_t stride, std::int64_t length)
      : in_(reinterpret_cast<const Pack*>(in)), stride_(kWidth > 1 ? 1 : stride), packets_(length / kWidth) {
    held_ = static_cast<int>(smaller<std::int64_t>(packets_, kLoads * blockDim.x));
    const Pack* next = in_ + threadIdx.x * stride_;
#pragma unroll
    for (int k = 0; k < kLoads; ++k, next += blockDim.x * stride_) {
      Pack packet;
      for (T& item : packet.items) item = static_cast<T>(-math::kInfinity<Real>);
      // With a 32-bit index, no 64-bit offsets stay in registers until `write`.
      if (holds(k)) packet = kWidth > 1 ? in_[threadIdx.x + k * blockDim.x] : *next;
      for (int i = 0; i < kWidth; ++i) weights_[k * kWidth + i] = packet.items[i];
    }
  }

  __device__ Normaliser<Real> normalise(const SoftmaxRule<Real>& rule) {
    rule_ = rule;
    Real highest = -math::kInfinity<Real>;
#pragma unroll
    for (const Real x : weights_) highest = fmax(highest, x);
    for_each_unheld([&](std::int64_t, const Pack& packet) {
      for (const Real x : packet.items) highest = fmax(highest, x);
    });
    highest = combine_in_row(highest, -math::kInfinity<Real>, [](Real a, Real b) { return fmax(a, b); });
    normaliser_.shift = rule.shift_for(highest);

    Real total = 0;
    for_each_unheld([&](std::int64_t, const Pack& packet) {
      for (const Real x : packet.items) total += rule.weight(x, normaliser_.shift);
    });
#pragma unroll
    for (Real& held : weights_) total += held = rule.weight(held, normaliser_.shift);
    normaliser_.scale = rule.scale_for(combine_in_row(total, Real{0}, [](Real a, Real b) { return a + b; }));
    return normaliser_;
  }

  /// After `normalise`: the softmax times `weight`. If the input is packed, so is the output, and with
  /// `Streaming` it is the first thing to leave the cache.
  template <bool Streaming = false>
  __device__ void write(T* elements, std::int64_t element_stride, Real weight = 1) const {
    const Real factor = normaliser_.scale * weight;
    const auto finish = [&](Real held) { return static_cast<T>(held * factor); };
    auto* out = reinterpret_cast<Pack*>(elements);
    const std::int64_t stride = kWidth > 1 ? 1 : element_stride;
    Pack* next = out + threadIdx.x * stride;
#pragma unroll
    for (int k = 0; k < kLoads; ++k, next += blockDim.x * stride) {
      Pack packet;
      for (int i = 0; i < kWidth; ++i) packet.items[i] = finish(weights_[k * kWidth + i]);
      if constexpr (Streaming && kWidth > 1) {
        if (holds(k)) __stcs(reinterpret_cast<int4*>(out + (threadIdx.x + k * blockDim.x)), bit_cast<int4>(packet));
      } else if (holds(k)) {
        (kWidth > 1 ? out[threadIdx.x + k * blockDim.x] : *next) = packet;
      }
    }
    for_each_unheld([&](std::int64_t index, Pack packet) {
      for (T& item : packet.items) item = finish(rule_.weight(item, normaliser_.shift));
      out[index * stride] = packet;
    });
  }

 private:
  static constexpr int kLoads = Part::kLoads;
  static constexpr int kWidth = Part::kWidth;
  using Pack = Packet<T, kWidth>;

  __device__ bool holds(int k) const { return static_cast<int>(threadIdx.x + k * blockDim.x) < held_; }

  template <class Visit>
  __device__ void for_each_unheld(const Visit& visit) const {
    if constexpr (Part::kOverflows) {
#pragma unroll 4
      for (std::int64_t index = held_ + threadIdx.x; index < packets_; index += blockDim.x) {
        const Pack packet = in_[index * stride_];
        visit(index, packet);
      }
    }
  }

  const Pack* in_;
  std::int64_t stride_;
  std::int64_t packets_;
  int held_;
  SoftmaxRule<Real> rule_;
  Normaliser<Real> normaliser_;
  Real weights_[kLoads * kWidth];
};

}  // namespace ndrt::detail
