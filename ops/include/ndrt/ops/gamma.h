#pragma once

#include <ndrt/runtime/ndarray.h>

#include <optional>

namespace ndrt::random {

struct GammaOptions {
  Shape shape;                                ///< Of the draws from each distribution. It follows that of `alpha`.
  std::optional<DType> dtype = std::nullopt;  ///< By default that of the parameters.
};

/// Draws from gamma distributions with shapes `alpha` and scales `beta`, two arrays of one shape. A negative
/// parameter gives NaN.
NDRT_API NDArray gamma(const NDArray& alpha, const NDArray& beta, const GammaOptions& options = {});

}  // namespace ndrt::random
