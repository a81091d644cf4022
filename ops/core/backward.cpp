#include <ndrt/ops/autograd.h>
#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>

#include <algorithm>
#include <unordered_set>

#include "ops/core/frontier.h"
#include "ops/internal/contexts.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/internal/tape.h"
#include "ops/internal/tracer.h"
#include "runtime/internal/checks.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace {

using detail::fail;
using detail::Frontier;
using detail::Node;
using detail::Reading;
using detail::Slot;
using detail::with_dtype;
using Nodes = std::vector<std::shared_ptr<Node>>;

const NDArray& saved_value(const Node& node, const char* role, std::size_t i, const std::vector<NDArray>& saved,
                           const std::vector<Slot>& slots) {
  if (i >= saved.size() || !saved[i].defined()) {
    fail(ErrorKind::state, "backward: the gradient of '{}' asks for {} {}, which its record does not save",
         node.op->name_in_errors(), role, i);
  }
  if (detail::storage_of(saved[i]).version != slots[i].version) {
    fail(ErrorKind::state,
         "backward: the gradient of '{}' needs its {} {} (shape {}), which was written after the op ran; write "
         "to a copy(), or after backward",
         node.op->name_in_errors(), role, i, slots[i].shape);
  }
  return saved[i];
}

const Slot& input_slot(const Node& node, std::size_t i) {
  if (i >= node.inputs.size())
    fail(ErrorKind::value, "backward: '{}' has no input {}", node.op->name_in_errors(), i);
  return node.inputs[i];
}

/// Undoes a broadcast of `shape`. Returns nothing if `grad` is no such broadcast.
NDArray sum_to_shape(const NDArray& grad, const Shape& shape) {
  if (grad.shape() == shape) return grad;
  const int added = grad.ndim() - static_cast<int>(shape.size());
  if (added < 0) return {};
  Axes axes;
  for (int axis = 0; axis < grad.ndim(); ++axis) {
    if (axis >= added && shape[axis - added] == grad.shape()[axis]) continue;
    if (axis >= added && shape[axis - added] != 1) return {};
    axes.push_back(axis);
  }
  return detail::reshape_exactly(sum(grad, axes), shape);
}

/// What a built-in gradient is really given.
struct BackwardStep : Backward {
  BackwardStep(const Node& node, std::span<NDArray> output_grads, std::span<NDArray> input_grads, Frontier& totals)
      : Backward(node, output_grads, input_grads), inputs(node.inputs), frontier(totals) {}

  const std::vector<Slot>& inputs;
  Frontier& frontier;
  bool has_added_part = false;
};

void seed(Frontier& frontier, const NDArray& head, const NDArray& given) {
  const detail::History* history = detail::current_history_of(head);
  if (history == nullptr || history->node->op == nullptr) {
    fail(ErrorKind::state,
         "backward: the array has no recorded history; compute it while recording (autograd::Record, or "
         "autograd.record() in Python), from an array with "
         "attach_grad or a Parameter. Gradients are never recorded, so there are no second derivatives");
  }
  if (given.defined() && (given.size() != head.size() || !detail::can_mix(given.context(), head.context()))) {
    fail(ErrorKind::value, "backward: expected a head gradient of the size of shape {} on {}, got {} on {}",
         head.shape(), head.context(), given.shape(), given.context());
  }
  // Every gradient of a spoiled head is spoiled, also a gradient that is computed from none of its values.
  NDArray grad = !given.defined()               ? ones({}, head.context(), head.dtype())
                 : detail::may_be_spoiled(head) ? given.astype(head.dtype())
                                                : with_dtype(given, head.dtype());
  if (given.defined() && given.shape() != head.shape()) grad = detail::reshape_exactly(grad, head.shape());
  grad = grad.as_in_context(head.context());
  detail::inherit_checks(grad, head);
  frontier.add(history->node, history->output, detail::broadcast_exactly(grad, head.shape()));
}

/// The sources that get no gradient from the node go to `blocked`.
void differentiate(const Node& node, std::span<NDArray> output_grads, Frontier& frontier, Nodes& blocked) {
  if (node.op->gradient == nullptr)
    fail(ErrorKind::state, "backward: '{}' has no gradient", node.op->name_in_errors());
  std::vector<NDArray> input_grads(node.inputs.size());
  BackwardStep call(node, output_grads, input_grads, frontier);
  node.op->gradient(call);
  // A gradient that was passed on is then held once, and can be added to in place.
  std::ranges::fill(output_grads, NDArray());
  for (std::size_t i = 0; i < input_grads.size(); ++i) {
    const Slot& slot = node.inputs[i];
    if (input_grads[i].defined()) {
      frontier.add(slot.source, slot.source_output, std::move(input_grads[i]));
    } else if (slot.source != nullptr && !call.has_added_part) {
      blocked.push_back(slot.source);
    }
  }
  blocked.insert(blocked.end(), node.blocked.begin(), node.blocked.end());
}

