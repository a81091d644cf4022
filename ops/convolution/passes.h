#pragma once

// Runs one pass of a convolution on the backend that suits it.

#include "ops/convolution/backend.h"

namespace ndrt::detail {

// Views that move axis 1 to the end, and back.
NDArray with_channels_last(const NDArray& x);
NDArray with_channels_first(const NDArray& x);

/// Sets `shape.channels_last` if the pass is faster so. `image` is its x or y.
void choose_layout(ConvolutionPass pass, ConvolutionShape& shape, const NDArray& image, DType dtype);

/// `image` itself, or the copy that each pass would otherwise make.
NDArray laid_out(const ConvolutionShape& shape, const NDArray& image);

/// Gives the third of x, the weight and y. A forward pass takes x and the weight, a data pass y and the weight, and
/// a weight pass x and y. They may have any strides, and the result is laid out as `shape` says. It has no
/// gradient.
NDArray run_pass(ConvolutionPass pass, const ConvolutionShape& shape, const NDArray& first, const NDArray& second,
                 const NDArray& bias = {});

}  // namespace ndrt::detail
