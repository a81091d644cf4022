#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt::inline v1::detail {

/// `x`, which is float32 or float64, over sqrt(mean(square(x)) + eps) along some axes. If it is to be `centred`,
/// its mean is taken from it first. Nothing overflows or underflows on the way.
NDArray normalize(const NDArray& x, const Axes& axes, double eps, bool centred);

}  // namespace ndrt::inline v1::detail
