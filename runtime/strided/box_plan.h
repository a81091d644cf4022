#pragma once

#include <ndrt/runtime/detail/gpu_plan.h>

namespace ndrt::detail {

/// Cuts a copy into equal boxes that span several axes, so that both arrays are touched in long runs however
/// short their single axes are. The last box along an axis is moved back to fit, and copies some elements twice.
struct BoxPlan {
  static constexpr int kItems = 8;
  static constexpr int kMostThreads = 512;
  enum Side { kDestination, kSource };

  /// `plan` fits a GpuPlan, and has the operands of a copy.
  explicit BoxPlan(const Plan& plan);

  struct Place {
    std::int32_t offset;
    std::uint32_t shared;
  };

  /// Where element `item` of a box is, counting in the order of one side's memory.
  NDRT_INLINE Place place(Side side, std::uint32_t item) const {
    Place found{0, 0};
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int i = 0; i < inner_rank; ++i) {
      const Inner& axis = inner[side][i];
      const std::uint32_t position = axis.extent.peel(item);
      found.offset += static_cast<std::int32_t>(position) * axis.stride;
      found.shared += position * axis.shared_stride;
    }
    return found;
  }

  /// The offset of a box's corner on each side.
  NDRT_INLINE void locate(std::uint32_t box, std::int32_t (&corner)[2]) const {
    corner[0] = corner[1] = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int i = 0; i < outer_rank; ++i) {
      const Outer& axis = outer[i];
      const std::int32_t start =
          smaller(static_cast<std::int32_t>(axis.boxes.peel(box)) * axis.step, axis.last_start);
      for (int side = 0; side < 2; ++side) corner[side] += start * axis.strides[side];
    }
  }

  struct Inner {
    Divisor extent;
    std::int32_t stride;
    std::uint32_t shared_stride;
  };

  struct Outer {
    Divisor boxes;
    std::int32_t step;
    std::int32_t last_start;
    std::int32_t strides[2];
  };

  void* destination;
  const void* source;
  std::uint32_t volume = 1;
  std::uint32_t shared_elements = 1;
  std::uint32_t boxes = 1;
  bool shares_sectors = false;  ///< Whether some 32 bytes of the destination belong to two boxes.
  int inner_rank = 0;
  int outer_rank = 0;
  Inner inner[2][GpuPlan::kMaxAxes]{};
  Outer outer[GpuPlan::kMaxAxes]{};
};

}  // namespace ndrt::detail
