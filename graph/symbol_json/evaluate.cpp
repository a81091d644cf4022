// Runs a symbol's nodes as ndrt's ops.

#include <ndrt/ops/autograd.h>

#include <set>
#include <unordered_map>

#include "graph/symbol_json/open_extents.h"
#include "graph/symbol_json/rewrites/steps.h"
#include "params/internal/text.h"

namespace ndrt {
namespace detail::symbol_json {
namespace {

/// One output of a node.
struct Value {
  enum class Kind {
    plain,
    filled,  ///< Zeros or ones, which take a half type from the other operands.
    open,    ///< It has 1 for each open extent, and is broadcast once another operand tells.
    range,   ///< It is made once another operand tells its length.
  };

  NDArray array;
  Kind kind = Kind::plain;

  bool is_open() const { return kind == Kind::open || kind == Kind::range; }
};

class Evaluation {
 public:
  Evaluation(const SymbolImpl& symbol, const NamedArrays& variables, bool infers)
      : symbol_(symbol), infers_(infers), values_(symbol.num_outputs), uses_(symbol.num_outputs) {
    for (const auto& [name, array] : variables) {
      if (!array.defined()) continue;
      // Indices and lengths may stay on the host.
      if (given_.empty() || !context_.is_gpu()) context_ = storage_of(array).context;
      given_.emplace(name, array);
    }
    for (const Node& node : symbol.nodes) {
      for (const Entry& input : node.inputs) ++uses_[symbol.place_of(input)];
    }
    for (const Entry& head : symbol.heads) ++uses_[symbol.place_of(head)];
    infers ? find_recurrent_weights() : check_variables();
  }

  /// Gives, for each node, whether its outputs have an open extent.
  std::vector<bool> run(const Symbol::Observer& observer) {
    std::vector<bool> is_open;
    for (std::size_t i = 0; i < symbol_.nodes.size(); ++i) {
      const Node& node = symbol_.nodes[i];
      Value::Kind kind = Value::Kind::plain;
      Results outputs;
      try {
        outputs = node.op.empty() ? Results{variable(i)} : call(i, kind);
      } catch (const Error& error) {
        constexpr std::size_t kLongest = 1000;
        fail(error.kind(), "{}: {}{}", describe(node),
             printable(std::string_view(error.what()).substr(0, kLongest)), describe_inputs(node));
      }
      is_open.push_back(Value{{}, kind}.is_open());
      if (observer) observer(i, !outputs[0].defined() ? Arrays() : Arrays(outputs));
      for (std::size_t k = 0; k < outputs.size(); ++k) {
        if (const std::size_t place = symbol_.place_of({i, k}); uses_[place] > 0)
          values_[place] = {outputs[k], kind};
      }
      for (const Entry& input : node.inputs) {
        if (--uses_[symbol_.place_of(input)] == 0) values_[symbol_.place_of(input)] = {};
      }
    }
    return is_open;
  }

  Results heads() const {
    Results heads;
    for (const Entry& head : symbol_.heads) {
      if (value(head).is_open()) fail(ErrorKind::value, "{}: {}", describe(symbol_.nodes[head.node]), kStillOpen);
      heads.push_back(value(head).array);
    }
    return heads;
  }

 private:
  static constexpr const char* kStillOpen = "the file leaves an extent open, and no other operand gives it";

  const Value& value(const Entry& entry) const { return values_[symbol_.place_of(entry)]; }
  std::string_view op_of(std::size_t i) const {
    return symbol_.facts[i].rewrite == nullptr ? "" : symbol_.facts[i].rewrite->name();
  }

  void check_variables() const {
    std::set<std::string_view> missing;
    std::vector<std::string> first;
    const auto check = [&](const Entry& entry, const Node* user) {
      const Node& node = symbol_.nodes[entry.node];
      if (!node.op.empty() || given_.contains(node.name) || !missing.insert(node.name).second) return;
      if (first.size() < 5) first.push_back(quote(node.name) + (user != nullptr ? " of " + describe(*user) : ""));
    };
    for (std::size_t i = 0; i < symbol_.nodes.size(); ++i) {
      for (const Entry& input : symbol_.nodes[i].inputs) {
        check(input, &symbol_.nodes[i]);
        if (ignores_label(symbol_.facts[i].rewrite)) break;
      }
    }
    for (const Entry& head : symbol_.heads) check(head, nullptr);
    if (missing.empty()) return;
    fail(ErrorKind::not_found, "there is no array for {}{}", fmt::join(first, ", "),
         missing.size() > first.size() ? fmt::format(" and {} more", missing.size() - first.size()) : "");
  }

