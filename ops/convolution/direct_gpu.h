#pragma once

// What our GPU kernels share that read dense images where they lie.

#include <ndrt/runtime/detail/gpu_plan.h>

#include "ops/convolution/choice.h"

namespace ndrt::detail {

/// Whether every offset, also one into the padding or past the last tap, fits an int.
bool fits_32_bits(const ConvolutionShape& shape);

/// With the channels last, a thread of a depthwise kernel has this many.
inline constexpr int kDepthwiseLanes = 4;

inline bool suits_depthwise_kernels(const ConvolutionShape& shape) {
  const bool fills_lanes =
      shape.spatial_axes < 3 && shape.filters == shape.groups && shape.groups % kDepthwiseLanes == 0;
  return is_depthwise(shape) && (fills_lanes || !shape.channels_last) && fits_32_bits(shape);
}

inline bool starts_at_lanes(std::initializer_list<const void*> arrays, DType dtype) {
  std::uintptr_t bits = 0;
  for (const void* array : arrays) bits |= reinterpret_cast<std::uintptr_t>(array);
  return bits % (std::uintptr_t{kDepthwiseLanes} * itemsize(dtype)) == 0;
}

/// `parts` holds `count` arrays like `result`, in the type that it is computed in. Their sum goes to `result`.
void add_parts_on_gpu(StreamHandle stream, const void* parts, int count, const ArrayView& result);

/// How a position of a forward or a data pass finds its terms on one axis. For position p, divide p * scale + ahead
/// by `phases`. The remainder is its first tap, which reads the source at the quotient less `behind`. Its further
/// taps are `phases` apart, and read `step` apart.
struct GatherAxis {
  GatherAxis() = default;
  GatherAxis(const ConvolutionShape& shape, bool is_forward, int axis);

  /// A data pass that is both strided and dilated has no such form.
  static bool describes(ConvolutionPass pass, const ConvolutionShape& shape);

  Divisor extent;  ///< Of the result.
  Divisor phases;
  int scale;
  int ahead;
  int behind;
  int step;
  int kernel;
  int source_extent;
};

/// A bit for each tap of each axis says that it falls outside the image. A term is left out if it has any such bit.
struct TapBits {
  static constexpr int kMost = 30;
  static constexpr std::uint32_t kNoTerm = 1U << 30;      ///< Every position has it.
  static constexpr std::uint32_t kNoPosition = 1U << 31;  ///< Every term has it.

  NDRT_INLINE std::uint32_t of_tap(int tap) const { return count == 0 ? 0 : 1U << (first + tap); }

  NDRT_INLINE std::uint32_t outside(int place, int step, int extent) const {
    std::uint32_t bits = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int tap = 0; tap < count; ++tap, place += step)
      bits |= static_cast<std::uint32_t>(static_cast<unsigned>(place) >= static_cast<unsigned>(extent)) << tap;
    return bits << first;
  }

  int first;
  int count;  ///< 0 if no tap can fall outside.
};

}  // namespace ndrt::detail
