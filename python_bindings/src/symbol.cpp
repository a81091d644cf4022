// Symbol, on plain lists and dicts. symbol.py gives it MXNet's interface.

#include <nanobind/stl/pair.h>
#include <ndrt/graph/graph.h>
#include <ndrt/graph/symbol.h>

#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

using Names = nb::typed<nb::list, nb::str>;

Names to_names(const std::vector<std::string>& texts) {
  nb::list names;
  for (const std::string& text : texts) names.append(to_str(text));
  return names;
}

std::vector<std::string> to_texts(const nb::sequence& names) {
  if (nb::isinstance<nb::str>(names)) refuse_type("a list of names", names);
  std::vector<std::string> texts;
  for (const nb::handle name : names) texts.push_back(to_text(name));
  return texts;
}

nb::list to_pairs(const std::vector<Symbol::Entry>& entries) {
  nb::list pairs;
  for (const auto& [node, index] : entries) pairs.append(nb::make_tuple(node, index));
  return pairs;
}

Symbol parse(nb::handle json) {
  const std::string text = nb::isinstance<nb::bytes>(json) ? std::string(nb::borrow<nb::bytes>(json).c_str(),
                                                                         nb::borrow<nb::bytes>(json).size())
                                                           : to_text(json);
  return without_gil([&] { return Symbol::parse(text); });
}

nb::list describe_nodes(const Symbol& symbol) {
  nb::list nodes;
  for (const Symbol::Node& node : symbol.nodes()) {
    const nb::dict attrs;
    for (const auto& [name, value] : node.attrs) attrs[to_str(name)] = to_str(value);
    nodes.append(nb::make_tuple(to_str(node.op), to_str(node.name), attrs, to_pairs(node.inputs)));
  }
  return nodes;
}

Symbol select_heads(const Symbol& symbol, const std::vector<std::pair<std::size_t, std::size_t>>& pairs) {
  std::vector<Symbol::Entry> heads;
  for (const auto& [node, index] : pairs) heads.push_back({node, index});
  return symbol.select_heads(heads);
}

std::vector<NDArray> evaluate(const Symbol& symbol, const nb::dict& variables, nb::handle observer, bool infers) {
  const NamedArrays arrays = to_named_arrays(variables, "each variable");
  if (observer.is_none()) return without_gil([&] { return symbol.evaluate(arrays, {}, infers); });
  const auto observe = [&](std::size_t node, Arrays outputs) {
    observer(node, std::vector(outputs.begin(), outputs.end()));
  };
  return symbol.evaluate(arrays, observe, infers);
}

std::pair<Symbol, nb::dict> export_graph(const Graph& graph, const nb::sequence& input_names,
                                         const nb::dict& names) {
  const ExportedModel exported = to_symbol(graph, to_texts(input_names), to_named_arrays(names, "each parameter"));
  const nb::dict parameters;
  for (const auto& [name, array] : exported.parameters) parameters[to_str(name)] = to_python(array);
  return {exported.symbol, parameters};
}

}  // namespace

void bind_symbol(nb::module_& module) {
  nb::class_<Symbol>(module, "Symbol", nb::is_final())
      .def_static("load", &Symbol::load, "path"_a, ReleasesGil())
      .def_static("parse", parse, "json"_a)
      .def_static("group", &Symbol::group, "symbols"_a)
      .def_prop_ro("nodes", describe_nodes)
      .def_prop_ro("heads", [](const Symbol& symbol) { return to_pairs(symbol.heads()); })
      .def("list_outputs", [](const Symbol& symbol) { return to_names(symbol.list_outputs()); })
      .def("list_arguments", [](const Symbol& symbol) { return to_names(symbol.list_arguments()); })
      .def("list_auxiliary_states", [](const Symbol& symbol) { return to_names(symbol.list_auxiliary_states()); })
      .def("internals", &Symbol::internals)
      .def(
          "select", [](const Symbol& symbol, const nb::sequence& names) { return symbol.select(to_texts(names)); },
          "outputs"_a)
      .def("select_heads", select_heads, "heads"_a)
      .def("for_inference", &Symbol::for_inference)
      .def("unsupported", [](const Symbol& symbol) { return to_names(symbol.unsupported()); })
      .def("evaluate", evaluate, "variables"_a, "observer"_a.none() = nb::none(), "infers_parameters"_a = false)
      .def("to_json", &Symbol::to_json)
      .def("save", &Symbol::save, "path"_a, ReleasesGil());
  module.def("to_symbol", export_graph, "graph"_a, "input_names"_a, "names"_a = nb::dict());
}

}  // namespace ndrt::python
