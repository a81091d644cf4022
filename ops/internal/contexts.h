#pragma once

#include <ndrt/runtime/context.h>

namespace ndrt::detail {

/// Whether one kernel can take arrays of both contexts. The CPU's share their memory, and mix as they do in MXNet.
constexpr bool can_mix(Context a, Context b) { return a == b || !(a.is_gpu() || b.is_gpu()); }

}  // namespace ndrt::detail
