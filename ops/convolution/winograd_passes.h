#pragma once

// The three passes of a large 3x3 convolution in float32, in *patches* of 4x4 results. Winograd's method makes each
// from 36 products per channel and filter, in place of 144.

#include <algorithm>

#include "ops/convolution/choice.h"

namespace ndrt::detail {

const ConvolutionBackend& winograd_on_cpu();
const ConvolutionBackend& winograd_weight_on_cpu();
const ConvolutionBackend& winograd_on_gpu();

namespace winograd {

/// Also of an operand with the channels last, which is not dense in the order of its axes.
inline float* floats_of(const ArrayView& view) { return reinterpret_cast<float*>(address(view)); }

/// A pass as a correlation. The data's gradient is one of y, with the kernel turned by half a circle.
struct Correlation {
  using Pair = std::array<std::int64_t, 2>;

  Correlation(ConvolutionPass pass, const ConvolutionShape& shape) : is_turned(pass == ConvolutionPass::data) {
    channels = is_turned ? shape.filters : shape.channels;
    filters = is_turned ? shape.channels : shape.filters;
    for (int axis = 0; axis < 2; ++axis) {
      source[axis] = (is_turned ? shape.output : shape.input)[axis + 1];
      result[axis] = (is_turned ? shape.input : shape.output)[axis + 1];
      pad[axis] = is_turned ? 2 - shape.pad[axis + 1] : shape.pad[axis + 1];
      grid[axis] = ceil_div(result[axis], 4);
    }
  }

  std::int64_t patches_of_image() const { return grid[0] * grid[1]; }

  bool is_turned;
  std::int64_t channels;
  std::int64_t filters;
  Pair source;
  Pair result;
  Pair pad;
  Pair grid;  ///< Of the patches.
};

/// Whether the method applies, with enough channels and patches to pay for its transforms.
inline bool pays(ConvolutionPass pass, const ConvolutionShape& shape, DType dtype, std::int64_t fewest_patches) {
  constexpr std::int64_t kFewestChannels = 32;
  constexpr ConvolutionShape::Spatial kOnes{1, 1, 1};
  if (dtype != DType::float32 || shape.spatial_axes != 2 || shape.groups != 1 || shape.stride != kOnes ||
      shape.dilate != kOnes || shape.kernel != ConvolutionShape::Spatial{1, 3, 3} ||
      std::ranges::max(shape.pad) > 2)
    return false;
  const Correlation sizes(pass, shape);
  // Patches that hang over the edge take as long as whole ones.
  return std::min(shape.channels, shape.filters) >= kFewestChannels &&
         shape.batch * sizes.patches_of_image() >= fewest_patches &&
         sizes.result[0] * sizes.result[1] >= 9 * sizes.patches_of_image();
}

}  // namespace winograd
}  // namespace ndrt::detail
