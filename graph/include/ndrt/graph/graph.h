#pragma once

// A function of ops as a value, which can be looked at and run again. docs/graph.md gives the rules.

#include <ndrt/ops/op.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ndrt {

namespace detail {
class GraphTracer;
}  // namespace detail

/// It never changes, so threads may share one.
class NDRT_API Graph {
 public:
  using Function = std::function<std::vector<NDArray>(Arrays inputs)>;
  /// A position in `values()`, or none for an array that was left out.
  using ValueId = std::optional<std::size_t>;

  /// An input, an array or a number that the function captured, or a node's output.
  struct Value {
    NDArray like;      ///< A placeholder with the shape, dtype and context that it had in the trace.
    NDArray captured;  ///< The function's own handle, if it captured the value.
    bool is_parameter = false;
    // The function asked for these, and may have built the answer into the graph.
    bool has_fixed_shape = false;
    bool has_fixed_context = false;
  };

  /// One call. An op that is made of others is one node.
  struct NDRT_API Node {
    const OpDef* op = nullptr;
    std::shared_ptr<const void> options;  ///< The op's options struct, if it has one.
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    bool has_out = false;  ///< The outputs are earlier values, which it writes to.
    // Autograd's flags at the call. They count only if the function used them.
    bool recording = false;
    bool training = false;

    /// The options that the op's record describes.
    Attrs attrs() const;
  };

  /// Calls `function` once, on placeholders like `inputs`, and notes its ops. None of them runs.
  static Graph trace(const Function& function, Arrays inputs);

  /// Gives what the function would give for `inputs`, or throws if the trace does not hold for them.
  std::vector<NDArray> operator()(Arrays inputs) const;

  /// The inputs are the first values.
  std::size_t num_inputs() const { return num_inputs_; }
  const std::vector<Value>& values() const { return values_; }
  /// In the order of the calls.
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<ValueId>& outputs() const { return outputs_; }

 private:
  friend class detail::GraphTracer;

  Graph() = default;

  void check_value(std::size_t id, const NDArray& array) const;

  std::size_t num_inputs_ = 0;
  std::vector<Value> values_;
  std::vector<Node> nodes_;
  std::vector<ValueId> outputs_;
  std::vector<std::size_t> last_use_;  ///< For each value, the node after which a run can drop it.
  // The flags that the trace began with, if the function used them.
  std::optional<bool> recording_;
  std::optional<bool> training_;
};

/// A line for each input, captured array and node.
NDRT_API std::string to_string(const Graph& graph);
NDRT_API std::ostream& operator<<(std::ostream& out, const Graph& graph);

}  // namespace ndrt
