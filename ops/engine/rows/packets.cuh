#pragma once

// Moves dense lines of float32 or a half type between memory and registers, 16 bytes at a time.

#include "ops/engine/rows/gpu_piece.cuh"

namespace ndrt::detail {

template <class T>
__device__ std::array<T, kPacketWidth<T>> unpack(uint4 packet) {
  std::uint32_t words[] = {packet.x, packet.y, packet.z, packet.w};
  std::array<T, kPacketWidth<T>> elements;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    if constexpr (kIsHalf<T>) {
      // Or the compiler would keep the widened values from one pass for the next, in twice the registers.
      asm volatile("" : "+r"(words[k]));
      elements[2 * k] = half_from_bits<T>(words[k]);
      elements[2 * k + 1] = half_from_bits<T>(words[k] >> 16);
    } else {
      elements[k] = __uint_as_float(words[k]);
    }
  }
  return elements;
}

template <class T>
__device__ void store_rounded(T* to, const std::array<float, 1>& value) {
  *to = rounded_to<T>(value[0]);
}
template <class T>
__device__ void store_rounded(T* to, const std::array<float, std::size_t{kPacketWidth<T>}>& values) {
  const auto word = [&](int k) {
    if constexpr (kIsHalf<T>) {
      return pack_halves<T>(values[2 * k], values[2 * k + 1]);
    } else {
      return __float_as_uint(values[k]);
    }
  };
  *reinterpret_cast<uint4*>(to) = {word(0), word(1), word(2), word(3)};
}

/// A thread's share of a piece: some packets, and one of the elements before the first or after the last of all
/// packets. So a piece that is not aligned needs two packets' worth of threads.
template <class T, int Packets>
class HeldPositions {
 public:
  static constexpr int kWidth = kPacketWidth<T>;

  __device__ HeldPositions(const T* start, int count) : count_(count) {
    const int lane = static_cast<int>(threadIdx.x);
    const int head = smaller(count, -misalignment_of(start) & (kWidth - 1));
    end_ = head + ((count - head) & -kWidth);
    first_ = head + lane * kWidth;
    edge_ = lane < head ? lane : end_ + lane - head;
  }

  /// These positions, or none.
  __device__ HeldPositions if_present(bool is_present) const {
    HeldPositions some = *this;
    if (!is_present) some.count_ = some.end_ = 0;
    return some;
  }

  /// Calls `visit(slot, width, first position)`. The slots number the packets, and then the edge.
  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
#pragma unroll
    for (int slot = 0; slot < Packets; ++slot) {
      const int position = first_ + slot * kWidth * static_cast<int>(blockDim.x);
      if (position < end_) visit(slot, std::integral_constant<int, kWidth>{}, position);
    }
    if (edge_ < count_) visit(Packets, std::integral_constant<int, 1>{}, edge_);
  }

 private:
  int count_;
  int first_;
  int end_;
  int edge_;
};

}  // namespace ndrt::detail
