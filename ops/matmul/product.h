#pragma once

#include <ndrt/ops/matmul.h>

namespace ndrt::detail {

/// For operands that have two axes or more, and agree. A transpose exchanges the last two.
NDArray matrix_product(const NDArray& a, const NDArray& b, const DotOptions& options = {});

/// `x` times the transpose of `weight`, plus `bias` unless that is undefined. The shapes must agree.
NDArray affine(const NDArray& x, const NDArray& weight, const NDArray& bias);

}  // namespace ndrt::detail
