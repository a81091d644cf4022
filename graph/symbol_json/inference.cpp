// Makes a graph for inference of one that was saved for training.

#include <algorithm>

#include "graph/symbol_json/rewrite.h"
#include "params/internal/text.h"

namespace ndrt {
namespace detail::symbol_json {
namespace {

bool is_among(const Rewrite* rewrite, const char* names) {
  return rewrite != nullptr && has_word(names, rewrite->name());
}

bool is_loss(const Rewrite* rewrite) {
  return is_among(rewrite, "CTCLoss softmax_cross_entropy _contrib_MultiBoxTarget");
}

bool takes_label(const Rewrite* rewrite) { return ignores_label(rewrite) || is_loss(rewrite); }

/// As `label`, `softmax_labels` and `label0` are for "label", but not a parameter such as `label_embed_weight`.
bool is_named_as(const std::string& name, const std::string& word) {
  const std::string stem = lower_case(name.substr(0, name.find_last_not_of("0123456789_") + 1));
  return stem.ends_with(word) || stem.ends_with(word + "s");
}

/// Flags the variables that are labels: by their names, or because a loss takes them as such and no prediction
/// needs them. An autoencoder's label is its data, and a translator's target is an input too.
std::vector<bool> find_labels(const SymbolImpl& symbol) {
  const std::vector<Node>& nodes = symbol.nodes;
  std::vector<bool> predicts(nodes.size());
  std::vector<bool> labels(nodes.size());
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const bool has_label = takes_label(symbol.facts[i].rewrite);
    for (std::size_t k = 0; k < nodes[i].inputs.size(); ++k) {
      const std::size_t input = nodes[i].inputs[k].node;
      if (has_label ? k == 0 : predicts[i]) predicts[input] = true;
      // A label may be reshaped or cast on its way.
      if (has_label ? k == 1 : labels[i] && nodes[i].inputs.size() == 1) labels[input] = true;
    }
    const bool is_target = (labels[i] || is_named_as(nodes[i].name, "target")) && !predicts[i];
    labels[i] = nodes[i].op.empty() && (is_target || is_named_as(nodes[i].name, "label"));
  }
  return labels;
}

/// The heads, less those that need a label and serve training alone, unless that leaves none.
std::vector<Entry> predictions(const SymbolImpl& symbol) {
  std::vector<bool> needs_label = find_labels(symbol);
  std::vector<bool> follows_loss(symbol.nodes.size());
  for (std::size_t i = 0; i < symbol.nodes.size(); ++i) {
    const Rewrite* rewrite = symbol.facts[i].rewrite;
    follows_loss[i] = is_loss(rewrite);
    for (const Entry& input : symbol.nodes[i].inputs) {
      if (needs_label[input.node]) needs_label[i] = true;
      if (follows_loss[input.node]) follows_loss[i] = true;
      if (ignores_label(rewrite)) break;
    }
  }
  std::vector<Entry> heads = symbol.heads;
  std::erase_if(heads, [&](const Entry& head) {
    const Rewrite* rewrite = symbol.facts[head.node].rewrite;
    return needs_label[head.node] &&
           (follows_loss[head.node] || ignores_label(rewrite) || is_among(rewrite, "MakeLoss make_loss BlockGrad"));
  });
  return heads.empty() ? symbol.heads : heads;
}

bool gives_matrix(const Node& node) {
  const std::string_view flatten = Attributes(node).text("flatten");
  return node.op == "Flatten" || (node.op == "FullyConnected" && (flatten.empty() || flatten == "True"));
}

/// Puts what an output op computes in its place, under its name.
void drop_label(std::vector<Node>& nodes, std::size_t i, std::string_view op) {
  const Node old = nodes[i];
  const Attributes attributes(old);
  const Entry data = old.inputs[0];
  const auto add = [&](const char* step, const Entry& input) {
    nodes.push_back({step, old.name + "_" + lower_case(step), {}, {input}});
    return Entry{nodes.size() - 1, 0};
  };
  Node node{"softmax", old.name, {}, {data}};
  if (op == "SoftmaxOutput" && attributes.flag("multi_output")) {
    node.attrs["axis"] = "1";
  } else if (op == "SoftmaxOutput" && !attributes.flag("preserve_shape") && !gives_matrix(nodes[data.node])) {
    node = {"reshape_like", old.name, {}, {add("softmax", add("Flatten", data)), data}};
  } else if (op != "SoftmaxOutput" && op != "WarpCTC") {
    node.op = op == "LogisticRegressionOutput" ? "sigmoid" : "_copy";
  }
  nodes[i] = std::move(node);
}

}  // namespace
}  // namespace detail::symbol_json

Symbol Symbol::for_inference() const {
  using namespace detail::symbol_json;
  std::vector<Node> changed = nodes();
  for (std::size_t i = 0; i < nodes().size(); ++i) {
    const Rewrite* rewrite = impl_->facts[i].rewrite;
    if (ignores_label(rewrite) && problems_of(nodes()[i], rewrite).empty()) drop_label(changed, i, rewrite->name());
  }
  return detail::SymbolImpl::make(std::move(changed), predictions(*impl_));
}

}  // namespace ndrt
