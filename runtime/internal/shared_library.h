#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <utility>

namespace ndrt::detail {

/// A library that is opened on first use, so that ndrt loads where it is missing. It outlives this handle.
class SharedLibrary {
 public:
  /// Opens the first of `names` that exists.
  SharedLibrary(std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (handle_ == nullptr) handle_ = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    }
  }

  bool is_open() const { return handle_ != nullptr; }

  /// Whatever was found in it must not be called again.
  void close() {
    if (is_open()) dlclose(std::exchange(handle_, nullptr));
  }

  /// Sets `function`, and returns whether the library has it.
  template <class Function>
  bool find(Function*& function, const char* name) const {
    function = is_open() ? reinterpret_cast<Function*>(dlsym(handle_, name)) : nullptr;
    return function != nullptr;
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace ndrt::detail
