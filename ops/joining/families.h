#pragma once

#include "ops/core/families.h"

namespace ndrt::detail {

// The parts of `joining_ops`.
OpList concat_ops();
OpList pad_ops();

}  // namespace ndrt::detail
