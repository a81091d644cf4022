#pragma once

#include <iosfwd>
#include <string>

namespace ndrt::detail {

/// What `describe()` returns or, if it throws, `fallback`: for printing, which must work in a destructor.
template <class Describe>
std::string text_or(const char* fallback, const Describe& describe) noexcept {
  try {
    return describe();
  } catch (...) {
    return fallback;  // Short enough to need no allocation.
  }
}

}  // namespace ndrt::detail
