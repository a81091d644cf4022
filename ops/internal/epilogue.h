#pragma once

// The activation that an inference kernel applies to a result before it writes it.

#include <ndrt/runtime/ndarray.h>

#include <limits>

namespace ndrt::detail {

/// A negative value is multiplied by its slope, and the result is clipped. NaN stays NaN. The default does nothing.
struct Epilogue {
  double slope = 1;
  NDArray slopes = {};  ///< If it is defined, it has a slope for each channel, in place of `slope`.
  double lowest = -std::numeric_limits<double>::infinity();
  double highest = std::numeric_limits<double>::infinity();
};

/// The epilogue of `x * scale + shift + residual`, in one pass. `scale` and `shift` have an entry for each position
/// on axis 1, and are float32 for half types. Any of the three may be undefined. The result goes to `out`, which
/// may be `x` or `residual` itself. It is fastest if the three have one layout. It has no gradient.
void scale_channels(const NDArray& x, const NDArray& scale, const NDArray& shift, const NDArray& residual,
                    const Epilogue& epilogue, const NDArray& out);

}  // namespace ndrt::detail
