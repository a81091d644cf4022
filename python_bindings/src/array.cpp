// The part of NDArray that is native. _array.py adds the rest.

#include "ops/internal/promotion.h"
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

}  // namespace

nb::class_<NDArray> bind_array(nb::module_& module) {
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
      .def("__repr__", [](const NDArray& self) { return to_string(self); }, ReleasesGil());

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
  return array;
}

}  // namespace ndrt::python
