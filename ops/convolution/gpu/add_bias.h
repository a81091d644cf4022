#pragma once

#include <ndrt/runtime/array_view.h>
#include <ndrt/runtime/execution.h>

namespace ndrt::detail {

/// Adds to each element of `y` the entry of `bias` for its position on axis 1. `y` is dense or channels-last
/// without gaps, and not empty.
void add_bias_on_gpu(StreamHandle stream, const ArrayView& y, const ArrayView& bias);

}  // namespace ndrt::detail
