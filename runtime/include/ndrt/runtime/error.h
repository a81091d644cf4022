#pragma once

#include <ndrt/runtime/config.h>

#include <optional>
#include <stdexcept>
#include <string>

// Xlib's macro would replace the name of our class. As a type, it serves X's own headers and users as before.
#ifdef Status
#undef Status
using Status = int;
#endif

namespace ndrt {

/// What went wrong, for callers that react to a failure. The numbers never change.
enum class ErrorKind {
  value = 1,          ///< A bad shape, axis, option or element.
  type = 2,           ///< A dtype or attribute type that does not fit.
  index = 3,          ///< An index out of range.
  not_found = 4,      ///< An unknown op, attribute or name.
  state = 5,          ///< A call that is not valid at this point.
  deferred = 6,       ///< A parameter whose shape is not known yet.
  io = 7,             ///< The operating system refused a read or a write.
  format = 8,         ///< A damaged or foreign file.
  out_of_memory = 9,  ///< No memory, even with the caches emptied.
  device = 10,        ///< No usable GPU, or a failed CUDA call.
  device_fault = 11,  ///< A kernel crashed, and the GPU is lost to this process.
};

/// The one exception that ndrt throws.
class NDRT_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, int system_code = 0);

  ErrorKind kind() const noexcept { return kind_; }
  /// The errno behind an `io` error, or 0.
  int system_code() const noexcept { return system_code_; }

 private:
  ErrorKind kind_;
  int system_code_;
};

/// The result of a call that does not throw. It is true on success.
class [[nodiscard]] Status {
 public:
  Status() = default;
  explicit Status(const Error& error) noexcept : error_(error) {}

  explicit operator bool() const noexcept { return !error_; }
  /// Null on success.
  const Error* error() const noexcept { return error_ ? &*error_ : nullptr; }

 private:
  std::optional<Error> error_;
};

}  // namespace ndrt
