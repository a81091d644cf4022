#pragma once

// What autograd remembers of the ops that ran while it was recording.

#include <ndrt/ops/op.h>

#include <atomic>
#include <mutex>
#include <optional>

#include "ops/internal/leaf_set.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::detail {

/// One input or output of a recorded op.
struct Slot {
  bool present = false;
  Shape shape;
  DType dtype = DType::float32;
  Context context;
  std::uint64_t version = 0;  ///< Of the saved array's storage.
  /// For an input with a gradient: the node that made it, and which of that node's outputs it is.
  std::shared_ptr<Node> source;
  std::size_t source_output = 0;
};

/// A recorded op or, without `op`, a leaf.
struct Node {
  std::uint64_t sequence = 0;  ///< Higher than that of every node that it depends on.

  const OpDef* op = nullptr;
  std::shared_ptr<void> options;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::size_t visible_outputs = 0;
  std::vector<NDArray> saved_inputs;  ///< Undefined where not saved.
  std::vector<NDArray> saved_outputs;
  /// The sources of inputs that get no gradient, such as indices.
  std::vector<std::shared_ptr<Node>> blocked;
  /// How many backward passes are reading the above, plus kReleased once a pass has asked to free them.
  std::atomic<unsigned> readers = 0;
  static constexpr unsigned kReleased = 1U << 31;

  /// A backward that freed this node has finished, so to later ops its outputs are constants.
  bool is_spent() const { return spent || (call_is_spent != nullptr && *call_is_spent); }
  std::atomic<bool> spent = false;
  /// Shared by the outputs of one call of an op that is made of others: a layer's last state goes with its output.
  std::shared_ptr<std::atomic<bool>> call_is_spent;

  /// All the leaves behind this node, once they have been asked for. The node of a blocked history has nothing
  /// else.
  std::optional<LeafSet> leaves;
  std::uint64_t leaves_found_at = 0;
  std::mutex mutex;  ///< For the two above, and for `grad_array`.

  /// A leaf's gradient. Backward may put another array in its place, if nobody has a handle to this one.
  NDArray grad() {
    const std::lock_guard held(mutex);
    return grad_array;
  }
  NDArray grad_array;
  GradReq grad_req = GradReq::write;
  std::atomic<std::uint64_t> unblocked_at = 0;  ///< See note_graph_freed.
  bool grad_is_fresh = false;                   ///< Backward has written the gradient since a trainer's last step.

  Node* next_to_delete = nullptr;
};

/// Keeps a node's saved arrays alive for a reader. Another thread, or a gradient, may run backward through the
/// node.
class Reading {
 public:
  explicit Reading(Node& node) : node_(node) {
    unsigned readers = node.readers;
    while (readers < Node::kReleased && !node.readers.compare_exchange_weak(readers, readers + 1)) {
    }
    is_freed_ = readers >= Node::kReleased;
  }

  ~Reading() {
    if (is_freed_ || --node_.readers != Node::kReleased) return;
    node_.options.reset();
    node_.inputs.clear();
    node_.saved_inputs.clear();
    node_.saved_outputs.clear();
    node_.blocked.clear();
  }

  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;

  bool is_freed() const { return is_freed_; }
  /// The last reader will free what the node saved.
  void release() const { node_.readers |= Node::kReleased; }

 private:
  Node& node_;
  bool is_freed_;
};

/// What an array's autograd slot holds. An array that no gradient can pass through, such as a comparison's result,
/// has a blocked history. Such an array is not tracked, but backward zeroes the gradients of the leaves behind it.
/// A blocked history holds only those leaves, so that the array keeps no other nodes alive.
struct History {
  History(Storage& owner, std::shared_ptr<Node> source, std::size_t source_output, bool blocked);
  ~History() { storage.tracked -= is_blocked ? 0 : 1; }
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  Storage& storage;
  std::shared_ptr<Node> node;
  std::size_t output;
  std::uint64_t version;
  bool is_blocked;
};

/// Null unless the array is or was tracked.
inline const History* past_history_of(const NDArray& array) {
  const auto* history = static_cast<const History*>(ArrayImpl::of(array).autograd.get());
  return history != nullptr && history->is_blocked ? nullptr : history;
}

/// Null unless the array is tracked.
inline const History* history_of(const NDArray& array) {
  const History* history = past_history_of(array);
  return history != nullptr && history->node->is_spent() ? nullptr : history;
}

/// As past_history_of, but throws if the array was written after it was computed.
const History* current_history_of(const NDArray& array);

inline const InputDef& input_def(const OpDef& op, std::size_t i) {
  return op.inputs[i < op.inputs.size() ? i : op.inputs.size() - 1];
}

inline bool is_written(const InputDef& input) { return input.mutated || input.state; }

/// For an op whose output is its input: copied, converted, moved or broadcast. set_grad undoes each of those.
inline void pass_gradient(Backward& call) { call.set_grad(0, call.output_grad()); }

/// For the gradient of a view of part of input 0, in place of set_grad. `part_of` makes that view of an array of
/// the input's shape. The time is that of the part, so many parts of one array do not each pay for the whole.
void add_grad_of_part(Backward& call, NDArray (*part_of)(const NDArray&, const Backward&));

/// Whether this thread is recording, and a gradient could flow through the op to one of `inputs`.
bool should_record(const OpDef& op, Arrays inputs);

/// Gives the first `visible_outputs` of `outputs` their history.
void record(const OpDef& op, Arrays inputs, const void* options, Arrays outputs, std::size_t visible_outputs);

/// For an op that is not recorded, since no gradient could flow through it. While recording, it notes what the
/// outputs were computed from.
void record_blocked(const OpDef& op, Arrays inputs, Arrays outputs);

/// The sequence number that the next node will have.
std::uint64_t next_node_sequence();

/// For an op that is made of others, whose nodes start at `first_sequence`. While recording, it notes that the
/// outputs were computed from all the inputs, also from an input that gave only its shape.
void record_composite(const OpDef& op, Arrays inputs, std::span<NDArray> outputs, std::uint64_t first_sequence);

/// The leaves that the nodes were computed from, by any way. A node that backward has freed ends the search.
LeafSet leaves_behind(std::span<const std::shared_ptr<Node>> nodes);

/// Backward has freed nodes that blocked values were computed from, and has reached `leaves` through them. They no
/// longer lie behind those values, or a later loss that uses such a value as its label would zero their gradients.
void note_graph_freed(std::span<const std::shared_ptr<Node>> leaves);

/// Throws if writing `destination` from `sources` would falsify the recording.
void check_write_while_recording(const NDArray& destination, bool sources_are_recorded);

/// Throws if this thread is recording and `array` is tracked, since `what` it is to become keeps no history.
NDRT_API void refuse_if_recorded(const NDArray& array, std::string_view what);

}  // namespace ndrt::detail
