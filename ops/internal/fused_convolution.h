#pragma once

// A convolution for inference, whose weights are constant and can be laid out once for the kernel that uses them.

#include <ndrt/ops/convolution.h>

#include "ops/internal/epilogue.h"

namespace ndrt::detail {

/// The epilogue of `convolution(x, weight) * scale + bias + residual`. `scale` and `bias` have an entry for each
/// filter, and are float32 for half types. Either may be undefined.
struct FusedConvolutionSpec {
  ConvolutionOptions options;
  NDArray weight;  ///< Its context and dtype are those of the calls.
  NDArray scale;
  NDArray bias;
  bool has_residual = false;
  Epilogue epilogue;
  NDArray packed = {};  ///< What `pack_weight_in_place` gave. `weight` is then a placeholder.
};

/// One serves every input shape, and threads may share it.
class FusedConvolution {
 public:
  virtual ~FusedConvolution() = default;

  /// Whether it is faster on an input of this shape with the channels innermost in memory, in `x`, `residual` and
  /// `out`, than with all three dense.
  virtual bool prefers_channels_last(const Shape& x) const = 0;

  /// Any strides are right. `out` overlaps neither input, unless it is `residual` itself. On a GPU, a call can be
  /// captured in a CUDA graph once one with the same shapes and strides has run.
  virtual void run(const NDArray& x, const NDArray& residual, const NDArray& out) const = 0;
};

/// Null if this device has nothing faster for it than `convolution` and `scale_channels`.
std::shared_ptr<const FusedConvolution> fuse_convolution(const FusedConvolutionSpec& spec);

}  // namespace ndrt::detail
