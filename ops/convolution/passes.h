#pragma once

// Runs one pass of a convolution on the backend that suits it.

#include "ops/convolution/backend.h"

namespace ndrt::detail {

inline std::int64_t volume(const ConvolutionShape::Spatial& extents) {
  return extents[0] * extents[1] * extents[2];
}

// Views that move axis 1 to the end, and back.
NDArray with_channels_last(const NDArray& x);
NDArray with_channels_first(const NDArray& x);

/// Whether a pass on `image` in `dtype` is faster with `shape.channels_last`.
bool suits_channels_last(const ConvolutionShape& shape, const NDArray& image, DType dtype);

/// `image` itself, or the copy that each pass would otherwise make.
NDArray laid_out(const ConvolutionShape& shape, const NDArray& image);

/// Gives the third of x, the weight and y. A forward pass takes x and the weight, a data pass y and the weight, and
/// a weight pass x and y. They may have any strides, and the result is laid out as `shape` says. It has no
/// gradient.
NDArray run_pass(ConvolutionPass pass, const ConvolutionShape& shape, const NDArray& first, const NDArray& second,
                 const NDArray& bias = {});

/// Our GEMM on unfolded patches. It does every pass on either device.
const ConvolutionBackend& patches_backend();

/// Whether each group has one channel, and so few filters that a matrix product would not pay.
inline bool is_depthwise(const ConvolutionShape& shape) {
  return shape.channels == shape.groups && shape.filters / shape.groups <= 4 && !shape.channels_last;
}

// Our direct kernels for those.
const ConvolutionBackend& depthwise_on_cpu();
const ConvolutionBackend& depthwise_on_gpu();

/// Our kernel for a forward or a data pass in float32, with the channels first.
const ConvolutionBackend& float32_gather_on_gpu();

}  // namespace ndrt::detail
