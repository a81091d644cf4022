#include "graph/model/dtype_ties.h"

#include <numeric>
#include <unordered_map>

#include "graph/internal/variables.h"
#include "graph/symbol_json/rewrite.h"

namespace ndrt::detail {
namespace {

using symbol_json::has_word;

/// For a node that takes its dtype from none of its inputs.
bool makes_floats(const Symbol::Node& node, const NDArray& parameter) {
  if (node.op.empty()) {
    const std::optional<DType> dtype = parameter.defined() ? parameter.dtype() : declared_dtype(node);
    return dtype && is_floating(*dtype);
  }
  const std::string_view dtype = symbol_json::Attributes(node).text("dtype");
  return !has_word("shape_array size_array", node.op) && dtype != "bool" && dtype.find("int") == std::string::npos;
}

}  // namespace

bool takes_any_dtype(const Symbol::Node& node, std::size_t position) {
  if (position == 0) {
    return has_word(
        "Cast cast amp_cast Embedding _contrib_SparseEmbedding one_hot where argsort shape_array size_array "
        "_image_to_tensor",
        node.op);
  }
  if (node.op == "RNN") return position == (symbol_json::Attributes(node).text("mode") == "lstm" ? 4U : 3U);
  return has_word(
      "take pick batch_take gather_nd SequenceMask SequenceLast SequenceReverse softmax slice_like reshape_like "
      "broadcast_like",
      node.op);
}

std::vector<bool> find_tied_to_floats(const Symbol& symbol, const std::vector<NDArray>& parameters) {
  const std::vector<Symbol::Node>& nodes = symbol.nodes();
  // Disjoint sets of the nodes that have one dtype.
  std::vector<std::size_t> parents(nodes.size());
  std::iota(parents.begin(), parents.end(), std::size_t{0});
  const auto root_of = [&](std::size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  std::unordered_map<std::string_view, std::size_t> variables;
  std::vector<std::size_t> floats;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Symbol::Node& node = nodes[i];
    if (node.op.empty()) parents[i] = root_of(variables.try_emplace(node.name, i).first->second);
    bool inherits = false;
    for (std::size_t position = 0; position < node.inputs.size(); ++position) {
      if (takes_any_dtype(node, position)) continue;
      parents[root_of(i)] = root_of(node.inputs[position].node);
      inherits = true;
    }
    if (!inherits && makes_floats(node, parameters[i])) floats.push_back(i);
  }
  std::vector<bool> is_tied(nodes.size());
  for (const std::size_t i : floats) is_tied[root_of(i)] = true;
  for (std::size_t i = 0; i < nodes.size(); ++i) is_tied[i] = is_tied[root_of(i)];
  return is_tied;
}

}  // namespace ndrt::detail
