// Runs a graph by calling its ops again.

#include <ndrt/graph/graph.h>
#include <ndrt/ops/autograd.h>

#include "graph/detach.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace {

using detail::fail;

void check_flag(std::optional<bool> traced, bool (*current)(), const char* name) {
  if (!traced || *traced == current()) return;
  fail(ErrorKind::state,
       "graph: the traced function used autograd's {0} flag, which was {1}, so the graph cannot run with it {2}; "
       "trace the function again in this mode",
       name, *traced ? "on" : "off", *traced ? "off" : "on");
}

std::vector<NDArray> gather(const std::vector<NDArray>& arrays, const std::vector<Graph::ValueId>& ids) {
  std::vector<NDArray> gathered;
  gathered.reserve(ids.size());
  for (const Graph::ValueId& id : ids) gathered.push_back(id ? arrays[*id] : NDArray());
  return gathered;
}

std::vector<NDArray> call(const Graph::Node& node, const std::vector<NDArray>& arrays) {
  const std::vector<NDArray> inputs = gather(arrays, node.inputs);
  if (node.op == &detail::kDetach) return {inputs[0].detach()};
  const std::vector<NDArray> out = node.has_out ? gather(arrays, node.outputs) : std::vector<NDArray>();
  return call_op_all(*node.op, inputs, {node.options.get(), node.op->options.type}, out);
}

}  // namespace

void Graph::check_value(std::size_t id, const NDArray& array) const {
  const Value& value = values_[id];
  const ArrayView& traced = detail::view_of(value.like);
  const auto name = [&] { return fmt::format("{} %{}", id < num_inputs_ ? "input" : "value", id); };
  if (array.dtype() != traced.dtype() || array.ndim() != traced.ndim()) {
    fail(array.dtype() != traced.dtype() ? ErrorKind::type : ErrorKind::value,
         "graph: {} was traced as {} with {} axes, but is {} of shape {}; trace the function again for it", name(),
         traced.dtype(), traced.ndim(), array.dtype(), array.shape());
  }
  if (value.has_fixed_shape && array.shape() != traced.shape()) {
    fail(ErrorKind::value,
         "graph: the traced function read the shape of {}, so that must stay {}, but it is {}; trace the function "
         "again, or use ops that need no shape, such as reshape with 0 and -1",
         name(), traced.shape(), array.shape());
  }
  const Context context = detail::storage_of(value.like).context;
  if (value.has_fixed_context && array.context() != context) {
    fail(ErrorKind::value,
         "graph: the traced function read the context of {}, so that must stay {}, but it is {}; trace the "
         "function again there",
         name(), context, array.context());
  }
}

std::vector<NDArray> Graph::operator()(Arrays inputs) const {
  if (inputs.size() != num_inputs_)
    fail(ErrorKind::value, "graph: expected {} inputs, got {}", num_inputs_, inputs.size());
  check_flag(recording_, autograd::is_recording, "recording");
  check_flag(training_, autograd::is_training, "training");
  std::vector<NDArray> arrays;
  arrays.reserve(values_.size());
  for (const Value& value : values_) {
    const std::size_t id = arrays.size();
    arrays.push_back(id < num_inputs_ ? inputs[id] : value.captured);
    if (id < num_inputs_) check_value(id, inputs[id]);
    if (value.is_parameter && !detail::storage_of(value.captured).holds_parameter) {
      fail(ErrorKind::state,
           "graph: the parameter of value %{} has been given new arrays since the trace, as by cast, reset_ctx or "
           "force_reinit; trace the function again",
           id);
    }
  }

  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const Node& node = nodes_[i];
    std::optional<autograd::Scope> mode;
    if (recording_ || training_) {
      mode.emplace(recording_ ? node.recording : autograd::is_recording(),
                   training_ ? node.training : autograd::is_training());
    }
    std::vector<NDArray> results = call(node, arrays);
    if (results.size() != node.outputs.size()) {
      fail(ErrorKind::value, "graph: '{}' gave {} outputs in the trace, but gives {} for these inputs",
           node.op->name, node.outputs.size(), results.size());
    }
    for (std::size_t k = 0; k < results.size(); ++k) {
      const ValueId id = node.outputs[k];
      if (!id) continue;
      check_value(*id, results[k]);
      arrays[*id] = std::move(results[k]);
    }
    for (const auto* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId& id : *ids) {
        if (id && last_use_[*id] == i) arrays[*id] = NDArray();
      }
    }
  }
  return gather(arrays, outputs_);
}

}  // namespace ndrt
