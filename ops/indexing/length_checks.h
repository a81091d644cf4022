#pragma once

// What every op that takes the lengths of its samples checks.

#include <ndrt/runtime/array_view.h>

#include <optional>

#include "runtime/internal/fail.h"

namespace ndrt::detail {

/// MXNet's flag `use_NAME` is not needed, but must not contradict the inputs.
inline void check_length_flag(std::optional<bool> flag, bool is_given, const char* name = "sequence_length") {
  if (flag.value_or(is_given) == is_given) return;
  fail(ErrorKind::value,
       "use_{0} is {1}, but {0} is {2}; leave the flag out, since lengths that are given are always used", name,
       !is_given, is_given ? "given" : "missing");
}

inline void check_a_length_for_each(const ArrayView& lengths, std::int64_t samples) {
  if (lengths.shape() == Shape{samples} && lengths.dtype() != DType::bool_) return;
  fail(ErrorKind::value, "expected a length for each of {} samples, got {} of shape {}", samples, lengths.dtype(),
       lengths.shape());
}

}  // namespace ndrt::detail
