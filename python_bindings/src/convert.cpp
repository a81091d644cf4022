#include "python_bindings/src/convert.h"

#include <ndrt/runtime/from_host.h>

#include <array>

#include "ops/internal/fields.h"
#include "ops/internal/tape.h"

namespace ndrt::python {
namespace {

constexpr std::array<const char*, 3> kGradReqNames = {"write", "add", "null"};

/// Python's own number for one of NumPy's, which all have no axes. Anything else comes back as it is.
nb::object plain(nb::handle object) {
  if (PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) || array_in(object) != nullptr ||
      !nb::hasattr(object, "__array_interface__") || nb::isinstance<nb::type_object>(object)) {
    return nb::borrow(object);
  }
  return nb::getattr(object, "ndim", nb::none()).equal(nb::int_(0)) ? object.attr("item")() : nb::borrow(object);
}

struct PythonFill {
  void operator()(std::string_view name, const NDArray& array) const {
    with_gil([&] { nb::handle(callable.get())(to_str(name), to_python(array)); });
  }
  std::shared_ptr<PyObject> callable;
};

}  // namespace

void refuse_type(const std::string& expected, nb::handle got) {
  throw Error(ErrorKind::type, expected + ", got " + nb::inst_name(got).c_str());
}

const NDArray* array_in(nb::handle object) {
  static const nb::handle type = nb::type<NDArray>();
  return object.type().is(type) && nb::inst_ready(object) ? nb::inst_ptr<NDArray>(object) : nullptr;
}

const NDArray& expect_array(nb::handle object, const char* role) {
  const NDArray* array = array_in(object);
  if (array == nullptr) refuse_type(std::string(role) + " must be an NDArray", object);
  return *array;
}

NDArray number_in(nb::handle object) {
  const nb::object number = plain(object);
  if (PyFloat_Check(number.ptr())) return Operand(PyFloat_AS_DOUBLE(number.ptr()));
  if (PyBool_Check(number.ptr())) return Operand(number.ptr() == Py_True);
  if (!PyLong_Check(number.ptr())) return {};
  if (std::int64_t whole = 0; nb::try_cast(number, whole)) return Operand(whole);
  if (std::uint64_t large = 0; nb::try_cast(number, large)) return Operand(large);
  throw Error(ErrorKind::value, "an integer beyond 64 bits is no operand; convert it with float()");
}

std::int64_t to_integer(nb::handle object) {
  if (PyIndex_Check(object.ptr()) == 0) refuse_type("expected an integer", object);
  const nb::object index = nb::steal(PyNumber_Index(object.ptr()));
  if (!index.is_valid()) throw nb::python_error();
  std::int64_t value = 0;
  if (!nb::try_cast(index, value)) throw Error(ErrorKind::value, "expected an integer that fits 64 bits");
  return value;
}

Shape to_shape(nb::handle object) {
  const nb::object value = plain(object);
  if (PyLong_Check(value.ptr()) || PySequence_Check(value.ptr()) == 0) return {to_integer(value)};
  Shape shape;
  for (const nb::handle extent : value) shape.push_back(to_integer(extent));
  return shape;
}

DType to_dtype(nb::handle object) {
  static constinit PythonFunction name_of_dtype("ndrt._dtypes", "name_of");
  return parse_dtype(to_text(name_of_dtype(object)));
}

GradReq to_grad_req(const std::string& name) {
  for (std::size_t i = 0; i < kGradReqNames.size(); ++i) {
    if (name == kGradReqNames[i]) return static_cast<GradReq>(i);
  }
  throw Error(ErrorKind::value, "expected grad_req 'write', 'add' or 'null', got '" + name + "'");
}

const char* name_of(GradReq grad_req) { return kGradReqNames[static_cast<std::size_t>(grad_req)]; }

Attr to_attr(nb::handle object, AttrType type) {
  if (object.is_none()) return {};
  if (type == AttrType::dtype) return to_dtype(object);
  if (nb::isinstance<nb::str>(object)) return to_text(object);
  if (type == AttrType::shape) return to_shape(object);
  if (detail::is_tuple(type)) {
    const AttrType entry_type = type == AttrType::reals ? AttrType::real : AttrType::integer;
    const nb::object values = plain(object);
    if (PySequence_Check(values.ptr()) == 0) return to_attr(values, entry_type);
    Attr::Tuple entries;
    for (const nb::handle entry : values) entries.push_back(to_attr(entry, entry_type));
    return entries;
  }
  if (const NDArray* array = array_in(object)) detail::refuse_if_recorded(*array, "an attribute");
  const nb::object value = array_in(object) != nullptr ? object.attr("item")() : plain(object);
  if (PyBool_Check(value.ptr())) return value.ptr() == Py_True;
  if (PyLong_Check(value.ptr())) {
    std::int64_t whole = 0;
    if (nb::try_cast(value, whole)) return whole;
    return type == AttrType::integer ? Attr(to_integer(value)) : Attr(nb::cast<double>(nb::float_(value)));
  }
  if (PyFloat_Check(value.ptr())) return PyFloat_AS_DOUBLE(value.ptr());
  if (nb::isinstance<Context>(value)) return nb::cast<Context>(value);
  refuse_type(type == AttrType::context ? "expected a context" : "expected a single value", object);
}

init::Initializer to_initializer(nb::handle callable) {
  return callable.is_none() ? init::Initializer() : init::Initializer(PythonFill{share(callable)});
}

std::vector<NDArray> to_arrays(nb::handle given, const char* role) {
  std::vector<NDArray> arrays;
  for (const nb::handle array : given) arrays.push_back(expect_array(array, role));
  return arrays;
}

NamedArrays to_named_arrays(const nb::dict& given, const char* role) {
  NamedArrays named;
  for (const auto& [name, array] : given) named.push_back({to_text(name), expect_array(array, role)});
  return named;
}

nb::typed<nb::tuple, int, nb::ellipsis> to_python(const Shape& shape) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(std::ssize(shape)));
  if (!tuple.is_valid()) throw nb::python_error();
  for (int i = 0; i < std::ssize(shape); ++i) PyTuple_SET_ITEM(tuple.ptr(), i, nb::int_(shape[i]).release().ptr());
  return tuple;
}

nb::object to_python(const Attr& attr) {
  return std::visit(
      []<class T>(const T& value) -> nb::object {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return nb::none();
        } else if constexpr (std::is_same_v<T, Shape>) {
          return to_python(value);
        } else if constexpr (std::is_same_v<T, Attr::Tuple>) {
          nb::list entries;
          for (const Attr& entry : value) entries.append(to_python(entry));
          return nb::tuple(entries);
        } else if constexpr (std::is_same_v<T, DType>) {
          return to_str(to_string(value));
        } else {
          return nb::cast(value, nb::rv_policy::copy);
        }
      },
      attr.value());
}

nb::object to_python(const init::Initializer& initializer) {
  const auto* fill = initializer.fill().target<PythonFill>();
  return fill == nullptr ? nb::none() : nb::borrow(fill->callable.get());
}

nb::object to_python(NDArray array) { return array.defined() ? nb::cast(std::move(array)) : nb::none(); }

nb::str to_str(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is given the size.
  auto decoded = nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
  if (!decoded.is_valid()) throw nb::python_error();
  return decoded;
}

std::string to_text(nb::handle text) {
  if (!nb::isinstance<nb::str>(text)) refuse_type("expected a string", text);
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

}  // namespace ndrt::python