/// Adds the leaves that lie behind `blocked` alone, with a gradient of 0.
void add_blocked_leaves(Nodes blocked, std::vector<Frontier::Entry>& leaves) {
  if (blocked.empty()) return;
  std::unordered_set<const Node*> reached;
  for (const Frontier::Entry& leaf : leaves) reached.insert(leaf.node.get());
  std::erase_if(blocked, [&](const std::shared_ptr<Node>& node) { return reached.contains(node.get()); });
  Nodes behind;
  detail::leaves_behind(blocked).append_to(behind);
  for (const std::shared_ptr<Node>& node : behind) {
    if (reached.contains(node.get())) continue;
    const NDArray like = node->grad();
    leaves.push_back({node, {detail::broadcast_exactly(zeros({}, like.context(), like.dtype()), like.shape())}});
  }
}

/// Runs the tape backward, and returns the leaves that it reaches with their gradients.
std::vector<Frontier::Entry> propagate(const std::vector<NDArray>& heads,
                                       const autograd::BackwardOptions& options) {
  if (!options.head_grads.empty() && options.head_grads.size() != heads.size()) {
    fail(ErrorKind::value, "backward: expected a gradient for each of {} heads, got {}", heads.size(),
         options.head_grads.size());
  }
  if (options.create_graph)
    fail(ErrorKind::value, "backward: create_graph asks for a second derivative, and ndrt has none");
  Frontier frontier;
  for (std::size_t i = 0; i < heads.size(); ++i) {
    seed(frontier, heads[i], options.head_grads.empty() ? NDArray() : options.head_grads[i]);
  }
  std::vector<Frontier::Entry> leaves;
  Nodes blocked;
  Nodes freed;
  bool frees_blocked = false;
  while (!frontier.empty()) {
    Frontier::Entry entry = frontier.pop();
    if (entry.node->op == nullptr) {
      leaves.push_back(std::move(entry));
      continue;
    }
    const Reading reading(*entry.node);
    if (reading.is_freed()) {
      fail(ErrorKind::state,
           "backward: an earlier backward, finished or failed, has freed what '{}' saved; pass retain_graph to "
           "that call, or detach() arrays that are carried from one step to the next",
           entry.node->op->name_in_errors());
    }
    differentiate(*entry.node, entry.grads, frontier, blocked);
    if (options.retain_graph) continue;
    reading.release();
    freed.push_back(entry.node);
    const std::lock_guard held(entry.node->mutex);
    frees_blocked |= entry.node->leaves.has_value();
  }
  Nodes reached;
  for (std::size_t i = 0; frees_blocked && i < leaves.size(); ++i) reached.push_back(leaves[i].node);
  add_blocked_leaves(std::move(blocked), leaves);
  if (frees_blocked) detail::note_graph_freed(reached);
  // Only now: after a failure, a gradient through these nodes is still owed, and must not be dropped in silence.
  for (const std::shared_ptr<Node>& node : freed) {
    node->spent = true;
    if (node->call_is_spent != nullptr) *node->call_is_spent = true;
  }
  return leaves;
}

/// Spares a copy by making `grad` itself the leaf's gradient, if nobody can tell that from a write to the old one.
bool adopt(Node& leaf, NDArray& grad) {
  if (!detail::is_exclusive(grad) || detail::storage_of(grad).made_in != nullptr) return false;
  const std::lock_guard held(leaf.mutex);
  const detail::Storage& old = detail::storage_of(leaf.grad_array);
  // A CUDA graph goes on using the addresses that it captured, and an embedder's allocator may not last.
  if (!detail::is_exclusive(leaf.grad_array) || old.made_in != nullptr ||
      old.deleter != detail::storage_of(grad).deleter) {
    return false;
  }
  std::swap(leaf.grad_array, grad);
  return true;
}

constexpr OpDef kFunction = {
    .name = "autograd::Function",
    .inputs = {{.name = "inputs", .variadic = true, .saved = true}},
    .options = describe_options<autograd::Function>(),
    .forward = [](const Forward& call) { return call.options<autograd::Function>().forward(call.inputs()); },
    .gradient = [](Backward& call) { call.options<autograd::Function>().backward(call); },
    .saves_outputs = true,
};

}  // namespace

