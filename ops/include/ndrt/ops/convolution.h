#pragma once

// Convolutions over one to three spatial axes. Data is (batch, channels, spatial axes...), with any strides.

#include <ndrt/ops/op.h>

namespace ndrt {

/// Each shape has an entry for each spatial axis, or none for the default.
struct ConvolutionOptions {
  Shape stride = {};  ///< 1 by default.
  Shape dilate = {};  ///< 1 by default.
  Shape pad = {};     ///< Zeros on both sides. 0 by default.
  std::int64_t num_group = 1;
};

/// `weight` is (filters, channels / num_group, kernel...), and `bias`, if it is defined, (filters).
NDRT_API NDArray convolution(const NDArray& x, const NDArray& weight, const NDArray& bias = {},
                             const ConvolutionOptions& options = {});

struct DeconvolutionOptions {
  Shape stride = {};
  Shape dilate = {};
  Shape pad = {};
  Shape adj = {};  ///< Added to the end of each spatial axis of the result.
  std::int64_t num_group = 1;
};

/// The transpose of `convolution`. `weight` is (channels, filters / num_group, kernel...).
NDRT_API NDArray deconvolution(const NDArray& x, const NDArray& weight, const NDArray& bias = {},
                               const DeconvolutionOptions& options = {});

}  // namespace ndrt
