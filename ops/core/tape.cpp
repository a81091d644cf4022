#include "ops/internal/tape.h"

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/creation.h>

#include <algorithm>
#include <utility>

#include "ops/internal/tracer.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace {

using detail::fail;
using detail::LeafSet;
using detail::Node;
using detail::Tracer;
using Nodes = std::vector<std::shared_ptr<Node>>;

constinit thread_local bool recording = false;
constinit thread_local bool training = false;
constinit std::atomic<std::uint64_t> next_sequence = 0;
constinit std::atomic<std::uint64_t> last_freed_at = 0;

/// Deleting a node drops the nodes behind it. Those queue up here, since recursion would overflow the
/// stack on a long chain.
void delete_node(Node* node) {
  constinit static thread_local Node* queue = nullptr;
  constinit static thread_local bool deleting = false;
  node->next_to_delete = std::exchange(queue, node);
  if (std::exchange(deleting, true)) return;
  while (queue != nullptr) delete std::exchange(queue, queue->next_to_delete);
  deleting = false;
}

std::shared_ptr<Node> make_node() { return {new Node{.sequence = next_sequence++}, delete_node}; }

void set_history(const NDArray& array, const std::shared_ptr<Node>& node, std::size_t output,
                 bool is_blocked = false) {
  detail::ArrayImpl& impl = detail::ArrayImpl::of(array);
  impl.autograd = std::make_shared<detail::History>(*impl.storage, node, output, is_blocked);
}

/// The node that an array came from, unless that is spent. Its history may be blocked.
std::shared_ptr<Node> origin_of(const NDArray& array) {
  const void* slot = array.defined() ? detail::ArrayImpl::of(array).autograd.get() : nullptr;
  const auto* history = static_cast<const detail::History*>(slot);
  return history == nullptr || history->node->is_spent() ? nullptr : history->node;
}

Nodes origins_of(Arrays arrays) {
  Nodes origins;
  for (const NDArray& array : arrays) {
    if (std::shared_ptr<Node> origin = origin_of(array)) origins.push_back(std::move(origin));
  }
  return origins;
}

/// Gives `outputs` a blocked history.
void block(const OpDef& op, const Nodes& origins, Arrays outputs) {
  const std::shared_ptr<Node> node = make_node();
  node->op = &op;
  node->leaves_found_at = node->sequence;
  node->leaves = detail::leaves_behind(origins);
  for (const NDArray& output : outputs) set_history(output, node, 0, true);
}

std::optional<LeafSet> known_leaves(Node& node) {
  if (node.readers >= Node::kReleased) return LeafSet();
  Nodes all;  // Dropped after the lock.
  const std::lock_guard held(node.mutex);
  if (!node.leaves || node.op == nullptr || node.leaves_found_at >= last_freed_at) return node.leaves;
  node.leaves->append_to(all);
  LeafSet kept;
  for (const std::shared_ptr<Node>& leaf : all) {
    if (leaf->unblocked_at <= node.leaves_found_at) kept = kept | LeafSet(leaf);
  }
  node.leaves_found_at = next_sequence;
  return node.leaves = std::move(kept);
}

/// Notes a node's leaves or, if it cannot yet, adds the nodes that must come first to `pending`.
void find_leaves(const std::shared_ptr<Node>& node, Nodes& pending) {
  const detail::Reading reading(*node);
  if (reading.is_freed()) return;
  const std::size_t waiting = pending.size();
  LeafSet leaves = node->op == nullptr ? LeafSet(node) : LeafSet();
  const auto add = [&](const std::shared_ptr<Node>& source) {
    if (const std::optional<LeafSet> known = known_leaves(*source)) {
      leaves = leaves | *known;
    } else {
      pending.push_back(source);
    }
  };
  std::ranges::for_each(node->blocked, add);
  for (const detail::Slot& slot : node->inputs) {
    if (slot.source != nullptr) add(slot.source);
  }
  if (pending.size() > waiting) return;
  const std::lock_guard held(node->mutex);
  node->leaves_found_at = next_sequence;
  node->leaves = std::move(leaves);
}

bool has_gradient(const InputDef& input) { return !input.index && !input.state; }

