#pragma once

#include <ndrt/runtime/error.h>

namespace ndrt::detail {

/// For a handler: the current exception, in its own words.
NDRT_API Status status_of_exception() noexcept;

template <class Action>
Status status_of(const Action& action) noexcept {
  try {
    action();
    return {};
  } catch (...) {
    return status_of_exception();
  }
}

}  // namespace ndrt::detail
