// A graph for people to read.

#include <ndrt/graph/graph.h>

#include <ostream>

#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace {

std::vector<std::string> names_of(const std::vector<Graph::ValueId>& ids) {
  std::vector<std::string> names;
  for (const Graph::ValueId& id : ids) names.push_back(id ? fmt::format("%{}", *id) : "None");
  return names;
}

std::string describe(const Graph::Value& value) {
  if (value.captured.defined() && detail::view_of(value.captured).is_number()) {
    return fmt::format("number {}", value.captured.item<double>());
  }
  const char* role = !value.captured.defined() ? "input" : value.is_parameter ? "parameter" : "captured";
  return fmt::format("{} {} {}", role, value.like.dtype(), detail::view_of(value.like).shape());
}

std::string describe(const Graph::Node& node) {
  std::vector<std::string> arguments = names_of(node.inputs);
  for (const auto& [name, value] : node.attrs()) arguments.push_back(fmt::format("{}={}", name, to_string(value)));
  const std::string outputs = fmt::to_string(fmt::join(names_of(node.outputs), ", "));
  if (node.has_out) arguments.push_back("out=" + outputs);
  const std::string call = fmt::format("{}({})", node.op->name, fmt::join(arguments, ", "));
  return node.has_out || outputs.empty() ? call : fmt::format("{} = {}", outputs, call);
}

}  // namespace

Attrs Graph::Node::attrs() const {
  Attrs attrs;
  for (const Field& field : op->options.fields) attrs.push_back({field.name, field.get(field, options.get())});
  return attrs;
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (std::size_t id = 0; id < graph.values().size(); ++id) {
    const Graph::Value& value = graph.values()[id];
    if (id < graph.num_inputs() || value.captured.defined()) text += fmt::format("%{}: {}\n", id, describe(value));
  }
  for (const Graph::Node& node : graph.nodes()) text += describe(node) + '\n';
  return text + fmt::format("return {}", fmt::join(names_of(graph.outputs()), ", "));
}

std::ostream& operator<<(std::ostream& out, const Graph& graph) { return out << to_string(graph); }

}  // namespace ndrt
