#pragma once

#include "ops/core/families.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {

// The files of this family, which layer_ops joins.
OpList layer_activation_ops();
OpList layer_glue_ops();
OpList layer_normalization_ops();

inline void require_floating(const NDArray& x) {
  if (!is_floating(x.dtype())) fail(ErrorKind::type, "expected a floating dtype, got {}", x.dtype());
}

}  // namespace ndrt::detail
