#include "python_bindings/src/convert.h"

namespace ndrt::python {

void bind_training(nb::module_ /*module*/) {}

}  // namespace ndrt::python
