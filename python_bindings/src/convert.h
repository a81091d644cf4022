#pragma once

// Between Python's values and ndrt's.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <ndrt/ops/op.h>
#include <ndrt/params/files.h>
#include <ndrt/params/initializer.h>

#include "python_bindings/src/gil.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::python {

using namespace nb::literals;

[[noreturn]] void refuse_type(const std::string& expected, nb::handle got);

/// Null unless `object` is an NDArray.
const NDArray* array_in(nb::handle object);
const NDArray& expect_array(nb::handle object, const char* role);

/// A Python or NumPy number as an operand. Undefined for anything else.
NDArray number_in(nb::handle object);

std::int64_t to_integer(nb::handle object);
Shape to_shape(nb::handle object);
DType to_dtype(nb::handle object);
GradReq to_grad_req(const std::string& name);
const char* name_of(GradReq grad_req);
Attr to_attr(nb::handle object, AttrType type);
/// `callable` is None, or takes a name and the array to fill.
init::Initializer to_initializer(nb::handle callable);

std::vector<NDArray> to_arrays(nb::handle given, const char* role);
NamedArrays to_named_arrays(const nb::dict& given, const char* role);

nb::typed<nb::tuple, int, nb::ellipsis> to_python(const Shape& shape);
nb::object to_python(const Attr& attr);
/// The callable that `to_initializer` was given, or None.
nb::object to_python(const init::Initializer& initializer);
/// None for an undefined array.
nb::object to_python(NDArray array);
/// Bytes that are not UTF-8, as a file's names may hold, come back unchanged from `to_text`.
nb::str to_str(std::string_view text);
std::string to_text(nb::handle text);

/// Whether an op on `array` is over sooner than another thread could take the lock.
inline bool is_small(const NDArray& array) { return !array.defined() || detail::view_of(array).size() <= 1024; }

}  // namespace ndrt::python