std::vector<NDArray> autograd::Function::operator()(Arrays inputs) const {
  if (!forward || !backward) fail(ErrorKind::value, "an autograd::Function needs both forward and backward");
  // The function's closures may refer to what is gone, or in use, when a graph runs.
  detail::refuse_while_tracing("call an autograd Function");
  return call_op_all(kFunction, inputs, *this);
}

void detail::add_grad_of_part(Backward& call, NDArray (*part_of)(const NDArray&, const Backward&)) {
  auto& step = static_cast<BackwardStep&>(call);
  step.frontier.add_to_part(step.inputs[0], call.output_grad(),
                            [&](const NDArray& whole) { return part_of(whole, call); });
  step.has_added_part = true;
}

Backward::Backward(const Node& node, std::span<NDArray> output_grads, std::span<NDArray> input_grads)
    : OpCall(*node.op, node.options.get(), node.saved_inputs),
      node_(node),
      output_grads_(output_grads),
      input_grads_(input_grads) {}

const NDArray& Backward::output_grad(std::size_t i) const {
  if (i >= output_grads_.size()) fail(ErrorKind::value, "backward: '{}' has no output {}", op_.name_in_errors(), i);
  const Slot& slot = node_.outputs[i];
  if (!output_grads_[i].defined()) output_grads_[i] = zeros(slot.shape, slot.context, slot.dtype);
  return output_grads_[i];
}

const NDArray& Backward::input(std::size_t i) const {
  return saved_value(node_, "input", i, node_.saved_inputs, node_.inputs);
}

const NDArray& Backward::output(std::size_t i) const {
  return saved_value(node_, "output", i, node_.saved_outputs, node_.outputs);
}

bool Backward::has_input(std::size_t i) const { return i < node_.inputs.size() && node_.inputs[i].present; }
const Shape& Backward::input_shape(std::size_t i) const { return input_slot(node_, i).shape; }
DType Backward::input_dtype(std::size_t i) const { return input_slot(node_, i).dtype; }
bool Backward::needs_grad(std::size_t i) const { return has_input(i) && node_.inputs[i].source != nullptr; }

void Backward::set_grad(std::size_t i, const NDArray& grad) {
  if (!needs_grad(i)) return;
  const Slot& slot = node_.inputs[i];
  const NDArray summed = sum_to_shape(grad, slot.shape);
  if (!summed.defined()) {
    fail(ErrorKind::value, "backward: '{}' gave a gradient of shape {} for input {}, of shape {}",
         op_.name_in_errors(), grad.shape(), i, slot.shape);
  }
  input_grads_[i] = with_dtype(summed, slot.dtype).as_in_context(slot.context);
}

std::vector<NDArray> autograd::grad(const std::vector<NDArray>& heads, const std::vector<NDArray>& leaves,
                                    const BackwardOptions& options) {
  // Taken now, since a custom gradient may change what is a leaf.
  Nodes nodes;
  for (const NDArray& leaf : leaves) {
    if (!leaf.grad().defined())
      fail(ErrorKind::state, "grad: variable {} is no leaf; call its attach_grad", nodes.size());
    nodes.push_back(detail::history_of(leaf)->node);
  }
  detail::refuse_while_tracing("run backward");
  const Pause pause(options.train_mode);
  const std::vector<Frontier::Entry> reached = propagate(heads, options);
  std::vector<NDArray> grads;
  for (const std::shared_ptr<Node>& node : nodes) {
    const auto found = std::ranges::find(reached, node, &Frontier::Entry::node);
    if (found == reached.end()) {
      grads.push_back(zeros_like(node->grad()));
    } else {
      grads.push_back(detail::is_exclusive(found->grads[0]) ? found->grads[0] : found->grads[0].copy());
    }
  }
  return grads;
}

void autograd::backward(const std::vector<NDArray>& heads, const BackwardOptions& options) {
  detail::refuse_while_tracing("run backward");
  const Pause pause(options.train_mode);
  std::vector<Frontier::Entry> leaves = propagate(heads, options);
  // A head gradient may be some leaf's gradient array, which is about to be overwritten.
  for (auto& [leaf, grads, uses] : leaves) {
    for (const NDArray& given : options.head_grads) {
      if (given.defined() && &detail::storage_of(given) == &detail::storage_of(grads[0]) && leaves.size() > 1) {
        grads[0] = grads[0].copy();
      }
    }
  }
  for (auto& [leaf, grads, uses] : leaves) {
    if (leaf->grad_req == GradReq::add) {
      leaf->grad() += grads[0];
    } else if (!adopt(*leaf, grads[0])) {
      grads[0].copyto(leaf->grad());
    }
    // Of several leaves that got one array, the last can then adopt it.
    grads[0] = NDArray();
    leaf->grad_is_fresh = true;
  }
}

}  // namespace ndrt