  /// Gluon flattens and joins an RNN's weights, so the op cannot complete the width of the first layer's.
  void find_recurrent_weights() {
    for (std::size_t i = 0; i < symbol_.nodes.size(); ++i) {
      if (op_of(i) != "RNN") continue;
      const std::vector<Entry>& inputs = symbol_.nodes[i].inputs;
      const std::vector<Entry>& parts = symbol_.nodes[inputs[1].node].inputs;
      for (std::size_t k = 0; k < std::min<std::size_t>(parts.size(), 4); k += 2) {
        if (op_of(parts[k].node) == "Reshape")
          data_of_.emplace(symbol_.nodes[parts[k].node].inputs[0].node, inputs[0]);
      }
    }
  }

  NDArray variable(std::size_t i) {
    const Node& node = symbol_.nodes[i];
    auto found = given_.find(node.name);
    if (found == given_.end()) {
      if (!infers_) return {};
      const Attributes attributes(node);
      Shape shape = attributes.shape("__shape__");
      for (std::int64_t& extent : shape) extent = extent > 0 ? extent : kUnknownExtent;
      const std::int64_t dtype = std::clamp<std::int64_t>(attributes.integer("__dtype__"), 0, kDTypeCount);
      const NDArray made = placeholder(shape.empty() ? kUnknownShape : shape, context_, static_cast<DType>(dtype));
      found = given_.emplace(node.name, made).first;
    }
    const NDArray& array = found->second;
    if (const auto data = data_of_.find(i); data != data_of_.end() && !is_known(shape_of(array))) {
      if (const NDArray& x = value(data->second).array; x.defined())
        match_shape(array, {kUnknownExtent, shape_of(x).back()});
    }
    return array;
  }

  Results call(std::size_t i, Value::Kind& kind) const {
    const Node& node = symbol_.nodes[i];
    const Rewrite& rewrite = *symbol_.facts[i].rewrite;
    Call call(node, rewrite, {}, context_);
    // A trace is for inference, and one that asked for the mode would hold only in that mode.
    call.is_training = run_mode().tracer == nullptr && autograd::is_training();
    call.is_recording = run_mode().tracer == nullptr && autograd::is_recording();
    for (const Entry& input : node.inputs) {
      call.inputs.push_back(value(input).array);
      call.is_open.push_back(value(input).is_open());
    }
    if (rewrite.inputs.are_alike) make_alike(call);
    for (std::size_t k = 0; k < node.inputs.size(); ++k) {
      if (call.is_open[k] && !call[k].defined()) fail(ErrorKind::value, "{}", kStillOpen);
    }
    if (rewrite.name() == "RNN") leave_out_zero_states(call);
    kind = kind_of(call);
    if (kind == Value::Kind::range) return {NDArray()};
    Results outputs = rewrite(call);
    if (outputs.size() != symbol_.facts[i].num_outputs)
      fail(ErrorKind::value, "expected {} outputs, got {}", symbol_.facts[i].num_outputs, outputs.size());
    for (NDArray& output : outputs) {
      if (output.ndim() == 0) output = reshape(output, {1});  // MXNet has no array without axes.
    }
    return outputs;
  }

  Value::Kind kind_of(const Call& call) const {
    const std::string_view op = call.rewrite.name();
    if (leaves_extent_open(call.node, &call.rewrite))
      return op == "_arange" ? Value::Kind::range : Value::Kind::open;
    if (op == "_zeros" || op == "_ones") return Value::Kind::filled;
    // Of an op with weights, only the data counts.
    const bool all_count = call.rewrite.inputs.are_alike || call.rewrite.inputs.most == kMany;
    for (std::size_t k = 0; k < call.inputs.size(); ++k) {
      if (!call.is_open[k] && (k == 0 || all_count || !symbol_.nodes[call.node.inputs[k].node].op.empty()))
        return Value::Kind::plain;
    }
    return call.inputs.empty() ? Value::Kind::plain : Value::Kind::open;
  }

