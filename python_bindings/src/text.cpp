// What the library says to a Python program: an array's text, and warnings.

#include <ndrt/runtime/print.h>
#include <ndrt/runtime/warnings.h>

#include <atomic>

#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

/// A warning on its way to Python. The thread that warns may hold a lock of ours, so it must not wait for the GIL.
struct Warning {
  std::string message;
  Warning* earlier;
};

constinit std::atomic<Warning*> undelivered = nullptr;

std::vector<nb::str> take_warnings() {
  std::vector<nb::str> messages;
  for (std::unique_ptr<Warning> next(undelivered.exchange(nullptr)); next; next.reset(next->earlier)) {
    messages.push_back(to_str(next->message));
  }
  return {messages.rbegin(), messages.rend()};
}

int deliver(void* /*unused*/) {
  static constinit PythonFunction deliver_warnings("ndrt._text", "deliver_warnings");
  try {
    deliver_warnings();
  } catch (nb::python_error& error) {
    error.restore();
    return -1;
  }
  return 0;
}

void queue_warning(std::string_view message) {
  auto* warning = new Warning{std::string(message), undelivered};
  while (!undelivered.compare_exchange_weak(warning->earlier, warning)) {
  }
  // If this fails, Python's queue is full, and a call that is in it will deliver this warning too.
  if (Py_IsInitialized() != 0) Py_AddPendingCall(deliver, nullptr);
}

PrintOptions options_in_python() {
  static constinit PythonFunction print_options_of_python("ndrt._text", "print_options");
  try {
    const nb::object given = print_options_of_python();
    return {nb::cast<int>(given["precision"]), nb::cast<std::int64_t>(given["threshold"]),
            nb::cast<int>(given["edgeitems"]), nb::cast<int>(given["linewidth"]),
            nb::cast<int>(given["suppress"]) != 0};
  } catch (const nb::python_error&) {
    return {};  // A finaliser may print after the package's modules are gone.
  }
}

std::string describe(const NDArray& array) {
  return without_gil([&, options = options_in_python()] { return to_string(array, options); });
}

std::string describe_each(const NDArray& array, const nb::str& spec) {
  return to_string(array, options_in_python(),
                   [&](double value) { return to_text(nb::float_(value).attr("__format__")(spec)); });
}

}  // namespace

/// After bind_array.
void bind_text(nb::module_& module) {
  nb::borrow<nb::class_<NDArray>>(nb::type<NDArray>()).def("__repr__", describe).def("_format_each", describe_each);
  module.def("queue_warnings", [](bool queues) { set_warning_handler(queues ? queue_warning : nullptr); });
  module.def("take_warnings", take_warnings);
}

}  // namespace ndrt::python
