#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt::detail {

/// `factor`, which is positive, times the mean of the squares over all axes but one. No square overflows.
NDArray mean_square_per_index(const NDArray& x, std::int64_t axis, double factor);

}  // namespace ndrt::detail
