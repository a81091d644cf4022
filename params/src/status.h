#pragma once

#include <ndrt/runtime/error.h>

#include <new>

namespace ndrt::inline v1::detail {

/// Made when the library loads, and never destroyed: there may be no memory to make it with when it is needed.
const Error& out_of_memory_error() noexcept;

template <class Action>
Status status_of(const Action& action) noexcept {
  try {
    action();
    return {};
  } catch (const Error& error) {
    return Status(error);
  } catch (const std::exception&) {
    return Status(out_of_memory_error());
  }
}

}  // namespace ndrt::inline v1::detail
