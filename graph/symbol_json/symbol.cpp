// A symbol's structure: its order, its names and its parts.

#include <algorithm>
#include <atomic>
#include <unordered_map>

#include "graph/symbol_json/rewrite.h"
#include "params/internal/text.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace symbol_json {
namespace {

constinit std::atomic<std::uint64_t> next_identity = 0;

/// For an op that ndrt lacks, or whose attributes it cannot read, the file's entries tell. Then this gives 0.
std::size_t count_outputs(const Node& node, const Rewrite* rewrite) {
  if (rewrite == nullptr) return node.op.empty() ? 1 : 0;
  if (rewrite->count == nullptr) return words(rewrite->outputs).size();
  std::int64_t count = 0;
  if (!status_of([&] { count = rewrite->count(Attributes(node)); })) return 0;
  if (count < 1) fail(ErrorKind::format, "{} has {} outputs", describe(node), count);
  return count;
}

void find_outputs(SymbolImpl& symbol) {
  std::vector<std::size_t> used(symbol.nodes.size(), 1);
  const auto use = [&](const Entry& entry, const Node* user) {
    const std::size_t count = symbol.facts[entry.node].num_outputs;
    if (entry.index >= (count == 0 ? kMostOutputs : count)) {
      fail(ErrorKind::format, "{} takes output {} of {}, which has {}",
           user != nullptr ? describe(*user) : "a head", entry.index, describe(symbol.nodes[entry.node]),
           count == 0 ? "fewer" : counted(count, "output"));
    }
    used[entry.node] = std::max(used[entry.node], entry.index + 1);
  };
  for (const Node& node : symbol.nodes) {
    for (const Entry& input : node.inputs) use(input, &node);
  }
  for (const Entry& head : symbol.heads) use(head, nullptr);
  for (std::size_t i = 0; i < used.size(); ++i) {
    SymbolImpl::Facts& facts = symbol.facts[i];
    facts.num_outputs = std::max(facts.num_outputs, used[i]);
    facts.first_output = symbol.num_outputs;
    if (facts.num_outputs > kMostOutputs - symbol.num_outputs) {
      fail(ErrorKind::format, "with those of {}, the nodes have more outputs than the limit of {}",
           describe(symbol.nodes[i]), kMostOutputs);
    }
    symbol.num_outputs += facts.num_outputs;
  }
}

/// Each output repeats its node's name, so a list of them could be far larger than the file.
void check_output_names(const SymbolImpl& symbol) {
  std::size_t of_outputs = 0;
  std::size_t of_heads = 0;
  for (std::size_t i = 0; i < symbol.nodes.size(); ++i)
    of_outputs += symbol.nodes[i].name.size() * symbol.facts[i].num_outputs;
  for (const Entry& head : symbol.heads) of_heads += symbol.nodes[head.node].name.size();
  if (std::max(of_outputs, of_heads) > kMostFileBytes)
    fail(ErrorKind::format, "the names of the outputs are over the limit of {} bytes", kMostFileBytes);
}

std::vector<std::string> list_variables(const SymbolImpl& symbol, bool states) {
  std::vector<bool> holds_state(symbol.nodes.size());
  for (std::size_t i = 0; i < symbol.nodes.size(); ++i) {
    for (std::size_t k = 0; k < symbol.nodes[i].inputs.size(); ++k) {
      if (is_state(symbol.facts[i].rewrite, k)) holds_state[symbol.nodes[i].inputs[k].node] = true;
    }
  }
  std::vector<std::string> names;
  for (std::size_t i = 0; i < symbol.nodes.size(); ++i) {
    if (symbol.nodes[i].op.empty() && holds_state[i] == states) names.push_back(symbol.nodes[i].name);
  }
  return names;
}

std::vector<Entry> all_outputs(const SymbolImpl& symbol) {
  std::vector<Entry> outputs;
  for (std::size_t i = 0; i < symbol.nodes.size(); ++i) {
    for (std::size_t k = 0; k < symbol.facts[i].num_outputs; ++k) outputs.push_back({i, k});
  }
  return outputs;
}

/// The outputs that have one of some names. A head wins over an inner output of the same name.
class OutputFinder {
 public:
  OutputFinder(const SymbolImpl& symbol, const std::vector<std::string>& names) : symbol_(symbol) {
    for (const std::string& name : names) found_[name];
    for (const Entry& head : symbol.heads) add(head, true);
    for (const Entry& output : all_outputs(symbol)) add(output, false);
  }

