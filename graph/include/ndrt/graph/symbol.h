#pragma once

// A graph in MXNet's terms, as NAME-symbol.json holds it. docs/symbols.md gives the rules and the limits.

#include <ndrt/graph/graph.h>
#include <ndrt/params/files.h>

#include <filesystem>
#include <map>

namespace ndrt {

namespace detail {
struct SymbolImpl;
}

/// It never changes, copies are cheap, and threads may share one.
class NDRT_API Symbol {
 public:
  /// One output of a node.
  struct Entry {
    std::size_t node = 0;
    std::size_t index = 0;
  };

  struct Node {
    std::string op;  ///< As the file spells it. Empty for a variable.
    std::string name;
    std::map<std::string, std::string> attrs;
    std::vector<Entry> inputs;
  };

  /// Called after each node has been evaluated, variables too, with its position in `nodes()`.
  using Observer = std::function<void(std::size_t node, Arrays outputs)>;

  /// These check the file's structure. They accept ops that ndrt lacks.
  static Symbol load(const std::filesystem::path& path);
  static Symbol parse(std::string_view json);

  /// Each comes after its inputs.
  const std::vector<Node>& nodes() const;
  const std::vector<Entry>& heads() const;

  // The names that MXNet gives, in its order.
  std::vector<std::string> list_outputs() const;
  std::vector<std::string> list_arguments() const;
  std::vector<std::string> list_auxiliary_states() const;

  /// Every output of every node is a head.
  Symbol internals() const;
  /// Its heads are the outputs of these names, inner ones too, and it has only the nodes that they need.
  Symbol select(const std::vector<std::string>& outputs) const;
  /// The same, by position.
  Symbol select_heads(const std::vector<Entry>& heads) const;
  /// The heads of all. A node that several took from one file stays one node.
  static Symbol group(const std::vector<Symbol>& symbols);
  /// The same outputs without the labels, and without all else that only training needs. A head that is only a
  /// loss, and needs a label, is left out.
  Symbol for_inference() const;

  /// A line for each op or attribute that ndrt lacks, with the first node that has it.
  std::vector<std::string> unsupported() const;

  /// Runs the nodes' ops, on the context of `variables`, and gives the heads. It works on placeholders and in a
  /// trace. A parameter that is left out becomes a placeholder of the shape that its op needs, if
  /// `infers_parameters`. Outside a trace, Dropout and BatchNorm follow autograd's training mode. A head may be a
  /// variable, or its view.
  std::vector<NDArray> evaluate(const NamedArrays& variables, const Observer& observer = {},
                                bool infers_parameters = false) const;

  /// As MXNet 1.9.1 writes it.
  std::string to_json() const;
  /// The new file takes the place of `path` only when it is whole.
  void save(const std::filesystem::path& path) const;

 private:
  friend struct detail::SymbolImpl;

  explicit Symbol(std::shared_ptr<const detail::SymbolImpl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const detail::SymbolImpl> impl_;
};

/// What MXNet keeps in a model's two files. The names of the parameters start with "arg:" or "aux:".
struct ExportedModel {
  Symbol symbol;
  NamedArrays parameters;
};

/// Spells a traced graph in MXNet's ops. A captured array has its name in `names`, or else gets one.
NDRT_API ExportedModel to_symbol(const Graph& graph, const std::vector<std::string>& input_names,
                                 const NamedArrays& names = {});

}  // namespace ndrt
