#pragma once

namespace ndrt::detail::cuda {

/// Held while cuBLAS or cuDNN does something for the first time. They load their parts then, which register exit
/// handlers, and those must not run while a thread is in the library. So the main thread's exit first waits for
/// every Loading, and each moves ndrt's exit step ahead of the new handlers as it ends.
class Loading {
 public:
  Loading();
  ~Loading();
  Loading(const Loading&) = delete;
  Loading& operator=(const Loading&) = delete;

  /// False if another thread is ending the process. The caller must then do without the library.
  explicit operator bool() const { return is_allowed_; }

 private:
  bool is_allowed_;
};

}  // namespace ndrt::detail::cuda