/// A graph whose function has used a flag holds only for the value that the flag had.
bool& used(bool& flag, bool Tracer::* use) {
  if (Tracer* tracer = detail::run_mode().tracer) tracer->*use = true;
  return flag;
}

detail::Slot describe(const NDArray& array) {
  if (!array.defined()) return {};
  return {true, array.shape(), array.dtype(), array.context(), detail::storage_of(array).version};
}

}  // namespace

namespace autograd {

bool is_recording() { return used(recording, &Tracer::uses_recording); }
bool is_training() { return used(training, &Tracer::uses_training); }
bool set_recording(bool now_recording) {
  return std::exchange(used(recording, &Tracer::uses_recording), now_recording);
}
bool set_training(bool now_training) { return std::exchange(used(training, &Tracer::uses_training), now_training); }

Scope::Scope(bool now_recording, bool now_training)
    : was_recording_(set_recording(now_recording)), was_training_(set_training(now_training)) {}

Scope::~Scope() {
  recording = was_recording_;
  training = was_training_;
}

}  // namespace autograd

namespace detail {

History::History(Storage& owner, std::shared_ptr<Node> source, std::size_t source_output, bool blocked)
    : storage(owner), node(std::move(source)), output(source_output), version(owner.version), is_blocked(blocked) {
  if (!blocked) ++storage.tracked;
}

const History* current_history_of(const NDArray& array) {
  const History* history = past_history_of(array);
  if (history != nullptr && history->node->op != nullptr && history->version != history->storage.version) {
    fail(ErrorKind::state,
         "an array that '{}' computed while recording was written afterwards, so its history no longer "
         "describes it; compute it again, or use its detach()",
         history->node->op->name_in_errors());
  }
  return history;
}

bool should_record(const OpDef& op, Arrays inputs) {
  if (!recording || op.constant) return false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined() && has_gradient(input_def(op, i)) && history_of(inputs[i]) != nullptr) return true;
  }
  return false;
}

void record(const OpDef& op, Arrays inputs, const void* options, Arrays outputs, std::size_t visible_outputs) {
  const std::shared_ptr<Node> node = make_node();
  node->op = &op;
  if (options != nullptr) node->options = op.options.create(options);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const InputDef& def = input_def(op, i);
    Slot& slot = node->inputs.emplace_back(describe(inputs[i]));
    node->saved_inputs.push_back(def.saved && slot.present ? inputs[i].detach() : NDArray());
    if (slot.present && has_gradient(def) && history_of(inputs[i]) != nullptr) {
      const History* history = current_history_of(inputs[i]);
      slot.source = history->node;
      slot.source_output = history->output;
    } else if (std::shared_ptr<Node> origin = origin_of(inputs[i])) {
      node->blocked.push_back(std::move(origin));
    }
  }
  node->visible_outputs = visible_outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const bool visible = i < visible_outputs;
    node->outputs.push_back(describe(outputs[i]));
    // Detached, or the output and its node would keep each other alive.
    node->saved_outputs.push_back(op.saves_outputs || !visible ? outputs[i].detach() : NDArray());
    if (visible && is_floating(outputs[i].dtype())) {
      set_history(outputs[i], node, i);
    } else if (visible) {
      block(op, {node}, {outputs[i]});
    }
  }
}

void record_blocked(const OpDef& op, Arrays inputs, Arrays outputs) {
  if (!recording) return;
  const Nodes origins = origins_of(inputs);
  if (!origins.empty()) block(op, origins, outputs);
}

std::uint64_t next_node_sequence() { return next_sequence; }

void record_composite(const OpDef& op, Arrays inputs, std::span<NDArray> outputs, std::uint64_t first_sequence) {
  if (!recording) return;
  const auto call_is_spent = outputs.size() > 1 ? std::make_shared<std::atomic<bool>>(false) : nullptr;
  for (NDArray& output : outputs) {
    if (!output.defined()) continue;
    if (const History* history = history_of(output)) {
      Node& node = *history->node;
      // An older node is not this op's to change.
      if (node.sequence < first_sequence || node.op == nullptr) continue;
      if (call_is_spent != nullptr) node.call_is_spent = call_is_spent;
      for (const NDArray& input : inputs) {
        std::shared_ptr<Node> origin = origin_of(input);
        if (origin == nullptr || std::ranges::count(node.inputs, origin, &Slot::source) > 0) continue;
        node.blocked.push_back(std::move(origin));
        node.leaves.reset();
      }
    } else if (Nodes origins = origins_of(inputs); !origins.empty()) {
      if (std::shared_ptr<Node> own = origin_of(output)) origins.push_back(std::move(own));
      if (ArrayImpl::is_shared(output)) output = output.detach();
      block(op, origins, {output});
    }
  }
}

