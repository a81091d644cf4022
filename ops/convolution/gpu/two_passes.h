#pragma once

#include "ops/convolution/backend.h"

namespace ndrt::detail::fused {

/// A convolution and then a pass for the epilogue, for what our fused kernels cannot take or are slower at. Half
/// types stay channels-last on cuDNN.
class TwoPasses final : public FusedConvolution {
 public:
  explicit TwoPasses(FusedConvolutionSpec spec);

  const FusedConvolutionSpec& spec() const { return spec_; }
  /// None for a call that is wrong or empty, or whose coordinates are too large for our kernels.
  std::optional<ConvolutionShape> shape_for(const NDArray& x, const NDArray& residual, const NDArray& out) const;
  /// Whether cuDNN would take it on the tensor cores, with the channels last.
  bool has_engine(ConvolutionShape shape) const;

  bool prefers_channels_last(const Shape&) const override { return true; }
  void run(const NDArray& x, const NDArray& residual, const NDArray& out) const override;

 private:
  FusedConvolutionSpec spec_;
};

}  // namespace ndrt::detail::fused
