#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// `argsort` for one axis of int64 keys that were drawn evenly from [0, 2^63). The CPU can then deal them out by
/// their leading bits, in two passes, and the GPU sorts by those bits alone before it breaks the few ties.
NDArray order_of_uniform_keys(const NDArray& keys);

inline constexpr int kTrailingBits = 32;
/// From the keys, and their order without the trailing bits, to their whole order.
void break_ties_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
