#include "python_bindings/src/records.h"

#include "ops/internal/fields.h"

namespace ndrt::python {
namespace {

constexpr const char* kTypeNames[] = {"boolean", "integer", "real",   "number",   "text", "shape",
                                      "dtype",   "context", "choice", "integers", "reals"};

}  // namespace

nb::typed<nb::list, FieldDescription> describe_fields(const OptionsDef& table) {
  nb::list fields;
  for (const Field& field : table.fields) {
    // The default context is whichever is current at the call.
    const bool has_default = !field.required && field.type != AttrType::context;
    fields.append(nb::make_tuple(
        field.name, field.doc == nullptr ? "" : field.doc, kTypeNames[static_cast<int>(field.type)],
        std::vector<std::string>(field.choices.begin(), field.choices.end()), field.optional, field.required,
        to_python(has_default ? field.get(field, table.create(nullptr).get()) : Attr())));
  }
  return fields;
}

void set_option(const char* owner, const Field& field, void* options, nb::handle value) {
  const auto describe = [&] { return std::string(owner) + ": attribute '" + field.name + "'"; };
  if (field.required && !field.optional && value.is_none())
    throw Error(ErrorKind::type, describe() + " is missing");
  Attr attr;
  try {
    attr = to_attr(value, field.type);
  } catch (const Error& error) {
    throw Error(error.kind(), describe() + ": " + error.what());
  }
  detail::set_field(owner, field, options, attr);
}

std::shared_ptr<void> to_options(const char* owner, const OptionsDef& table, const nb::args& values,
                                 std::size_t first) {
  if (values.size() < first + table.fields.size())
    throw Error(ErrorKind::type, std::string(owner) + ": an argument is missing");
  std::shared_ptr<void> options = table.create == nullptr ? nullptr : table.create(nullptr);
  for (const Field& field : table.fields) set_option(owner, field, options.get(), values[first++]);
  return options;
}

nb::dict to_python(const OptionsDef& table, const void* options) {
  nb::dict values;
  for (const Field& field : table.fields) values[field.name] = to_python(field.get(field, options));
  return values;
}

NDArray to_input(const char* owner, const InputDef& def, nb::handle value) {
  if (const NDArray* array = array_in(value)) return *array;
  if (value.is_none()) return {};
  NDArray converted = def.number ? number_in(value) : NDArray();
  if (converted.defined()) return converted;
  // Labels, lengths and indices may come from the host anyway, so a list will do.
  static constinit PythonFunction to_indices("ndrt._numpy", "to_indices");
  if (def.index) return nb::cast<NDArray>(to_indices(value, owner, def.name));
  refuse_type(
      std::string(owner) + ": input '" + def.name + "' must be an NDArray (convert other values with nd.array)",
      value);
}

}  // namespace ndrt::python
