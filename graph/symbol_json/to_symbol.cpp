// Makes a symbol of a traced graph.

#include <unordered_map>
#include <unordered_set>

#include "graph/symbol_json/spelling.h"
#include "ops/internal/tape.h"
#include "params/internal/text.h"

namespace ndrt {
namespace detail::symbol_json {
namespace {

class Export {
 public:
  Export(const Graph& graph, const std::vector<std::string>& input_names, const NamedArrays& names)
      : graph_(graph), terms_(graph.values().size()) {
    if (input_names.size() != graph.num_inputs())
      fail(ErrorKind::value, "expected a name for each of {}, got {}", counted(graph.num_inputs(), "input"),
           input_names.size());
    for (std::size_t id = 0; id < input_names.size(); ++id) {
      take_name(input_names[id]);
      terms_[id] = writer_.variable(input_names[id], graph.values()[id].like, false);
    }
    for (const auto& [name, array] : names) {
      if (array.defined() && given_names_.emplace(&ArrayImpl::of(array), without_tag(name)).second)
        take_name(without_tag(name));
    }
    for (std::size_t id = 0; id < terms_.size(); ++id) ++sharers_[storage(id)];
    for (const Spelling& spelling : arithmetic_spellings()) add(spelling);
    for (const Spelling& spelling : layer_spellings()) add(spelling);
    for (const Spelling& spelling : shape_spellings()) add(spelling);
  }

  Symbol symbol() {
    const PlaceholderScope nothing_runs;
    const std::vector<bool> is_needed = find_needed_nodes();
    std::set<std::string> problems;
    for (std::size_t i = 0; i < is_needed.size(); ++i) {
      const Graph::Node& node = graph_.nodes()[i];
      try {
        if (is_needed[i]) spell(node);
      } catch (const Error& error) {
        problems.insert(fmt::format("{} ({})", node.op->name_in_errors(), error.what()));
        // With stand-ins for its outputs, the nodes that follow can be tried too.
        for (const Graph::ValueId& id : node.outputs) {
          if (id) terms_[*id] = {{}, placeholder(shape_of(like(*id)), cpu(), like(*id).dtype())};
        }
      }
    }
    if (!problems.empty())
      fail(ErrorKind::not_found, "cannot spell these in MXNet's ops: {}", fmt::join(problems, "; "));
    std::vector<Entry> heads;
    for (const Graph::ValueId& id : graph_.outputs()) {
      if (!id) fail(ErrorKind::value, "output {} of the graph is no array", heads.size());
      const DType dtype = like(*id).dtype();
      const Term result = term(*id);
      heads.push_back(
          (result.like.dtype() == dtype ? result : writer_.add("Cast", {result}, {{"dtype", dtype}})).entry);
    }
    return SymbolImpl::make(std::move(writer_.nodes), std::move(heads));
  }

  NamedArrays parameters(const Symbol& symbol) const {
    NamedArrays parameters;
    const auto add = [&](const char* tag, const std::vector<std::string>& names) {
      for (const std::string& name : names) {
        const auto found = captured_.find(name);
        if (found == captured_.end()) continue;
        parameters.push_back({tag + name, found->second.ndim() == 0 ? reshape(found->second, {1}) : found->second});
      }
    };
    add("arg:", symbol.list_arguments());
    add("aux:", symbol.list_auxiliary_states());
    return parameters;
  }

 private:
  const NDArray& like(std::size_t id) const { return graph_.values()[id].like; }
  /// A view has that of its base.
  const Storage* storage(std::size_t id) const { return &storage_of(like(id)); }

  void add(const Spelling& spelling) {
    for (const std::string_view name : words(spelling.names)) spellings_.emplace(name, spelling);
  }

  void take_name(const std::string& name) {
    if (!writer_.names.insert(name).second)
      fail(ErrorKind::value, "two inputs or parameters are named {}", quote(name));
  }

