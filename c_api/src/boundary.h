#pragma once

// What every C function does on the way in and out: it checks pointers, enters the thread's streams, and turns
// exceptions into statuses.

#include <cxxabi.h>
#include <ndrt/c_api.h>
#include <ndrt/runtime/execution.h>
#include <ndrt/runtime/ndarray.h>

#include <forward_list>
#include <span>

#include "runtime/internal/fail.h"

struct ndrt_array {
  ndrt::NDArray array;
};

namespace ndrt::detail::c {

/// A bad argument of a C function, whose name the message will get.
class BadArgument : public Error {
 public:
  using Error::Error;
};

/// For a handler: keeps the message of the current exception, and returns its status.
ndrt_status note_failure(const char* function) noexcept;

template <class Body>
__attribute__((no_sanitize("undefined"))) ndrt_status guarded(const char* function, const Body& body) {
  try {
    body();
    return NDRT_OK;
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread is being cancelled, and swallowing that aborts the process.
  } catch (...) {
    return note_failure(function);
  }
}

/// Scopes that last for one call, so that a stream may be destroyed between any two.
std::forward_list<StreamScope> enter_thread_streams();

/// `guarded`, for a function that may queue work.
template <class Body>
ndrt_status on_streams(const char* function, const Body& body) {
  return guarded(function, [&] {
    const auto scopes = enter_thread_streams();
    body();
  });
}

[[noreturn]] void refuse_null(const char* name);

template <class T>
T& present(T* pointer, const char* name) {
  if (pointer == nullptr) refuse_null(name);
  return *pointer;
}

inline const char* text_of(const char* text, const char* name) { return &present(text, name); }
inline const NDArray& array_of(const ndrt_array* handle, const char* name = "array") {
  return present(handle, name).array;
}

template <class T>
std::span<T> list_of(T* first, std::size_t count, const char* name) {
  return {count == 0 ? first : &present(first, name), count};
}

/// Null handles become undefined arrays.
std::vector<NDArray> optional_arrays(ndrt_array* const* handles, std::size_t count, const char* name);
std::vector<NDArray> arrays_of(ndrt_array* const* handles, std::size_t count, const char* name);

/// Sets `*result` to what `make` returns, or to null if that fails.
template <class T, class Make>
ndrt_status give(const char* function, T** result, const Make& make) {
  const ndrt_status status = on_streams(function, [&] {
    T*& place = present(result, "the place for the result");
    place = make();
  });
  if (status != NDRT_OK && result != nullptr) *result = nullptr;
  return status;
}

template <class Make>
ndrt_status give_array(const char* function, ndrt_array** result, const Make& make) {
  return give(function, result, [&] { return new ndrt_array{make()}; });
}

inline Context context_of(ndrt_device device) { return device == NDRT_CPU ? cpu() : gpu(device); }
void check_flags(std::uint32_t flags, std::uint32_t known);

}  // namespace ndrt::detail::c
