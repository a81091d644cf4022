#pragma once

#include <ndrt/graph/symbol.h>

namespace ndrt::detail {

namespace symbol_json {

using Node = Symbol::Node;
using Entry = Symbol::Entry;

struct Rewrite;

// docs/symbols.md states these.
inline constexpr std::int64_t kMostFileBytes = 128 << 20;
inline constexpr std::size_t kMostNodes = 1 << 20;
inline constexpr std::size_t kMostOutputs = 1 << 21;
/// For each of the inputs and the attributes of all the nodes together, and for the heads.
inline constexpr std::size_t kMostEntries = 1 << 22;
inline constexpr std::size_t kMostNameBytes = 4096;
inline constexpr std::size_t kDeepest = 32;

/// The attribute that stands for a node's subgraphs, which the reader does not keep.
inline constexpr const char* kSubgraphs = "subgraphs";

/// "node 'conv1' (Convolution)" or "variable 'data'", safe to print.
std::string describe(const Node& node);

/// The positions of the nodes that `heads` need, each after its inputs, as MXNet orders them. Throws on a cycle.
std::vector<std::size_t> depth_first_order(const std::vector<Node>& nodes, const std::vector<Entry>& heads);

}  // namespace symbol_json

struct SymbolImpl {
  struct Facts {
    const symbol_json::Rewrite* rewrite;  ///< Null for a variable, and for an op that ndrt lacks.
    std::size_t num_outputs;
    std::size_t first_output;  ///< Its place among the outputs of all nodes.
    std::uint64_t identity;    ///< The same in each symbol that was cut from one file.
  };

  /// Keeps what `heads` need. Every entry must name a node. Without `identities`, the nodes get new ones.
  static Symbol make(std::vector<Symbol::Node> nodes, std::vector<Symbol::Entry> heads,
                     const std::vector<std::uint64_t>& identities = {});
  static const SymbolImpl& of(const Symbol& symbol) { return *symbol.impl_; }

  std::size_t place_of(const Symbol::Entry& entry) const { return facts[entry.node].first_output + entry.index; }
  std::string name_of(const Symbol::Entry& entry) const;

  std::vector<Symbol::Node> nodes;
  std::vector<Facts> facts;
  std::vector<Symbol::Entry> heads;
  std::size_t num_outputs = 0;  ///< Of all nodes.
};

}  // namespace ndrt::detail