  /// The condition of `where` may have fewer axes than the other two inputs.
  void make_alike(Call& call) const {
    const std::size_t first = call.rewrite.name() == "where" ? 1 : 0;
    std::optional<std::size_t> chosen;
    for (std::size_t k = first; k < call.inputs.size(); ++k) {
      if (!call.is_open[k] && (!chosen || value(call.node.inputs[*chosen]).kind == Value::Kind::filled)) chosen = k;
    }
    if (!chosen || !is_known(shape_of(call[*chosen]))) return;
    const NDArray model = call[*chosen];
    for (std::size_t k = first; k < call.inputs.size(); ++k) {
      const Entry& entry = call.node.inputs[k];
      NDArray& input = call.inputs[k];
      if (value(entry).kind == Value::Kind::range) {
        const Attributes range(symbol_.nodes[entry.node]);
        input = spaced(range, positions(model, 0), range.dtype("dtype"));
      } else if (value(entry).kind != Value::Kind::plain && input.dtype() == widened(model.dtype())) {
        input = with_dtype(input, model.dtype());
      }
      if (value(entry).kind == Value::Kind::open) input = broadcast_like(input, model);
      call.is_open[k] = false;
      if (!fits(input, shape_of(model)))
        fail(ErrorKind::value, "expected inputs of one shape, got {} and {}", shape_of(model), shape_of(input));
    }
  }

  void leave_out_zero_states(Call& call) const {
    for (std::size_t k = 2; k < call.inputs.size(); ++k) {
      if (call.is_open[k] && op_of(call.node.inputs[k].node) == "_zeros") call.inputs[k] = {};
    }
  }

  std::string describe_inputs(const Node& node) const {
    std::vector<std::string> inputs;
    for (const Entry& input : node.inputs) {
      if (inputs.size() == 8) break;
      const NDArray& array = value(input).array;
      const bool has_shape = array.defined() && shape_of(array) != kUnknownShape;
      inputs.push_back(quote(symbol_.name_of(input)) + (has_shape ? " " + to_string(shape_of(array)) : ""));
    }
    if (inputs.size() < node.inputs.size()) inputs.emplace_back("...");
    return inputs.empty() ? "" : fmt::format(". It was given {}", fmt::join(inputs, ", "));
  }

  const SymbolImpl& symbol_;
  bool infers_;
  Context context_ = Context::current();
  std::unordered_map<std::string_view, NDArray> given_;
  std::unordered_map<std::size_t, Entry> data_of_;  ///< For a weight of an RNN, that op's data.
  std::vector<Value> values_;
  std::vector<std::size_t> uses_;  ///< That each value has left.
};

/// Whether the shapes of the nodes with open extents are asked for themselves.
bool shows_open_extents(const SymbolImpl& symbol, bool infers) {
  const auto is_open = [&](std::size_t i) {
    bool found = false;
    return status_of([&] { found = leaves_extent_open(symbol.nodes[i], symbol.facts[i].rewrite); }) && found;
  };
  for (std::size_t i = 0; infers && i < symbol.nodes.size(); ++i) {
    if (is_open(i)) return true;
  }
  return std::ranges::any_of(symbol.heads, is_open, &Entry::node);
}

Symbol find_extents(const SymbolImpl& symbol, const NamedArrays& variables, bool infers) {
  const PlaceholderScope nothing_runs;
  std::vector<Results> outputs;
  const auto keep = [&](std::size_t, Arrays arrays) { outputs.emplace_back(arrays.begin(), arrays.end()); };
  const std::vector<bool> is_open = Evaluation(symbol, variables, infers).run(keep);
  return with_extents(symbol, outputs, is_open);
}

}  // namespace
}  // namespace detail::symbol_json

std::vector<std::string> Symbol::unsupported() const {
  std::set<std::string> seen;
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < nodes().size(); ++i) {
    for (const std::string& problem : detail::symbol_json::problems_of(nodes()[i], impl_->facts[i].rewrite)) {
      if (seen.insert(problem).second) lines.push_back(problem + ", in node " + detail::quote(nodes()[i].name));
    }
  }
  return lines;
}

std::vector<NDArray> Symbol::evaluate(const NamedArrays& variables, const Observer& observer,
                                      bool infers_parameters) const {
  if (const std::vector<std::string> lines = unsupported(); !lines.empty())
    detail::fail(ErrorKind::not_found, "the graph needs what ndrt lacks: {}", fmt::join(lines, "; "));
  using namespace detail::symbol_json;
  const Symbol closed =
      shows_open_extents(*impl_, infers_parameters) ? find_extents(*impl_, variables, infers_parameters) : *this;
  Evaluation evaluation(*closed.impl_, variables, infers_parameters);
  evaluation.run(observer);
  return evaluation.heads();
}

}  // namespace ndrt
