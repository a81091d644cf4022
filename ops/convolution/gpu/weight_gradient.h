#pragma once

#include "ops/convolution/backend.h"

namespace ndrt::detail {

/// The weight pass in float32. cuDNN's fast engines for it add with atomics, and its others take up to ten times as
/// long.
const ConvolutionBackend& weight_gradient_backend();

}  // namespace ndrt::detail
