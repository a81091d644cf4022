// Graph, on flat lists of arrays. graph.py adds names and nesting.

#include <ndrt/graph/graph.h>

#include <unordered_map>

#include "python_bindings/src/records.h"

namespace ndrt::python {
namespace {

Graph trace(const nb::callable& function, const nb::list& inputs) {
  return Graph::trace(
      [&](Arrays arrays) {
        return nb::cast<std::vector<NDArray>>(function(std::vector(arrays.begin(), arrays.end())));
      },
      to_arrays(inputs, "each input of a trace"));
}

std::vector<NDArray> run(const Graph& graph, const nb::list& inputs) {
  const std::vector<NDArray> arrays = to_arrays(inputs, "each input of a graph");
  return without_gil([&] { return graph(arrays); });
}

nb::list describe_nodes(const Graph& graph) {
  nb::list nodes;
  for (const Graph::Node& node : graph.nodes()) {
    nodes.append(
        nb::make_tuple(node.op->name, to_python(node.op->options, node.options.get()), node.inputs, node.outputs));
  }
  return nodes;
}

nb::dict captured_by_id(const Graph& graph) {
  nb::dict captured;
  for (std::size_t id = 0; id < graph.values().size(); ++id) {
    if (const NDArray& array = graph.values()[id].captured; array.defined())
      captured[nb::int_(id)] = to_python(array);
  }
  return captured;
}

nb::list describe_values(const Graph& graph) {
  nb::list values;
  for (const Graph::Value& value : graph.values()) {
    const ArrayView& like = detail::view_of(value.like);
    const bool is_number = value.captured.defined() && detail::view_of(value.captured).is_number();
    values.append(
        nb::make_tuple(to_python(like.shape()), to_string(like.dtype()), is_number, value.has_fixed_shape));
  }
  return values;
}

std::vector<Graph::ValueId> find_captured(const Graph& graph, const nb::list& given) {
  std::unordered_map<const detail::ArrayImpl*, std::size_t> ids;
  for (std::size_t id = 0; id < graph.values().size(); ++id) {
    if (const NDArray& array = graph.values()[id].captured; array.defined())
      ids[&detail::ArrayImpl::of(array)] = id;
  }
  std::vector<Graph::ValueId> found;
  for (const NDArray& array : to_arrays(given, "each array to find")) {
    const auto entry = ids.find(&detail::ArrayImpl::of(array));
    found.push_back(entry == ids.end() ? Graph::ValueId() : entry->second);
  }
  return found;
}

}  // namespace

void bind_graph(nb::module_& module) {
  nb::class_<Graph>(module, "Graph", nb::is_final())
      .def_static("trace", trace)
      .def("run", run)
      .def("find", find_captured)
      .def_prop_ro("nodes", describe_nodes)
      .def_prop_ro("values", describe_values)
      .def_prop_ro("captured", captured_by_id)
      .def_prop_ro("outputs", &Graph::outputs)
      .def("__repr__", [](const Graph& graph) { return to_str(to_string(graph)); });
}

}  // namespace ndrt::python