  Entry find(const std::string& name) const {
    const Found& found = found_.at(name);
    if (!found.entry) fail(ErrorKind::not_found, "the graph has no output {}{}", quote(name), advice(name));
    if (found.is_ambiguous) fail(ErrorKind::value, "the graph has several outputs named {}", quote(name));
    return *found.entry;
  }

 private:
  struct Found {
    std::optional<Entry> entry;
    bool is_head = false;
    bool is_ambiguous = false;
  };

  void add(const Entry& entry, bool is_head) {
    const auto wanted = found_.find(symbol_.name_of(entry));
    if (wanted == found_.end()) return;
    Found& found = wanted->second;
    if (!found.entry) {
      found = {entry, is_head};
      return;
    }
    const std::size_t other = found.entry->node;
    // Variables of one name get one array.
    const bool are_variables = symbol_.nodes[entry.node].op.empty() && symbol_.nodes[other].op.empty();
    found.is_ambiguous |= found.is_head == is_head && other != entry.node && !are_variables;
  }

  std::string advice(const std::string& name) const {
    const auto node = std::ranges::find(symbol_.nodes, name, &Node::name);
    if (node != symbol_.nodes.end()) {
      const auto position = static_cast<std::size_t>(node - symbol_.nodes.begin());
      return fmt::format("; did you mean {}?", quote(symbol_.name_of({position, 0})));
    }
    // Each comparison takes the product of two lengths.
    constexpr std::size_t kLongest = 200;
    std::vector<std::string> names;
    for (std::size_t i = 0; i < std::min<std::size_t>(symbol_.nodes.size(), 10'000); ++i)
      names.push_back(printable(symbol_.name_of({i, 0}).substr(0, kLongest)));
    return suggest(name.substr(0, kLongest), {names.begin(), names.end()});
  }

  const SymbolImpl& symbol_;
  std::map<std::string, Found> found_;
};

}  // namespace

std::string describe(const Node& node) {
  if (node.op.empty()) return "variable " + quote(node.name);
  return fmt::format("node {} ({})", quote(node.name), printable(node.op.substr(0, 100)));
}

std::vector<std::size_t> depth_first_order(const std::vector<Node>& nodes, const std::vector<Entry>& heads) {
  enum class State : char { unseen, open, done };
  std::vector<State> states(nodes.size());
  std::vector<std::size_t> order;
  std::vector<Entry> path;  // Each index is that of the next input to visit.
  const auto visit = [&](std::size_t node) {
    if (states[node] == State::open)
      fail(ErrorKind::format, "{} is part of a cycle: it depends on its own output", describe(nodes[node]));
    if (states[node] == State::done) return;
    states[node] = State::open;
    path.push_back({node, 0});
  };
  for (const Entry& head : heads) {
    for (visit(head.node); !path.empty();) {
      Entry& last = path.back();
      if (last.index < nodes[last.node].inputs.size()) {
        visit(nodes[last.node].inputs[last.index++].node);
      } else {
        states[last.node] = State::done;
        order.push_back(last.node);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace symbol_json

using namespace symbol_json;

Symbol SymbolImpl::make(std::vector<Symbol::Node> nodes, std::vector<Entry> heads,
                        const std::vector<std::uint64_t>& identities) {
  if (heads.empty()) fail(ErrorKind::value, "a graph needs one output or more");
  auto symbol = std::make_shared<SymbolImpl>();
  const std::vector<std::size_t> order = depth_first_order(nodes, heads);
  const std::uint64_t first_identity = next_identity.fetch_add(nodes.size());
  std::vector<std::size_t> moved_to(nodes.size());
  symbol->nodes.reserve(order.size());
  for (const std::size_t i : order) {
    moved_to[i] = symbol->nodes.size();
    Symbol::Node& node = symbol->nodes.emplace_back(std::move(nodes[i]));
    for (Entry& input : node.inputs) input.node = moved_to[input.node];
    const Rewrite* rewrite = find_rewrite(node.op);
    symbol->facts.push_back(
        {rewrite, count_outputs(node, rewrite), 0, identities.empty() ? first_identity + i : identities[i]});
  }
  for (Entry& head : heads) head.node = moved_to[head.node];
  symbol->heads = std::move(heads);
  find_outputs(*symbol);
  check_output_names(*symbol);
  return Symbol(std::move(symbol));
}

std::string SymbolImpl::name_of(const Entry& entry) const {
  const Symbol::Node& node = nodes[entry.node];
  if (node.op.empty()) return node.name;
  const Facts& own = facts[entry.node];
  const auto names = words(own.rewrite != nullptr ? own.rewrite->outputs : "output");
  // With its values, topk has a hidden output, so MXNet numbers even one.
  const bool is_numbered =
      own.num_outputs > names.size() || (node.op == "topk" && Attributes(node).text("ret_typ") == "value");
  const std::string output = !is_numbered ? std::string(names[entry.index]) : fmt::format("output{}", entry.index);
  return node.name.empty() ? output : node.name + "_" + output;
}

}  // namespace detail

using detail::SymbolImpl;

const std::vector<Symbol::Node>& Symbol::nodes() const { return impl_->nodes; }
const std::vector<Symbol::Entry>& Symbol::heads() const { return impl_->heads; }

std::vector<std::string> Symbol::list_outputs() const {
  std::vector<std::string> names;
  for (const Entry& head : heads()) names.push_back(impl_->name_of(head));
  return names;
}

std::vector<std::string> Symbol::list_arguments() const { return detail::list_variables(*impl_, false); }
std::vector<std::string> Symbol::list_auxiliary_states() const { return detail::list_variables(*impl_, true); }

Symbol Symbol::internals() const { return select_heads(detail::all_outputs(*impl_)); }

Symbol Symbol::select(const std::vector<std::string>& outputs) const {
  const detail::OutputFinder finder(*impl_, outputs);
  std::vector<Entry> chosen;
  for (const std::string& name : outputs) chosen.push_back(finder.find(name));
  return select_heads(chosen);
}

Symbol Symbol::select_heads(const std::vector<Entry>& heads) const {
  for (const auto& [node, index] : heads) {
    if (node >= nodes().size() || index >= impl_->facts[node].num_outputs)
      detail::fail(ErrorKind::index, "the graph has no output {} of a node {}", index, node);
  }
  // Only what is needed is copied.
  std::vector<Node> needed(nodes().size());
  for (const std::size_t i : detail::depth_first_order(nodes(), heads)) needed[i] = nodes()[i];
  std::vector<std::uint64_t> identities;
  for (const SymbolImpl::Facts& facts : impl_->facts) identities.push_back(facts.identity);
  return SymbolImpl::make(std::move(needed), heads, identities);
}

Symbol Symbol::group(const std::vector<Symbol>& symbols) {
  std::vector<Node> nodes;
  std::vector<Entry> heads;
  std::vector<std::uint64_t> identities;
  std::unordered_map<std::uint64_t, std::size_t> positions;
  for (const Symbol& symbol : symbols) {
    const auto& facts = symbol.impl_->facts;
    const auto moved = [&](const Entry& entry) {
      return Entry{positions[facts[entry.node].identity], entry.index};
    };
    for (std::size_t i = 0; i < facts.size(); ++i) {
      if (!positions.emplace(facts[i].identity, nodes.size()).second) continue;
      identities.push_back(facts[i].identity);
      for (Entry& input : nodes.emplace_back(symbol.nodes()[i]).inputs) input = moved(input);
    }
    for (const Entry& head : symbol.heads()) heads.push_back(moved(head));
  }
  return SymbolImpl::make(std::move(nodes), std::move(heads), identities);
}

}  // namespace ndrt
