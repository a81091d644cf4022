#include "python_bindings/src/convert.h"

namespace ndrt::python {

void bind_model(nb::module_&) {}

}  // namespace ndrt::python
