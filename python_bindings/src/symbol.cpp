#include "python_bindings/src/convert.h"

namespace ndrt::python {

void bind_symbol(nb::module_&) {}

}  // namespace ndrt::python
