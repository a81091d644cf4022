#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// Throws unless `call` can change all of `arrays` in place, each of them once.
void check_destinations(const char* call, Arrays arrays);

}  // namespace ndrt::detail
