#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt::detail {

/// A view without the two axes, and with their main diagonal as its last.
NDArray main_diagonal(const NDArray& x, std::int64_t axis1, std::int64_t axis2);

}  // namespace ndrt::detail
