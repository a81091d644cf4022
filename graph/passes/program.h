#pragma once

// A traced graph in the form that the passes rewrite, and that a plan runs.

#include <ndrt/graph/graph.h>

#include <algorithm>
#include <string_view>

#include "ops/internal/fused_convolution.h"

namespace ndrt::detail::plan {

/// A position in `Program::values`.
using ValueId = std::size_t;
/// Stands for an array that was left out. It is an undefined constant.
inline constexpr ValueId kNone = 0;

/// It has one producer and never changes, unless it `is_written`.
struct Value {
  Shape shape = {};
  DType dtype = DType::float32;
  Context context = {};
  NDArray array = {};    ///< What was captured, or has been folded.
  ValueId base = kNone;  ///< The value that it was a view of in the trace, or itself.
  bool is_constant = false;
  bool is_written = false;  ///< A step writes in place to it, or to a view of the same memory.
  bool channels_last = false;
  ValueId whole = kNone;  ///< The concatenation that it is written straight into, and where.
  std::int64_t first_channel = 0;

  std::int64_t size() const;
  /// A double, since sums of absurd sizes must not overflow.
  double bytes() const { return static_cast<double>(size()) * itemsize(dtype); }
  bool is_number() const;
  bool is_like(const Value& other) const {
    return shape == other.shape && dtype == other.dtype && context == other.context;
  }
};

/// A scale or a shift by constants: a number, or an entry for each channel.
struct Term {
  enum class Kind { add, subtract, subtract_from, multiply, divide, batch_norm };

  Kind kind;
  std::vector<ValueId> operands;  ///< For batch_norm: gamma, or kNone if that is 1, beta, mean and variance.
  double eps = 0;
};

/// Ops that become one step: a layer with constant weights, terms, a residual and an activation, in this order.
/// Each may be missing. The step's inputs are the data and the residual.
struct Chain {
  ValueId weight = kNone;  ///< If there is one, the step's op is the layer's.
  ValueId bias = kNone;
  std::vector<Term> terms = {};
  Epilogue epilogue = {};
  ValueId slopes = kNone;
  bool has_activation = false;
};

/// A chain with its constants worked out. It runs `convolution` if there is one, and else `scale_channels`.
struct Fused {
  std::shared_ptr<const FusedConvolution> convolution = {};
  NDArray scale = {};
  NDArray shift = {};
  Epilogue epilogue = {};
  // Those of a layer that stays a step of its own, with the terms folded in.
  NDArray weight = {};
  NDArray bias = {};
};

struct Step {
  const OpDef* op = nullptr;  ///< If it is null and nothing is fused, the inputs already lie in the output.
  std::shared_ptr<const void> options = {};
  std::vector<ValueId> inputs = {};
  std::vector<ValueId> outputs = {};
  std::string_view name = {};  ///< Of the symbol's node, if there is one.
  bool has_out = false;
  bool training = false;
  bool is_opaque = false;  ///< It trains, or touches a value that is written. The passes leave it as it is.
  std::optional<Chain> chain = {};
  std::shared_ptr<const Fused> fused = {};
  ValueId reused = kNone;              ///< An input whose memory the output may take, if nothing else holds that.
  std::vector<ValueId> released = {};  ///< No later step needs these.

  bool is(std::initializer_list<std::string_view> names) const {
    return op != nullptr && std::ranges::find(names, op->name) != names.end();
  }
  /// It is a kernel with one output, which it writes to an array of any strides without a copy.
  bool takes_any_out() const;
  bool is_elementwise() const { return takes_any_out() && fused == nullptr && op->in_place; }

  OptionsRef options_ref() const { return {options.get(), op->options.type}; }
  /// None if the op has no such attribute.
  Attr attr(std::string_view attribute) const;
  template <class T>
  T attr(std::string_view attribute, T otherwise) const {
    if (const Attr found = attr(attribute); found.value().index() != 0) assign(otherwise, found);
    return otherwise;
  }
  /// Makes it a call of a registered op.
  void become(std::string_view op_name, const Attrs& attrs = {});
};

struct Program {
  std::vector<Value> values = {{.is_constant = true}};
  std::vector<Step> steps;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// What it shares with the model's other plans, for as long as any of them holds it.
  std::vector<std::shared_ptr<const void>> shared;
  double folded_bytes = 0;  ///< Of the constants that were first folded for it.
  double peak_bytes = 0;    ///< About the most that a run holds at once.

  ValueId add(Value value);
  ValueId add_constant(const NDArray& array);
  /// A new value of the same shape and context.
  ValueId add_like(ValueId id, DType dtype);
  /// Placeholders, for a query. A number stays one.
  std::vector<NDArray> inputs_like(const Step& step) const;
  /// For each value, how often steps and outputs name it.
  std::vector<std::size_t> count_uses() const;
};

/// "node 'conv1'", or the op's name if it is from no symbol.
std::string describe(const Step& step);

/// Throws `error` with the name of the step's node in front.
[[noreturn]] void rethrow_in(const Step& step, const Error& error);

/// Calls a step's op.
std::vector<NDArray> call(const Step& step, Arrays inputs, Arrays out = {});

}  // namespace ndrt::detail::plan
