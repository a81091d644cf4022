#pragma once

// What our implicit GEMMs can index.

#include <algorithm>

#include "ops/convolution/backend.h"

namespace ndrt::detail {

/// Counts and offsets are 32 bits, with room for a tile that sticks out.
inline constexpr std::int64_t kMostIndex = (std::int64_t{1} << 31) - (1 << 20);

/// The most that the kernel's three extents may add up to. Each position along each axis has a bit in a mask.
inline constexpr int kMostKernelExtents = 31;

/// Grids are planned for this many on every GPU, so that the order of the sums does not depend on the card.
inline constexpr int kPlannedMultiprocessors = 132;

/// Whether every coordinate that a window reaches fits 32 bits.
inline bool has_small_coordinates(const ConvolutionShape& shape) {
  const auto is_small = [](const ConvolutionShape::Spatial& entries) {
    return std::ranges::max(entries) <= kMostIndex / 8;
  };
  return is_small(shape.input) && is_small(shape.stride) && is_small(shape.dilate) && is_small(shape.pad);
}

}  // namespace ndrt::detail
