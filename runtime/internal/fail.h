#pragma once

// Not for .cu files: fmt does not compile there.

#include <fmt/format.h>
#include <fmt/ranges.h>  // From fmt 11 on, fmt::join is here.
#include <ndrt/fmt.h>
#include <ndrt/runtime/error.h>
#include <ndrt/runtime/reporter.h>

#include <string>
#include <string_view>
#include <vector>

namespace ndrt::detail {

template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, fmt::format_string<Arguments...> format,
                                                 Arguments&&... arguments) {
  throw Error(kind, fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// The exception that is being handled, with its own message.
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

/// What `describe()` returns or, if it throws, `fallback`: for printing, which must work in a destructor.
template <class Describe>
std::string text_or(const char* fallback, const Describe& describe) noexcept {
  try {
    return describe();
  } catch (...) {
    return fallback;  // Short enough to need no allocation.
  }
}

void warn(std::string_view message) noexcept;

/// An error that a kernel reported. It names its own op, so the call that happens to meet it adds no name.
class ReportedError : public Error {
 public:
  explicit ReportedError(const Error& error) : Error(error) {}
};

/// The error that a kernel has written to `status`.
Error error_of(const KernelStatus& status);

/// "; did you mean 'x'?" for the candidate closest to `name`, or nothing if none is close.
std::string suggest(std::string_view name, const std::vector<std::string_view>& candidates);

/// "512 B", "1.5 MiB".
NDRT_API std::string describe_bytes(std::int64_t bytes);

}  // namespace ndrt::detail
