#pragma once

// Convolutions and pools as layers. A size has an entry for each spatial axis, or one for all. An empty `layout` is
// "NCW", "NCHW" or "NCDHW". With "NWC", "NHWC" or "NDHWC" the channels are last, in a weight too.

#include <ndrt/gluon/block.h>

namespace ndrt::gluon::nn {

struct ConvOptions {
  Shape strides = {1};
  Shape padding = {0};
  Shape output_padding = {0};  ///< For a transpose: added to the end of each spatial axis.
  Shape dilation = {1};
  std::int64_t groups = 1;
  std::string layout = {};
  std::string activation = {};  ///< None if it is empty.
  bool use_bias = true;
  init::Initializer weight_initializer = {};
  init::Initializer bias_initializer = init::Zero();
  std::int64_t in_channels = 0;  ///< 0 takes it from the first input.
};

class NDRT_API ConvBlock : public LayerBlock {
 public:
  /// (channels, in_channels / groups, kernel...), or for a transpose (in_channels, channels / groups, kernel...).
  Parameter weight() const { return parameter(0); }
  std::optional<Parameter> bias() const;

 protected:
  ConvBlock(int spatial_axes, bool is_transposed, std::int64_t channels, const Shape& kernel_size,
            const ConvOptions& options, const BlockOptions& block);
};

template <int SpatialAxes, bool IsTransposed = false>
struct Conv : ConvBlock {
  static_assert(SpatialAxes >= 1 && SpatialAxes <= 3);

  Conv(std::int64_t channels, const Shape& kernel_size, const ConvOptions& options = {},
       const BlockOptions& block = {})
      : ConvBlock(SpatialAxes, IsTransposed, channels, kernel_size, options, block) {}
};

using Conv1D = Conv<1>;
using Conv2D = Conv<2>;
using Conv3D = Conv<3>;
using Conv1DTranspose = Conv<1, true>;
using Conv2DTranspose = Conv<2, true>;
using Conv3DTranspose = Conv<3, true>;

enum class PoolKind { max, avg, global_max, global_avg };

struct PoolOptions {
  Shape strides = {};  ///< The pool's size if it is empty.
  Shape padding = {0};
  std::string layout = {};
  bool ceil_mode = false;         ///< Adds a window for what is left over at the end of an axis.
  bool count_include_pad = true;  ///< Whether a mean counts the padding in its divisor.
};

class NDRT_API PoolBlock : public LayerBlock {
 protected:
  PoolBlock(int spatial_axes, PoolKind kind, const Shape& pool_size, const PoolOptions& options,
            const BlockOptions& block);
};

template <int SpatialAxes, PoolKind Kind>
struct Pool : PoolBlock {
  static_assert(SpatialAxes >= 1 && SpatialAxes <= 3);
  static constexpr bool kIsGlobal = Kind == PoolKind::global_max || Kind == PoolKind::global_avg;

  explicit Pool(const Shape& pool_size = {2}, const PoolOptions& options = {}, const BlockOptions& block = {})
    requires(!kIsGlobal)
      : PoolBlock(SpatialAxes, Kind, pool_size, options, block) {}

  /// The spatial axes stay, with extent 1.
  explicit Pool(const std::string& layout = {}, const BlockOptions& block = {})
    requires kIsGlobal
      : PoolBlock(SpatialAxes, Kind, {}, {.layout = layout}, block) {}
};

using MaxPool1D = Pool<1, PoolKind::max>;
using MaxPool2D = Pool<2, PoolKind::max>;
using MaxPool3D = Pool<3, PoolKind::max>;
using AvgPool1D = Pool<1, PoolKind::avg>;
using AvgPool2D = Pool<2, PoolKind::avg>;
using AvgPool3D = Pool<3, PoolKind::avg>;
using GlobalMaxPool1D = Pool<1, PoolKind::global_max>;
using GlobalMaxPool2D = Pool<2, PoolKind::global_max>;
using GlobalMaxPool3D = Pool<3, PoolKind::global_max>;
using GlobalAvgPool1D = Pool<1, PoolKind::global_avg>;
using GlobalAvgPool2D = Pool<2, PoolKind::global_avg>;
using GlobalAvgPool3D = Pool<3, PoolKind::global_avg>;

/// Extends images by their mirror images: by one number on each side, or by two for each of the four axes.
struct NDRT_API ReflectionPad2D : LayerBlock {
  explicit ReflectionPad2D(const Shape& padding = {0}, const BlockOptions& block = {});
};

}  // namespace ndrt::gluon::nn
