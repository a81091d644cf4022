#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// Dispatch tells the query in progress, if there is one, of each kernel that it would have run.
void note_kernel_needs(Arrays saved, std::int64_t workspace_bytes);

}  // namespace ndrt::detail
