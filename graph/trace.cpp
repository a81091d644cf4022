// Makes a graph from the ops that a function calls. Every array that those ops see is a placeholder.

#include <ndrt/graph/graph.h>
#include <ndrt/ops/autograd.h>

#include <unordered_map>

#include "graph/detach.h"
#include "graph/snapshot.h"
#include "ops/internal/tape.h"
#include "ops/internal/tracer.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {

class GraphTracer final : public Tracer {
 public:
  Graph trace(const Graph::Function& function, Arrays examples) {
    std::vector<NDArray> inputs;
    for (const NDArray& example : examples) {
      inputs.push_back(placeholder_like(example));
      origins_[&storage_of(inputs.back())] = Origin::input;
      add_value(inputs.back(), {.like = inputs.back()});
    }
    graph_.num_inputs_ = inputs.size();

    const PlaceholderScope hidden_from_outer_trace;
    const bool was_recording = autograd::is_recording();
    const bool was_training = autograd::is_training();
    const PlaceholderScope tracing(RunMode{.gives_placeholders = true, .tracer = this});
    for (const NDArray& result : function(inputs)) graph_.outputs_.push_back(output_id(result));
    if (uses_recording) graph_.recording_ = was_recording;
    if (uses_training) graph_.training_ = was_training;
    for (Graph::Value& value : graph_.values_) {
      value.has_fixed_shape = ArrayImpl::of(value.like).shape_was_read;
      value.has_fixed_context = ArrayImpl::of(value.like).context_was_read;
    }
    find_last_uses();
    return std::move(graph_);
  }

  std::vector<NDArray> call(const OpDef& op, Arrays inputs, const void* options, Arrays out) override {
    const PlaceholderScope inner_ops_are_not_nodes;
    Graph::Node node{.op = &op,
                     .options = options == nullptr ? nullptr : op.options.create(options),
                     .has_out = !out.empty(),
                     .recording = autograd::is_recording(),
                     .training = autograd::is_training()};
    std::vector<NDArray> stand_ins;
    for (const NDArray& input : inputs) {
      node.inputs.push_back(id_of(input));
      stand_ins.push_back(stand_in(node.inputs.back()));
      if (input_def(op, stand_ins.size() - 1).mutated) check_write(node.inputs.back());
    }
    for (const NDArray& destination : out) {
      node.outputs.push_back(id_of(destination));
      check_write(node.outputs.back());
    }
    std::vector<NDArray> results = call_op_all(op, stand_ins, {options, op.options.type}, out);
    for (std::size_t i = out.size(); i < results.size(); ++i) {
      NDArray& result = results[i];
      if (result.defined() && !is_placeholder(result)) result = placeholder_like(result);
      node.outputs.push_back(result.defined() ? add_value(result, {.like = result}) : Graph::ValueId());
    }
    graph_.nodes_.push_back(std::move(node));
    return results;
  }

  NDArray detach(const NDArray& array) override {
    return view_of(array).is_number() ? array : call(kDetach, {array}, nullptr, {})[0];
  }

  static Graph snapshot(Graph graph) {
    for (Graph::Value& value : graph.values_) {
      if (value.captured.defined() && !view_of(value.captured).is_number())
        value.captured = value.captured.detach().copy();
      value.is_parameter = false;
    }
    return graph;
  }

 private:
  enum class Origin { op, input, captured };

  /// The graph keeps `array`, so no other can come to have its address.
  std::size_t add_value(const NDArray& array, Graph::Value value) {
    graph_.values_.push_back(std::move(value));
    return ids_[&ArrayImpl::of(array)] = graph_.values_.size() - 1;
  }

  /// An array that the trace has not seen is one that the function captured.
  Graph::ValueId id_of(const NDArray& array) {
    if (!array.defined()) return std::nullopt;
    if (is_placeholder(array) && storage_of(array).version != 0)
      fail(ErrorKind::state, "a traced value was written to outside the trace, as by another thread");
    if (const auto found = ids_.find(&ArrayImpl::of(array)); found != ids_.end()) return found->second;
    if (is_placeholder(array)) {
      fail(ErrorKind::state,
           "the traced function used a placeholder that its own ops did not make: one from another thread, from "
           "another trace, or from `placeholder`; pass it as an input");
    }
    const NDArray like = placeholder_like(array);
    origins_[&storage_of(like)] = Origin::captured;
    return add_value(array, {.like = like, .captured = array, .is_parameter = storage_of(array).holds_parameter});
  }

  /// A number stays one, since its value can decide a result's dtype.
  NDArray stand_in(Graph::ValueId id) const {
    if (!id) return {};
    const Graph::Value& value = graph_.values_[*id];
    return value.captured.defined() && view_of(value.captured).is_number() ? value.captured : value.like;
  }

  /// Views share their storage, so it holds for those too.
  Origin origin_of(Graph::ValueId id) const {
    const auto found = id ? origins_.find(&storage_of(graph_.values_[*id].like)) : origins_.end();
    return found == origins_.end() ? Origin::op : found->second;
  }

  /// A constant that the function makes with `array` or `empty` looks captured, and a write would add up over runs.
  void check_write(Graph::ValueId id) const {
    if (origin_of(id) == Origin::op) return;
    fail(
        ErrorKind::state,
        "while tracing, cannot write to {}, or to a view of one; write to a copy(), or to an array from an op such "
        "as zeros",
        origin_of(id) == Origin::input ? "an input" : "an array that no op of the trace made");
  }

  /// The caller may write to a result, which must not change the graph's constants.
  Graph::ValueId output_id(const NDArray& result) {
    const Graph::ValueId id = id_of(result);
    return origin_of(id) == Origin::captured ? id_of(result.copy()) : id;
  }

  void find_last_uses() {
    graph_.last_use_.resize(graph_.values_.size());
    const auto use = [&](const std::vector<Graph::ValueId>& ids, std::size_t node) {
      for (const Graph::ValueId& id : ids) {
        if (id) graph_.last_use_[*id] = node;
      }
    };
    for (std::size_t i = 0; i < graph_.nodes_.size(); ++i) {
      use(graph_.nodes_[i].inputs, i);
      use(graph_.nodes_[i].outputs, i);
    }
    use(graph_.outputs_, graph_.nodes_.size());
  }

  Graph graph_;
  std::unordered_map<const ArrayImpl*, std::size_t> ids_;
  std::unordered_map<const Storage*, Origin> origins_;
};

Graph snapshot(const Graph& graph) { return GraphTracer::snapshot(graph); }

}  // namespace detail

Graph Graph::trace(const Function& function, Arrays inputs) {
  return detail::GraphTracer().trace(function, inputs);
}

}  // namespace ndrt
