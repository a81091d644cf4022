#pragma once

// What the records of ops, layers, optimizers, schedules and initializers have in common: a name, a doc and a table
// of options.

#include "python_bindings/src/convert.h"

namespace ndrt::python {

/// A field's name, doc, kind, choices, whether it may be None, whether it is required, and its default.
using FieldDescription =
    nb::typed<nb::tuple, std::string, std::string, std::string, std::vector<std::string>, bool, bool, nb::object>;

nb::typed<nb::list, FieldDescription> describe_fields(const OptionsDef& table);

/// An error names `owner` and the field.
void set_option(const char* owner, const Field& field, void* options, nb::handle value);
/// From a value for each field, starting at `values[first]`. Null if the table is empty.
std::shared_ptr<void> to_options(const char* owner, const OptionsDef& table, const nb::args& values,
                                 std::size_t first);
nb::dict to_python(const OptionsDef& table, const void* options);

/// None is an undefined array.
NDArray to_input(const char* owner, const InputDef& def, nb::handle value);

template <class Record>
nb::class_<Record> bind_record(nb::module_& module, const char* name) {
  return nb::class_<Record>(module, name, nb::is_final())
      .def_prop_ro("name", [](const Record& record) { return record.name; })
      .def_prop_ro("doc", [](const Record& record) { return record.doc == nullptr ? "" : record.doc; })
      .def_prop_ro("fields", [](const Record& record) { return describe_fields(record.options); });
}

}  // namespace ndrt::python
