#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// `argsort` for one axis of int64 keys that were drawn evenly from [0, 2^63). The CPU can then deal them out by
/// their leading bits, in two passes.
NDArray order_of_uniform_keys(const NDArray& keys);

}  // namespace ndrt::detail
