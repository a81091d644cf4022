#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

using Binary = NDArray(const Operand&, const Operand&, const NDArray&);
enum class Form { plain, reflected, in_place };

/// NumPy would take over, and quietly return an array of its own with no history.
nb::object decline(nb::handle other) {
  if (nb::hasattr(other, "__array__") || nb::isinstance<nb::list>(other) || nb::isinstance<nb::tuple>(other)) {
    refuse_type("expected an NDArray or a number (convert other values with nd.array)", other);
  }
  return nb::not_implemented();
}

template <Binary* Function, Form Kind = Form::plain>
nb::object apply(nb::handle_t<NDArray> self, nb::handle other) {
  const NDArray& own = expect_array(self, "self");
  NDArray number;
  const NDArray* operand = array_in(other);
  if (operand == nullptr) operand = &(number = number_in(other));
  if (!operand->defined()) return decline(other);
  NDArray result = without_gil(
      [&] {
        if (Kind == Form::in_place) return Function(detail::lend(own), detail::lend(*operand), own);
        if (Kind == Form::reflected) return Function(detail::lend(*operand), detail::lend(own), {});
        return Function(detail::lend(own), detail::lend(*operand), {});
      },
      !is_small(own) || !is_small(*operand));
  return Kind == Form::in_place ? nb::borrow(self) : nb::cast(std::move(result));
}

template <Binary* Function>
void bind_arithmetic(nb::class_<NDArray>& array, const std::string& name) {
  array.def(("__" + name + "__").c_str(), apply<Function>, nb::is_operator());
  array.def(("__r" + name + "__").c_str(), apply<Function, Form::reflected>, nb::is_operator());
  array.def(("__i" + name + "__").c_str(), apply<Function, Form::in_place>, nb::is_operator());
}

}  // namespace

void bind_operators(nb::class_<NDArray>& array) {
  bind_arithmetic<add>(array, "add");
  bind_arithmetic<subtract>(array, "sub");
  bind_arithmetic<multiply>(array, "mul");
  bind_arithmetic<divide>(array, "truediv");
  bind_arithmetic<floor_divide>(array, "floordiv");
  bind_arithmetic<mod>(array, "mod");
  bind_arithmetic<power>(array, "pow");
  array.def("__eq__", apply<equal>, nb::is_operator())
      .def("__ne__", apply<not_equal>, nb::is_operator())
      .def("__lt__", apply<less>, nb::is_operator())
      .def("__le__", apply<less_equal>, nb::is_operator())
      .def("__gt__", apply<greater>, nb::is_operator())
      .def("__ge__", apply<greater_equal>, nb::is_operator());
}

}  // namespace ndrt::python
