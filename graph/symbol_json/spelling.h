#pragma once

// How a node of a traced graph is spelled in MXNet's ops.

#include <set>

#include "graph/symbol_json/rewrites/steps.h"

namespace ndrt::detail::symbol_json {

/// A value in the symbol that is being written. MXNet has no arrays without axes, and computes no bools and few
/// integers, so its shape and dtype may differ from those of the traced value.
struct Term {
  Entry entry;
  NDArray like;          ///< A placeholder, or a plain number, which has no entry. Undefined for no value.
  bool is_open = false;  ///< Zeros with an extent that MXNet infers.
};

using Terms = std::vector<Term>;

/// Collects the nodes. It evaluates each on placeholders, which checks it and gives its shapes and dtypes.
class Writer {
 public:
  /// Undefined inputs are left out.
  Terms add_all(std::string_view op, const Terms& inputs, const Attrs& attrs = {});
  Term add(std::string_view op, const Terms& inputs, const Attrs& attrs = {});
  Term variable(const std::string& name, const NDArray& like, bool is_parameter);
  /// `stem` and a number.
  std::string new_name(const std::string& stem);

  /// A bool is held as a number that is 0 or 1.
  Term as(const Term& term, DType dtype);

  std::vector<Node> nodes;
  std::set<std::string> names;

 private:
  std::map<std::string, std::size_t> counts_;
};

/// One node of the traced graph.
struct Traced {
  Traced(Writer& writer, const Graph& graph, const Graph::Node& node);

  std::string_view name() const { return node.op->name; }
  const Attr& attr(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  Shape shape(std::string_view name) const;
  bool flag(std::string_view name) const;
  std::string text(std::string_view name) const;

  bool has_input(std::size_t i) const { return i < node.inputs.size() && node.inputs[i]; }
  /// These are placeholders, as the trace saw them.
  const NDArray& input(std::size_t i) const { return graph.values()[node.inputs.at(i).value_or(0)].like; }
  const NDArray& output(std::size_t i = 0) const { return graph.values()[node.outputs.at(i).value_or(0)].like; }

  /// Input `i` in `dtype`, or by default in that of the result.
  Term operand(std::size_t i, std::optional<DType> dtype = {}) const;
  Term add(std::string_view op, const Terms& inputs, const Attrs& options = {}) const;

  /// The node as the op whose rewrite calls it, with `own` in the place of its attributes of those names. An
  /// attribute of None in `own` is left out. Throws if that op lacks an attribute which is not at its default.
  Terms pass(const Attrs& own = {}) const;
  Terms pass(const Terms& inputs, const Attrs& own) const;

  Writer& writer;
  const Graph& graph;
  const Graph::Node& node;
  Attrs attrs;
  Terms terms;                  ///< Of the inputs.
  std::vector<bool> is_needed;  ///< For each output.
};

/// For the ops that need more than `Traced::pass`.
struct Spelling {
  const char* names;  ///< Of our records.
  Term (*spell)(const Traced&) = nullptr;
  Terms (*spell_all)(const Traced&) = nullptr;
};

/// One of `binary_ops` of two terms of one dtype, of which one may be a number.
Term spell_binary(const Traced& node, std::string_view op, const Term& a, const Term& b);
/// That term with `axes` more axes in front.
Term with_leading_axes(const Traced& node, Term term, int axes);

std::vector<Spelling> arithmetic_spellings();
std::span<const Spelling> layer_spellings();
std::span<const Spelling> shape_spellings();

}  // namespace ndrt::detail::symbol_json
