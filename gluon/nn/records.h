#pragma once

// What the files with the records of `nn` share.

#include <ndrt/gluon/nn.h>

#include "gluon/internal/layer.h"

namespace ndrt::detail {

namespace nn = gluon::nn;

using LayerList = std::vector<const LayerDef*>;

LayerList activation_layers();
LayerList convolution_layers();
LayerList normalization_layers();
LayerList pooling_layers();

/// What a layer without a description of its own has between its brackets, as a block without children does.
inline constexpr const char* kNoChildren = "\n\n";

}  // namespace ndrt::detail
