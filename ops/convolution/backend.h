#pragma once

// What the convolution records ask of the code that computes them.

#include <ndrt/ops/op.h>

#include <array>

#include "ops/internal/fused_convolution.h"

namespace ndrt::detail {

/// A checked convolution. With fewer than three spatial axes, the leading entries are those of an axis of extent 1.
struct ConvolutionShape {
  using Spatial = std::array<std::int64_t, 3>;

  int spatial_axes;
  std::int64_t batch;
  std::int64_t channels;  ///< Of all groups, as are the filters.
  std::int64_t filters;
  std::int64_t groups;
  Spatial input;
  Spatial output;
  Spatial kernel;
  Spatial stride;
  Spatial dilate;
  Spatial pad;
  /// Axis 1 of x, the weight and y is the innermost in memory. Their views have it in its usual place.
  bool channels_last = false;

  auto operator<=>(const ConvolutionShape&) const = default;
};

/// Each pass makes one of x, the weight and y from the other two. A deconvolution is a `data` pass.
enum class ConvolutionPass {
  forward,  ///< y from x and the weight.
  data,     ///< The gradient of x, from that of y and the weight.
  weight,   ///< The gradient of the weight, from x and that of y.
};

/// The arrays of a pass, all in one dtype, and none of them empty. `bias` is null, or has an entry for each
/// position on axis 1 of the result.
struct ConvolutionOperands {
  const ArrayView* x;
  const ArrayView* weight;
  const ArrayView* y;
  const ArrayView* bias;
};

/// A library, or kernels of ours.
struct ConvolutionBackend {
  /// The bytes of workspace that it needs, or none if it cannot do this pass or would be the slower choice. It is
  /// also asked for placeholders, and then must not start a GPU.
  std::optional<std::int64_t> (*workspace)(ConvolutionPass pass, const ConvolutionShape& shape, DType dtype,
                                           Context context);
  /// The operands are dense, in the order that `shape` gives. It uses only `call`'s context, stream and workspace.
  /// False if it turns out to have no way to do the pass, and then it has written nothing.
  bool (*run)(const KernelCall& call, ConvolutionPass pass, const ConvolutionShape& shape,
              const ConvolutionOperands& operands);
  bool takes_channels_last = false;
};

/// Null without the library, or if the user has turned it off.
const ConvolutionBackend* onednn_backend();
const ConvolutionBackend* cudnn_backend();

// As `fuse_convolution`.
std::shared_ptr<const FusedConvolution> fuse_convolution_on_cpu(const FusedConvolutionSpec& spec);
std::shared_ptr<const FusedConvolution> fuse_convolution_on_gpu(const FusedConvolutionSpec& spec);

}  // namespace ndrt::detail
