#pragma once

#include <ndrt/runtime/detail/plan.h>

#include <bit>

namespace ndrt::detail {

/// Divides numbers below 2^31 by a multiplication and a shift.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(std::uint32_t value) : value_(value), shift_(std::bit_width(value - 1)) {
    magic_ = static_cast<std::uint32_t>((((std::uint64_t{1} << shift_) - value) << 32) / value + 1);
  }

  NDRT_INLINE std::uint32_t value() const { return value_; }

  /// Leaves the quotient in `number`, and returns the remainder.
  NDRT_INLINE std::uint32_t peel(std::uint32_t& number) const {
    const auto high = static_cast<std::uint32_t>((std::uint64_t{number} * magic_) >> 32);
    const std::uint32_t quotient = (high + number) >> shift_;
    const std::uint32_t remainder = number - quotient * value_;
    number = quotient;
    return remainder;
  }

 private:
  std::uint32_t value_;
  std::uint32_t shift_;
  std::uint32_t magic_;
};

/// A piece of a plan whose counts and offsets fit 32 bits, which keeps a GPU's index arithmetic cheap.
struct GpuPlan {
  static constexpr int kMaxAxes = 6;

  struct Axis {
    Divisor extent;
    std::int32_t strides[kMaxOperands];
  };

  /// Sets the offset of each operand at position `index` of the axes from `first` on.
  template <int Operands>
  NDRT_INLINE void locate(std::uint32_t index, int first, std::int32_t (&offsets)[Operands]) const {
    for (int k = 0; k < Operands; ++k) offsets[k] = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int axis = first; axis < rank; ++axis) {
      const auto position = static_cast<std::int32_t>(axis + 1 < rank ? axes[axis].extent.peel(index) : index);
      for (int k = 0; k < Operands; ++k) offsets[k] += position * axes[axis].strides[k];
    }
  }

  int rank;
  std::uint32_t size;
  void* data[kMaxOperands];  ///< Null for an operand that is a number.
  Axis axes[kMaxAxes];
};

using GpuLauncher = void (*)(const void* closure, const GpuPlan& piece);

NDRT_API void split_for_gpu(const Plan& plan, GpuLauncher launcher, const void* closure);

/// Cuts `plan` into pieces, and calls `launch_piece(piece)`.
template <class LaunchPiece>
void for_each_gpu_piece(const Plan& plan, const LaunchPiece& launch_piece) {
  const GpuLauncher launcher = [](const void* closure, const GpuPlan& piece) {
    (*static_cast<const LaunchPiece*>(closure))(piece);
  };
  split_for_gpu(plan, launcher, &launch_piece);
}

}  // namespace ndrt::detail
