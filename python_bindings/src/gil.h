#pragma once

// Python's lock. Once finalisation has begun, Python ends any other thread that asks for it, by unwinding its
// stack. That would abort the process in C++ frames, so such a thread sleeps here instead.

#include <nanobind/nanobind.h>

#include "runtime/internal/owner.h"

namespace ndrt::python {

namespace nb = nanobind;

class WithoutGil {
 public:
  explicit WithoutGil(bool releases = true) : state_(releases ? PyEval_SaveThread() : nullptr) {}
  ~WithoutGil() {
    if (state_ != nullptr) detail::call_foreign_deleter([this] { PyEval_RestoreThread(state_); });
  }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_;
};

using ReleasesGil = nb::call_guard<WithoutGil>;

template <class Work>
auto without_gil(const Work& work, bool releases = true) {
  const WithoutGil released(releases);
  return work();
}

/// Runs Python code from any thread.
template <class Work>
__attribute__((no_sanitize("undefined"))) auto with_gil(const Work& work) {
  struct Held {
    PyGILState_STATE state = PyGILState_Ensure();
    ~Held() { PyGILState_Release(state); }
  };
  std::optional<Held> held;
  try {
    held.emplace();
    return work();
  } catch (const abi::__forced_unwind&) {
    detail::sleep_until_exit();
  }
}

/// A function of the package, which is imported at its first call and kept for good. A thread that Python ends
/// inside it must not drop a reference as it unwinds, since it no longer has the lock.
class PythonFunction {
 public:
  constexpr PythonFunction(const char* module, const char* name) : module_(module), name_(name) {}

  nb::object operator()(const auto&... arguments) {
    if (function_ == nullptr) {
      PyObject* module = PyImport_ImportModule(module_);
      function_ = module == nullptr ? nullptr : PyObject_GetAttrString(module, name_);
      if (function_ == nullptr) throw nb::python_error();
    }
    return nb::handle(function_)(arguments...);
  }

 private:
  const char* module_;
  const char* name_;
  PyObject* function_ = nullptr;
};

/// A reference that C++ may copy and drop without the lock. After finalisation it leaks.
inline std::shared_ptr<PyObject> share(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* kept) {
            if (Py_IsInitialized() != 0) with_gil([kept] { Py_DECREF(kept); });
          }};
}

}  // namespace ndrt::python
