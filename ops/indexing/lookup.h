#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// For gather_nd of single elements. Joining the indices first would move more bytes than the elements have.
inline constexpr int kMostCoordinates = 4;

void gather_elements_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
