#pragma once

#include "python_bindings/src/convert.h"

namespace ndrt::python {

/// `callable` is None, or takes a name and the array to fill.
inline init::Initializer to_initializer(nb::handle callable) {
  if (callable.is_none()) return {};
  return init::Initializer([fill = share(callable)](std::string_view name, const NDArray& array) {
    with_gil([&] { nb::handle(fill.get())(to_str(name), to_python(array)); });
  });
}

}  // namespace ndrt::python