LeafSet leaves_behind(std::span<const std::shared_ptr<Node>> nodes) {
  LeafSet all;
  // Each node keeps its answer, so the tape is walked once, however many calls ask.
  Nodes pending(nodes.begin(), nodes.end());
  std::size_t asked = pending.size();
  while (!pending.empty()) {
    const std::shared_ptr<Node> node = pending.back();
    const std::optional<LeafSet> known = known_leaves(*node);
    if (!known) {
      find_leaves(node, pending);
      continue;
    }
    if (pending.size() == asked) {
      all = all | *known;
      --asked;
    }
    pending.pop_back();
  }
  return all;
}

void note_graph_freed(std::span<const std::shared_ptr<Node>> leaves) {
  const std::uint64_t now = ++next_sequence;
  for (const std::shared_ptr<Node>& leaf : leaves) leaf->unblocked_at = now;
  last_freed_at = now;
}

void check_write_while_recording(const NDArray& destination, bool sources_are_recorded) {
  if (!recording) return;
  // A spent history still counts in its storage.
  const bool is_spent = past_history_of(destination) != history_of(destination);
  if (storage_of(destination).tracked > (is_spent ? 1 : 0)) {
    fail(ErrorKind::state,
         "cannot write to an array that autograd tracks, or to a view of one, while recording; make a new "
         "array (a = a + b), or pause the recording");
  }
  if (sources_are_recorded) {
    fail(ErrorKind::state,
         "cannot write tracked values into an existing array while recording, since their gradient would be "
         "lost; make a new array (a = a + b), or write their detach()");
  }
}

void refuse_if_recorded(const NDArray& array, std::string_view what) {
  if (!recording || !array.defined() || history_of(array) == nullptr) return;
  fail(ErrorKind::state,
       "an array that autograd tracks cannot become {} while recording, since its gradient would be lost; compute "
       "with ndrt's ops, or use its detach(), item() or asnumpy() if no gradient is wanted",
       what);
}

}  // namespace detail

void autograd::mark_variable(const NDArray& array, const NDArray& grad, GradReq grad_req) {
  detail::refuse_while_tracing("attach a gradient");
  if (grad_req == GradReq::null) return detail::ArrayImpl::of(array).autograd.reset();
  if (!is_floating(array.dtype())) {
    fail(ErrorKind::type, "attach_grad: expected a floating array, got {}; convert it with astype", array.dtype());
  }
  if (grad.shape() != array.shape() || grad.dtype() != array.dtype() || grad.context() != array.context()) {
    fail(ErrorKind::value, "expected a {} gradient of shape {} on {}, got {} of shape {} on {}", array.dtype(),
         array.shape(), array.context(), grad.dtype(), grad.shape(), grad.context());
  }
  detail::check_writable(grad);
  const std::shared_ptr<Node> leaf = make_node();
  leaf->grad_array = grad.detach();
  leaf->grad_req = grad_req;
  set_history(array, leaf, 0);
}

void NDArray::attach_grad(GradReq grad_req) const {
  const bool needs_array = grad_req != GradReq::null && is_floating(dtype());
  autograd::mark_variable(*this, needs_array ? zeros(shape(), context(), dtype()) : NDArray(), grad_req);
}

NDArray NDArray::grad() const {
  const detail::History* history = detail::history_of(*this);
  return history == nullptr ? NDArray() : history->node->grad();
}

NDArray NDArray::detach() const {
  if (Tracer* tracer = detail::run_mode().tracer) return tracer->detach(*this);
  const detail::ArrayImpl& impl = detail::ArrayImpl::of(*this);
  return detail::ArrayImpl::make(impl.storage, impl.view);
}

}  // namespace ndrt
