#pragma once

#include <ndrt/runtime/detail/gpu_plan.h>

#include "ops/convolution/backend.h"

namespace ndrt::detail {

/// One spatial axis of a convolution, for a kernel that counts in 32 bits.
struct SlidingAxis {
  static SlidingAxis of(const ConvolutionShape& shape, int axis) {
    const auto own = [axis](const ConvolutionShape::Spatial& entries) { return static_cast<int>(entries[axis]); };
    return {Divisor(own(shape.output)), Divisor(own(shape.kernel)), own(shape.input),
            own(shape.stride),          own(shape.dilate),          own(shape.pad)};
  }

  Divisor output;
  Divisor kernel;
  int input;
  int stride;
  int dilate;
  int pad;
};

}  // namespace ndrt::detail
