#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt::detail {

/// `x`, which is float32 or float64, over sqrt(mean(square(x)) + eps) along some axes. With `centred`,
/// the mean is subtracted first. Nothing overflows or underflows on the way.
NDArray normalize(const NDArray& x, const Axes& axes, double eps, bool centred);

/// `factor`, which is positive, times the mean of the squares over all axes but one. No square overflows.
NDArray mean_square_per_index(const NDArray& x, std::int64_t axis, double factor);

}  // namespace ndrt::detail
