#pragma once

// Reads a stored call, such as a graph's node, whether it was made by name or through the typed function.

#include <ndrt/ops/convolution.h>

namespace ndrt::detail {

/// The options with which `convolution` gives the same result from the same inputs. None for another op, or for a
/// layout with the channels last.
std::optional<ConvolutionOptions> convolution_options(const OpDef& op, const void* options);

/// Likewise. None too if `target_shape` makes the padding depend on the input.
std::optional<DeconvolutionOptions> deconvolution_options(const OpDef& op, const void* options);

}  // namespace ndrt::detail
