#pragma once

// The two halves of clip_global_norm. These ops are not in the registry, and are never recorded.

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// The L2 norm, as a float64, over floating arrays on one context, none of them float64.
NDArray global_norm(Arrays arrays);

/// Scales arrays, which must not overlap, by what brings `norm`, a float64, down to `max_norm`. If the norm is not
/// finite, or is small enough, nothing changes.
void limit_norm(Arrays arrays, const NDArray& norm, double max_norm);

}  // namespace ndrt::detail
