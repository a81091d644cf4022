// Layers and losses. MXNet wants attributes for the sizes that ndrt takes from the weights.

#include <utility>

#include "graph/symbol_json/spelling.h"

namespace ndrt::detail::symbol_json {
namespace {

Terms dense(const Traced& node) {
  return node.pass({{"num_hidden", shape_of(node.input(1))[0]}, {"no_bias", !node.has_input(2)}});
}

Terms convolved(const Traced& node) {
  const Shape& weight = shape_of(node.input(1));
  const int last = node.text("layout").ends_with('C') ? 1 : 0;
  return node.pass({{"kernel", Shape(weight.begin() + 2 - last, weight.end() - last)},
                    {"num_filter", shape_of(node.output())[last != 0 ? -1 : 1]},
                    {"no_bias", !node.has_input(2)}});
}

Terms embedded(const Traced& node) {
  const Shape& table = shape_of(node.input(1));
  return node.pass({{"input_dim", table[0]}, {"output_dim", table[1]}, {"dtype", node.output().dtype()}});
}

/// With data of a half type, the other inputs are float32.
Terms batch_normalized(const Traced& node) {
  Terms inputs{node.operand(0)};
  for (std::size_t i = 1; i < node.terms.size(); ++i)
    inputs.push_back(node.operand(i, widened(node.output().dtype())));
  return node.pass(inputs, {});
}

Term instance_normalized(const Traced& node) {
  const int axis = normalize_axis(node.integer("axis"), node.input(0).ndim());
  const auto turned = [&](const Term& x) {
    return axis == 1 ? x : node.add("SwapAxis", {x}, {{"dim1", 1}, {"dim2", axis}});
  };
  return turned(node.pass({turned(node.operand(0)), node.operand(1), node.operand(2)}, {{"axis", {}}})[0]);
}

Term cross_entropy_of(const Traced& node) {
  const Term logs = node.add("log_softmax", {node.operand(0)}, {{"axis", node.attr("axis")}});
  return node.add("negative", {node.add("pick", {logs, node.terms[1]}, node.attrs)});
}

Terms ctc(const Traced& node) {
  if (node.input(1).ndim() != 2) fail(ErrorKind::value, "MXNet takes no concatenated labels");
  return node.pass({node.operand(0), node.operand(1), node.operand(2), node.operand(3)},
                   {{"use_data_lengths", node.has_input(2)}, {"use_label_lengths", node.has_input(3)}});
}

/// MXNet's RNN, whose states are zeros where `states` has none.
Terms recur(const Traced& node, const Term& data, const Term& weights, Terms states, std::int64_t units,
            std::int64_t layers, std::int64_t directions, Attrs attrs) {
  for (std::size_t i = 0; i < (node.text("mode") == "lstm" ? 2U : 1U); ++i) {
    if (states[i].like.defined()) continue;
    states[i] =
        node.add("_zeros", {}, {{"shape", Shape{layers * directions, 0, units}}, {"dtype", data.like.dtype()}});
    states[i].is_open = true;
  }
  states.insert(states.begin(), {data, weights});
  attrs.insert(attrs.end(), {{"state_size", units},
                             {"num_layers", layers},
                             {"bidirectional", directions == 2},
                             {"mode", node.attr("mode")},
                             {"p", node.attr("p")}});
  return node.writer.add_all("RNN", states, attrs);
}

Terms flat_recurrent(const Traced& node) {
  return recur(node, node.operand(0), node.operand(1),
               {node.operand(2), node.operand(3), node.operand(4, DType::int32)}, node.integer("state_size"),
               node.integer("num_layers"), node.flag("bidirectional") ? 2 : 1,
               {{"state_outputs", node.attr("state_outputs")}, {"use_sequence_length", node.has_input(4)}});
}

/// The inputs of `recurrent` are the data, two states, the lengths, and four for each direction of each layer.
class Recurrent {
 public:
  explicit Recurrent(const Traced& node)
      : node_(node), sets_(std::ssize(node.terms) / 4 - 1), directions_(node.flag("bidirectional") ? 2 : 1) {}

  Terms spell() const {
    if (node_.has_input(3)) return spell_with_lengths();
    return run(node_.operand(0), {node_.operand(1), node_.operand(2)}, 0, sets_, directions_);
  }

 private:
  Terms run(const Term& data, const Terms& states, std::int64_t first, std::int64_t count,
            std::int64_t directions) const {
    Terms parts;
    for (const int pair : {0, 2}) {
      for (std::int64_t set = first; set < first + count; ++set) {
        for (const int part : {pair, pair + 1})
          parts.push_back(node_.add("Reshape", {node_.operand(4 + set * 4 + part)}, {{"shape", Shape{-1}}}));
      }
    }
    return recur(node_, data, node_.add("_rnn_param_concat", parts, {{"dim", 0}}), states,
                 shape_of(node_.input(5))[1], count / directions, directions, {{"state_outputs", true}});
  }

  /// MXNet's RNN takes lengths only on a GPU, so each direction runs by itself, on sequences that start together.
  Terms spell_with_lengths() const {
    if (node_.is_needed.size() > 2 && node_.is_needed[2])
      fail(ErrorKind::value, "its last state_cell depends on lengths");
    const Term lengths = node_.operand(3, widened(node_.output().dtype()));
    const auto by_length = [&](const char* op, const Term& x) {
      return node_.add(op, {x, lengths}, {{"use_sequence_length", true}});
    };
    Term data = node_.operand(0);
    Terms outputs;
    Terms last;
    for (std::int64_t set = 0; set < sets_; ++set) {
      const auto turned = [&](const Term& x) {
        return set % directions_ == 0 ? x : by_length("SequenceReverse", x);
      };
      const auto state = [&](std::size_t i) {
        return node_.has_input(i)
                   ? node_.add("slice_axis", {node_.operand(i)}, {{"axis", 0}, {"begin", set}, {"end", set + 1}})
                   : Term();
      };
      const Term steps = run(turned(data), {state(1), state(2)}, set, 1, 1)[0];
      last.push_back(by_length("SequenceLast", steps));
      outputs.push_back(by_length("SequenceMask", turned(steps)));
      if (std::ssize(outputs) == directions_) data = node_.add("Concat", std::exchange(outputs, {}), {{"dim", 2}});
    }
    Terms results{data, node_.add("stack", last, {{"axis", 0}})};
    results.resize(node_.is_needed.size());
    return results;
  }

  const Traced& node_;
  std::int64_t sets_;
  std::int64_t directions_;
};

constexpr Spelling kSpellings[] = {
    {"fully_connected", nullptr, dense},
    {"convolution deconvolution", nullptr, convolved},
    {"embedding", nullptr, embedded},
    {"batch_norm", nullptr, batch_normalized},
    {"instance_norm", instance_normalized},
    {"cross_entropy", cross_entropy_of},
    {"ctc_loss", nullptr, ctc},
    {"rnn", nullptr, flat_recurrent},
    {"recurrent", nullptr, [](const Traced& node) { return Recurrent(node).spell(); }},
};

}  // namespace

std::span<const Spelling> layer_spellings() { return kSpellings; }

}  // namespace ndrt::detail::symbol_json
