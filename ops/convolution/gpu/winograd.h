#pragma once

// Where cuDNN's engines for Winograd's method pay. They get the layers that winograd_passes.h does not take.

#include <algorithm>

#include "ops/convolution/backend.h"

namespace ndrt::detail {

/// Whether the method applies, with enough channels and positions to pay for its transforms.
inline bool suits_winograd(const ConvolutionShape& shape) {
  constexpr ConvolutionShape::Spatial kOnes{1, 1, 1};
  const std::int64_t narrowest = std::min(shape.channels, shape.filters);
  const auto is_square = [&](std::int64_t side) {
    return shape.kernel == ConvolutionShape::Spatial{1, side, side};
  };
  return shape.spatial_axes == 2 && shape.groups == 1 && shape.stride == kOnes && shape.dilate == kOnes &&
         shape.batch * shape.output[1] * shape.output[2] >= 2048 &&
         ((is_square(3) && narrowest >= 128) || (is_square(5) && narrowest >= 64));
}

}  // namespace ndrt::detail
