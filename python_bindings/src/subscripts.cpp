#include <algorithm>

#include "ops/internal/subscript.h"
#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

using detail::SubscriptEntry;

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

NDArray get_item(const NDArray& self, nb::handle key) {
  const std::vector<SubscriptEntry> entries = to_entries(key);
  const bool copies =
      std::ranges::any_of(entries, [](const auto& entry) { return std::holds_alternative<NDArray>(entry); });
  return without_gil([&] { return detail::read_subscript(self, entries); }, copies);
}

void set_item(const NDArray& self, nb::handle key, nb::handle value) {
  const std::vector<SubscriptEntry> entries = to_entries(key);
  NDArray values = array_in(value) != nullptr ? *array_in(value) : number_in(value);
  if (!values.defined()) values = nb::cast<NDArray>(copy_of(value, cpu(), to_string(self.dtype())));
  without_gil([&] { detail::write_subscript(self, entries, values); });
}

}  // namespace

void bind_subscripts(nb::class_<NDArray>& array) {
  array.def("__getitem__", get_item, "key"_a.none()).def("__setitem__", set_item, "key"_a.none(), "value"_a.none());
}

}  // namespace ndrt::python
