// The registry. _signatures.py writes a Python function for each op, which calls `Op.call`.

#include <ndrt/ops/custom.h>
#include <ndrt/ops/query.h>
#include <ndrt/ops/registry.h>

#include <algorithm>

#include "python_bindings/src/records.h"

namespace ndrt::python {
namespace {

NDArray to_input(const OpDef& op, std::size_t position, nb::handle value) {
  if (op.inputs.empty()) throw Error(ErrorKind::type, std::string(op.name) + ": it takes no inputs");
  return python::to_input(op.name, op.inputs[std::min(position, op.inputs.size() - 1)], value);
}

std::vector<NDArray> to_destinations(nb::handle out) {
  if (out.is_none()) return {};
  if (!nb::isinstance<nb::list>(out) && !nb::isinstance<nb::tuple>(out)) return {expect_array(out, "`out`")};
  return to_arrays(out, "each entry of `out`");
}

/// `arguments` is `out`, a value for each field, then the inputs. As in MXNet, several outputs come as a list.
nb::object call(const OpDef& op, const nb::args& arguments) {
  const std::size_t first_input = 1 + op.options.fields.size();
  const std::shared_ptr<void> options = to_options(op.name, op.options, arguments, 1);
  std::vector<NDArray> inputs;
  inputs.reserve(arguments.size() - first_input);
  for (std::size_t i = first_input; i < arguments.size(); ++i)
    inputs.push_back(to_input(op, i - first_input, arguments[i]));
  const nb::handle out = arguments[0];
  const std::vector<NDArray> destinations = to_destinations(out);

  // Options can make a large result of small inputs, and a composite may wait for the GPU.
  const bool is_quick = !inputs.empty() && op.options.fields.empty() && op.forward == nullptr &&
                        std::ranges::all_of(inputs, is_small);
  std::vector<NDArray> results = without_gil(
      [&] { return call_op_all(op, inputs, {options.get(), op.options.type}, destinations); }, !is_quick);
  if (!destinations.empty()) return nb::borrow(out);
  if (results.size() > 1) return nb::cast(std::move(results));
  return results.empty() ? nb::none() : to_python(std::move(results[0]));
}

nb::tuple query_op(const OpDef& op, const nb::tuple& given, const nb::dict& attrs, bool recorded) {
  std::vector<NDArray> inputs;
  for (const nb::handle input : given) inputs.push_back(to_input(op, inputs.size(), input));
  Attrs converted;
  for (const auto& [key, value] : attrs) {
    const std::string name = to_text(key);
    const Field* field = std::ranges::find(op.options.fields, name, &Field::name);
    // The query refuses an unknown name, and suggests another.
    converted.push_back({name, field == op.options.fields.end() ? Attr() : to_attr(value, field->type)});
  }
  const CallInfo info = query(op.name, inputs, converted, recorded);
  return nb::make_tuple(info.outputs, info.saved, info.workspace_bytes);
}

nb::list describe_inputs(const OpDef& op) {
  nb::list inputs;
  for (const InputDef& input : op.inputs) {
    inputs.append(
        nb::make_tuple(input.name, input.optional, input.variadic, input.mutated, input.index, input.number));
  }
  return inputs;
}

}  // namespace

void bind_ops(nb::module_& module) {
  bind_record<OpDef>(module, "Op")
      .def_prop_ro("aliases",
                   [](const OpDef& op) { return std::vector<std::string>(op.aliases.begin(), op.aliases.end()); })
      .def_prop_ro("inputs", describe_inputs)
      .def_ro("several_outputs", &OpDef::several_outputs)
      .def("call", call)
      .def("query", query_op);
  module.def("list_ops", list_ops, nb::rv_policy::reference);
  module.def("find_op", [](nb::handle name) { return &find_op(to_text(name)); }, nb::rv_policy::reference);
  module.def("load_plugin", [](const std::filesystem::path& path) { load_plugin(path); });
}

}  // namespace ndrt::python
