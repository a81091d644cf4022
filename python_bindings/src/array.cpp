// The part of NDArray that is native. _array.py adds the rest.

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>

#include "ops/internal/promotion.h"
#include "ops/internal/subscript.h"
#include "ops/internal/tape.h"
#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

nb::object item_of(const NDArray& array) {
  const auto read = [&]<class T>(T) { return nb::cast(without_gil([&] { return array.item<T>(); })); };
  if (is_floating(array.dtype())) return read(double{});
  if (array.dtype() == DType::bool_) return read(bool{});
  return array.dtype() == DType::uint64 ? read(std::uint64_t{}) : read(std::int64_t{});
}

/// A copy. Its values are checked where they are, so those from the host at once.
NDArray converted(const NDArray& array, Context context, DType dtype) {
  return dtype == array.dtype() ? array.copyto(context) : detail::checked_cast(array, dtype).as_in_context(context);
}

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
  // In MXNet, a total that began as a reduction has shape (1,) too.
  if (Kind == Form::in_place && detail::view_of(own).ndim() == 0 && detail::view_of(*operand).shape() == Shape{1})
    operand = &(number = (*operand)[0]);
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

/// As Python does, it takes a bound beyond 64 bits for the end of the axis.
std::optional<std::int64_t> to_bound(nb::handle bound) {
  if (bound.is_none()) return std::nullopt;
  const Py_ssize_t value = PyNumber_AsSsize_t(bound.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    refuse_type("the bounds of a slice must be integers or None", bound);
  }
  return value;
}

constinit PythonFunction to_selector("ndrt._numpy", "to_selector");
constinit PythonFunction copy_of("ndrt._numpy", "copy_of");

SubscriptEntry to_entry(nb::handle key) {
  if (key.is_none()) return Index(newaxis);
  if (key.ptr() == Py_Ellipsis) return Index(ellipsis);
  if (PySlice_Check(key.ptr())) {
    const auto* slice = reinterpret_cast<PySliceObject*>(key.ptr());
    return Index(Slice{to_bound(slice->start), to_bound(slice->stop), to_bound(slice->step).value_or(1)});
  }
  if (const NDArray* array = array_in(key)) return *array;
  // An array of another library may pass for an integer, though it is a mask or has an axis.
  const bool is_integer = PyLong_Check(key.ptr()) ? !PyBool_Check(key.ptr())
                                                  : PyIndex_Check(key.ptr()) != 0 && !nb::hasattr(key, "__array__");
  if (is_integer) return Index(to_bound(key).value_or(0));
  auto selector = nb::cast<NDArray>(to_selector(key));
  if (selector.ndim() != 0 || selector.dtype() == DType::bool_) return selector;
  const PlaceholderScope untraced(false);  // A NumPy integer is a constant, as Python's is.
  return Index(selector.item<std::int64_t>());
}

std::vector<SubscriptEntry> to_entries(nb::handle key) {
  if (!nb::isinstance<nb::tuple>(key)) return {to_entry(key)};
  std::vector<SubscriptEntry> entries;
  for (const nb::handle entry : key) entries.push_back(to_entry(entry));
  return entries;
}

/// MXNet gives shape (1,) where ndrt gives no axes, so scripts read a result as `x.sum()[0]`.
bool is_only_element(const NDArray& self, nb::handle key) {
  return PyLong_CheckExact(key.ptr()) && detail::view_of(self).ndim() == 0 && to_bound(key) == 0;
}

NDArray get_item(const NDArray& self, nb::handle key) {
  const std::vector<SubscriptEntry> entries =
      to_entries(is_only_element(self, key) ? nb::handle(Py_Ellipsis) : key);
  const bool copies =
      std::ranges::any_of(entries, [](const auto& entry) { return std::holds_alternative<NDArray>(entry); });
  return without_gil([&] { return detail::read_subscript(self, entries); }, copies);
}

void set_item(const NDArray& self, nb::handle key, nb::handle value) {
  const std::vector<SubscriptEntry> entries =
      to_entries(is_only_element(self, key) ? nb::handle(Py_Ellipsis) : key);
  NDArray values = array_in(value) != nullptr ? *array_in(value) : number_in(value);
  if (!values.defined()) values = nb::cast<NDArray>(copy_of(value, cpu(), to_string(self.dtype())));
  without_gil([&] { detail::write_subscript(self, entries, values); });
}

}  // namespace

