#pragma once

// Which backend runs a pass, and in which layout. Only shapes decide, so that the bits of a result do not vary.

#include "ops/convolution/backend.h"

namespace ndrt::detail {

inline std::int64_t volume(const ConvolutionShape::Spatial& extents) {
  return extents[0] * extents[1] * extents[2];
}

/// Whether each group has one channel, and so few filters that a matrix product would not pay.
inline bool is_depthwise(const ConvolutionShape& shape) {
  return shape.channels == shape.groups && shape.filters / shape.groups <= 4;
}

/// Our GEMM on unfolded patches. It does every pass on either device.
const ConvolutionBackend& patches_backend();

// Our direct kernels. One that gathers does the forward and the data pass.
const ConvolutionBackend& depthwise_on_cpu();
const ConvolutionBackend& depthwise_gather_on_gpu();
const ConvolutionBackend& depthwise_weight_on_gpu();
const ConvolutionBackend& float32_gather_on_gpu();

/// What to try before our GEMM, the fastest first. Any may be null.
std::array<const ConvolutionBackend*, 4> backends_for(ConvolutionPass pass, const ConvolutionShape& shape,
                                                      Context context);

/// Whether to set `shape.channels_last`, given whether the pass's image is laid out so already. No array is empty.
bool suits_channels_last(ConvolutionPass pass, ConvolutionShape shape, DType dtype, Context context,
                         bool is_so_already);

}  // namespace ndrt::detail
