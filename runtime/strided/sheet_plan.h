#pragma once

#include <ndrt/runtime/detail/gpu_plan.h>

namespace ndrt::detail {

/// Lays a copy out as one matrix, however short its single axes are. The columns are the destination's fastest
/// axes, and the rows are all the others, in the source's order. As in map_plan.h, it is cut into tiles whose rows
/// are moved back to start at aligned addresses.
struct SheetPlan {
  static constexpr int kThreads = 256;
  enum Side { kDestination, kSource };

  /// `plan` fits a GpuPlan, and has the operands of a copy and at least two axes. The destination's rows are dense.
  explicit SheetPlan(const Plan& plan);

  /// Several axes, counted through as one.
  struct Axes {
    struct Axis {
      Divisor extent;
      std::int32_t strides[2];
    };

    NDRT_INLINE void locate(std::uint32_t index, std::int32_t (&offsets)[2]) const {
      offsets[0] = offsets[1] = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
      for (int i = 0; i < rank; ++i) {
        const auto position = static_cast<std::int32_t>(axes[i].extent.peel(index));
        for (int side = 0; side < 2; ++side) offsets[side] += position * axes[i].strides[side];
      }
    }

    int rank = 0;
    std::int32_t size = 1;
    Axis axes[GpuPlan::kMaxAxes]{};
  };

  void* destination;
  const void* source;
  Axes columns;
  Axes rows;

  std::int32_t tile_columns;
  Divisor tile_rows;
  std::int32_t most_skew;
  Divisor packets_in_row;
  /// Neighbouring threads read this many columns, then go down the rows, and then take the next run.
  Divisor run;
  std::int32_t runs_at_once;

  /// Blocks count through a band's tiles along a row, then down the rows, then through the bands.
  Divisor band_width;
  Divisor band_height;
  std::uint32_t tiles;

  /// Shared memory has the offsets of a tile's columns and rows, and then the tile.
  std::int32_t table_bytes;
  std::int32_t pitch;
  std::uint32_t shared_bytes;
};

}  // namespace ndrt::detail
