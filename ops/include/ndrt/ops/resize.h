#pragma once

// These change the size of images: (batch, channels, spatial axes...), with one to three of those and any strides.

#include <ndrt/ops/op.h>

namespace ndrt {

enum class SampleType { nearest, bilinear };
enum class MultiInputMode { concat, sum };

struct UpSamplingOptions {
  SampleType sample_type = SampleType::nearest;
  MultiInputMode multi_input_mode = MultiInputMode::concat;
};

/// With `nearest`, it repeats each element of the first input `scale` times along each spatial axis, brings the
/// others to that size likewise, and joins them along the channels or adds them. With `bilinear`, the inputs are
/// the data and the weight of a deconvolution of each channel: (channels, 1, k...), with k = 2 * scale - scale % 2.
NDRT_API NDArray upsampling(Arrays inputs, std::int64_t scale, const UpSamplingOptions& options = {});

/// Where the new extents come from.
enum class ResizeMode {
  size,       ///< An axis's scale times its extent, rounded down, or without a scale its given extent.
  odd_scale,  ///< As with a scale, but an odd extent n becomes (n - 1) * scale + 1.
  like,       ///< A second input.
  to_even_down,
  to_even_up,
  to_odd_down,
  to_odd_up,
};

/// The last axis is the width.
struct BilinearResizeOptions {
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::optional<double> scale_height = std::nullopt;
  std::optional<double> scale_width = std::nullopt;
  ResizeMode mode = ResizeMode::size;
  /// The corners' centres stay in place. Otherwise their outer edges do.
  bool align_corners = true;
  std::optional<std::int64_t> depth = std::nullopt;  ///< Of three axes. Without it or its scale, it stays as it is.
  std::optional<double> scale_depth = std::nullopt;
};

/// Linear interpolation along each spatial axis. `like` is for the mode of that name.
NDRT_API NDArray bilinear_resize(const NDArray& x, const BilinearResizeOptions& options, const NDArray& like = {},
                                 const NDArray& out = {});

/// Each shape has an entry for each spatial axis.
struct CropOptions {
  Shape offset = {};         ///< Where the result starts. 0 by default.
  Shape h_w = {};            ///< The result's extents, unless `like` gives them.
  bool center_crop = false;  ///< Takes the middle, whatever `offset` says.
};

/// A view of a part of each image. It is MXNet's `Crop`.
NDRT_API NDArray spatial_crop(const NDArray& x, const CropOptions& options, const NDArray& like = {});

}  // namespace ndrt
