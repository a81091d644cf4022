// Makes a program of a graph. A write such as `x += y` becomes a new value, unless a view would see it.

#include <ndrt/ops/query.h>

#include <ranges>
#include <unordered_map>

#include "graph/passes/passes.h"
#include "ops/internal/tape.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::detail::plan {
namespace {

ValueId id_of(const Graph::ValueId& id) { return id ? *id + 1 : kNone; }

std::vector<ValueId> ids_of(const std::vector<Graph::ValueId>& ids) {
  std::vector<ValueId> converted;
  converted.reserve(ids.size());
  for (const Graph::ValueId& id : ids) converted.push_back(id_of(id));
  return converted;
}

void read_values(const Graph& graph, Program& program) {
  std::unordered_map<const Storage*, ValueId> bases;
  for (const Graph::Value& value : graph.values()) {
    const ValueId base = bases.try_emplace(&storage_of(value.like), program.values.size()).first->second;
    program.add({value.like.shape(), value.like.dtype(), value.like.context(), value.captured, base});
  }
}

/// Whether a call with `out` would give the same array without it.
bool needs_no_out(const Program& program, const Step& step) {
  if (step.outputs.size() != 1) return false;
  const NDArray result = query(*step.op, program.inputs_like(step), step.options_ref()).outputs[0];
  const Value& out = program.values[step.outputs[0]];
  return step.op->forward == nullptr && result.dtype() == out.dtype && result.context() == out.context;
}

void mark_written_values(Program& program) {
  std::vector<Value>& values = program.values;
  std::vector<bool> has_views(values.size());
  const auto mark = [&](ValueId id) { values[values[id].base].is_written = id != kNone; };
  for (const Step& step : program.steps) {
    // BatchNorm only reads its statistics, unless it trains.
    const bool keeps_state = step.is({"batch_norm"}) && !step.training;
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (is_written(input_def(*step.op, i)) && !keeps_state) mark(step.inputs[i]);
    }
    for (const ValueId id : step.outputs) {
      if (values[id].base != id) has_views[values[id].base] = true;
      if (step.has_out && (has_views[values[id].base] || !needs_no_out(program, step))) mark(id);
    }
  }
  for (Value& value : values) value.is_written = values[value.base].is_written;
}

}  // namespace

Program read_graph(const Graph& graph, const std::vector<std::string_view>& names) {
  Program program;
  read_values(graph, program);
  for (std::size_t i = 0; i < graph.num_inputs(); ++i) program.inputs.push_back(i + 1);
  program.outputs = ids_of(graph.outputs());
  program.steps.reserve(graph.nodes().size());
  for (const Graph::Node& node : graph.nodes()) {
    program.steps.push_back(
        {node.op, node.options, ids_of(node.inputs), ids_of(node.outputs), {}, node.has_out, node.training});
  }
  // A symbol's node may be several ops, of which the last gives its value.
  std::string_view name;
  for (Step& step : std::views::reverse(program.steps)) {
    for (const ValueId id : step.outputs) name = id == kNone || names[id - 1].empty() ? name : names[id - 1];
    step.name = name;
  }
  mark_written_values(program);

  std::vector<ValueId> latest(program.values.size());
  for (ValueId id = 0; id < latest.size(); ++id) latest[id] = id;
  const auto is_written = [&](ValueId id) { return program.values[id].is_written; };
  for (Step& step : program.steps) {
    for (ValueId& id : step.inputs) id = latest[id];
    if (step.has_out && std::ranges::none_of(step.outputs, is_written)) {
      ValueId& out = step.outputs[0];
      latest[out] = program.add(program.values[out]);
      out = latest[out];
      step.has_out = false;
    }
    step.is_opaque = step.training || std::ranges::any_of(step.inputs, is_written) ||
                     std::ranges::any_of(step.outputs, is_written);
  }
  for (ValueId& id : program.outputs) id = latest[id];
  return program;
}

}  // namespace ndrt::detail::plan
