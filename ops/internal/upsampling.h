#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// The kernel behind `upsampling` of one input with sample_type `nearest`. It takes the same options, and unlike
/// that composite it writes straight to `out`.
const OpDef& nearest_upsampling_op();

}  // namespace ndrt::detail
