#pragma once

#include "ops/core/families.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail {

// The files of this family, which layer_ops joins.
OpList layer_activation_ops();
OpList layer_glue_ops();
OpList layer_normalization_ops();

inline void require_floating(const NDArray& x) {
  if (!is_floating(x.dtype())) fail(ErrorKind::type, "expected a floating dtype, got {}", x.dtype());
}

/// MXNet's flag is not needed, but must not contradict the inputs.
inline void check_length_flag(std::optional<bool> use_sequence_length, bool has_lengths) {
  if (use_sequence_length.value_or(has_lengths) == has_lengths) return;
  fail(ErrorKind::value, "use_sequence_length is {}, but sequence_length is {}; leave the flag out", !has_lengths,
       has_lengths ? "given" : "missing");
}

}  // namespace ndrt::inline v1::detail