void bind_array(nb::module_& module) {
  nb::class_<NDArray> array(
      module, "NDArray", nb::is_final(), nb::is_weak_referenceable(),
      nb::sig("@typing.final\nclass NDArray(ndrt._array.Members, ndrt._ops._Methods)"),
      "A strided view of some memory on one context. Make one with nd.array, nd.zeros or an op.");
  array.def_prop_ro("shape", [](const NDArray& self) { return to_python(self.shape()); })
      .def_prop_ro(
          "strides", [](const NDArray& self) { return to_python(self.strides()); }, "In elements, not bytes.")
      .def_prop_ro("ndim", &NDArray::ndim)
      .def_prop_ro("size", &NDArray::size)
      .def_prop_ro("nbytes", &NDArray::nbytes)
      .def_prop_ro("context", &NDArray::context)
      .def_prop_ro("is_dense", &NDArray::is_dense, "Whether the elements lie in row-major order with no gaps.")
      .def_prop_ro("is_placeholder", is_placeholder, "Whether it has a shape and a dtype, but no values.")
      .def_prop_ro("writable", &NDArray::is_writable, "False for read-only memory and for broadcasts.")
      .def_prop_ro(
          "grad", [](const NDArray& self) { return to_python(self.grad()); }, "None before attach_grad.")
      .def_prop_ro("_dtype_name", [](const NDArray& self) { return to_string(self.dtype()); })
      .def_prop_ro("_version", [](const NDArray& self) { return detail::storage_of(self).version.load(); })
      .def_prop_ro("_is_tracked", [](const NDArray& self) { return detail::history_of(self) != nullptr; })
      .def_prop_rw(
          "_fresh_grad",
          [](const NDArray& self) {
            return self.grad().defined() && detail::history_of(self)->node->grad_is_fresh;
          },
          [](const NDArray& self, bool is_fresh) {
            if (!self.grad().defined())
              throw Error(ErrorKind::state, "the array has no gradient; call attach_grad");
            detail::history_of(self)->node->grad_is_fresh = is_fresh;
          })
      .def_prop_ro("_has_history",
                   [](const NDArray& self) { return detail::ArrayImpl::of(self).autograd != nullptr; })
      .def("_refuse_if_recorded",
           [](const NDArray& self, const char* what) { detail::refuse_if_recorded(self, what); })
      .def("_converted",
           [](const NDArray& self, Context context, nb::handle dtype) {
             return without_gil([&, type = to_dtype(dtype)] { return converted(self, context, type); });
           })
      .def("item", item_of, "The only element, as a Python number.")
      .def("detach", &NDArray::detach, "The same elements without their history.")
      .def("contiguous", &NDArray::contiguous, ReleasesGil(), "This array if it is dense, else a dense copy.")
      .def("wait_to_read", &NDArray::wait_to_read, ReleasesGil(), "Waits for the work that writes this array.")
      .def("_copy_into", nb::overload_cast<const NDArray&>(&NDArray::copyto, nb::const_), ReleasesGil())
      .def("__getitem__", get_item, "key"_a.none())
      .def("__setitem__", set_item, "key"_a.none(), "value"_a.none());
  bind_operators(array);

  module.def(
      "empty",
      [](nb::handle shape, Context context, nb::handle dtype) {
        return without_gil(
            [&, extents = to_shape(shape), type = to_dtype(dtype)] { return empty(extents, context, type); });
      },
      "shape"_a.none(), "ctx"_a, "dtype"_a);
  module.def("placeholder", [](nb::handle shape, Context context, nb::handle dtype) {
    return placeholder(to_shape(shape), context, to_dtype(dtype));
  });
  module.def("with_placeholders", [](const nb::callable& function) {
    const PlaceholderScope scope;
    return function();
  });
  module.def("is_tracing", [] { return detail::run_mode().tracer != nullptr; });
}

}  // namespace ndrt::python