  /// The values that a node makes or changes. State is not among them, since the symbol's op updates its own.
  static std::vector<std::size_t> results_of(const Graph::Node& node) {
    std::vector<std::size_t> ids;
    for (const Graph::ValueId& id : node.outputs) {
      if (id) ids.push_back(*id);
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (const Graph::ValueId& id = node.inputs[i]; id && input_def(*node.op, i).mutated) ids.push_back(*id);
    }
    return ids;
  }

  std::vector<bool> find_needed_nodes() {
    const auto need = [&](const std::vector<Graph::ValueId>& ids) {
      for (const Graph::ValueId& id : ids) {
        if (id) needed_.insert(storage(*id));
      }
    };
    need(graph_.outputs());
    std::vector<bool> is_needed(graph_.nodes().size());
    for (std::size_t i = is_needed.size(); i-- > 0;) {
      const Graph::Node& node = graph_.nodes()[i];
      is_needed[i] =
          std::ranges::any_of(results_of(node), [&](std::size_t id) { return needed_.contains(storage(id)); });
      if (is_needed[i]) need(node.inputs);
    }
    return is_needed;
  }

  Term term(std::size_t id) {
    const NDArray& captured = graph_.values()[id].captured;
    if (terms_[id].like.defined() || !captured.defined()) return terms_[id];
    if (view_of(captured).is_number()) return {{}, captured};
    const auto given = given_names_.find(&ArrayImpl::of(captured));
    const std::string name = given != given_names_.end() ? given->second : writer_.new_name("constant_");
    captured_.emplace(name, captured);
    return terms_[id] = writer_.variable(name, captured, true);
  }

  void spell(const Graph::Node& node) {
    const std::vector<std::size_t> results = results_of(node);
    for (const std::size_t id : results) {
      // A symbol has no writes, so a written value gets a new term, which its views would not see.
      if ((node.has_out || node.outputs.empty()) && sharers_[storage(id)] > 1)
        fail(ErrorKind::value, "it writes to a view, or to an array that has one");
      if (view_of(like(id)).size() == 0) fail(ErrorKind::value, "MXNet has no empty arrays");
    }
    Traced traced(writer_, graph_, node);
    for (const Graph::ValueId& id : node.inputs) traced.terms.push_back(id ? term(*id) : Term());
    for (const std::size_t id : results) traced.is_needed.push_back(needed_.contains(storage(id)));
    const std::size_t first_new = writer_.nodes.size();
    const auto found = spellings_.find(node.op->name);
    const Terms terms = found == spellings_.end()        ? traced.pass()
                        : found->second.spell != nullptr ? Terms{found->second.spell(traced)}
                                                         : found->second.spell_all(traced);
    if (terms.size() != results.size())
      fail(ErrorKind::value, "MXNet's op has {}", counted(terms.size(), "output"));
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Shape& shape = shape_of(like(results[i]));
      Term& term = terms_[results[i]] = terms[i];
      if (term.like.defined() && !shape.empty() && shape_of(term.like) != shape)
        term = writer_.add("Reshape", {term}, {{"shape", shape}});
      const auto given = given_names_.find(&ArrayImpl::of(like(results[i])));
      if (given == given_names_.end() || !term.like.defined() || term.entry.node < first_new) continue;
      // A value that is written to gets further nodes, which need other names.
      writer_.nodes[term.entry.node].name = given_names_.extract(given).mapped();
    }
  }

  const Graph& graph_;
  Writer writer_;
  Terms terms_;
  std::map<std::string_view, Spelling> spellings_;
  std::unordered_map<const ArrayImpl*, std::string> given_names_;
  std::map<std::string, NDArray> captured_;
  std::unordered_map<const Storage*, int> sharers_;
  std::unordered_set<const Storage*> needed_;
};

}  // namespace
}  // namespace detail::symbol_json

ExportedModel to_symbol(const Graph& graph, const std::vector<std::string>& input_names, const NamedArrays& names) {
  detail::symbol_json::Export work(graph, input_names, names);
  const Symbol symbol = work.symbol();
  return {symbol, work.parameters(symbol)};
}

}  // namespace ndrt
