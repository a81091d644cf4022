#pragma once

// What ndrt knows of one of MXNet's ops, for reading and for writing it.

#include <ndrt/ops/registry.h>

#include "graph/symbol_json/symbol_impl.h"

namespace ndrt::detail::symbol_json {

using Results = std::vector<NDArray>;

/// A node's attributes, which are text. One that is "None" counts as absent.
class Attributes {
 public:
  explicit Attributes(const Node& node) : node(node) {}

  bool has(const char* name) const { return !text(name).empty(); }
  std::string_view text(const char* name) const;
  bool flag(const char* name, bool otherwise = false) const;
  std::int64_t integer(const char* name, std::int64_t otherwise = 0) const;
  double real(const char* name, double otherwise = 0) const;
  Shape shape(const char* name) const;
  std::vector<double> reals(const char* name) const;
  DType dtype(const char* name, DType otherwise = DType::float32) const;

  const Node& node;

 private:
  template <class T>
  T read(const char* name, T otherwise) const;
};

/// One node that is being evaluated.
struct Call : Attributes {
  Call(const Node& node, const Rewrite& rewrite, Results inputs, Context context);

  const NDArray& operator[](std::size_t i) const { return inputs[i]; }
  /// Undefined if there is none.
  NDArray optional(std::size_t i) const { return i < inputs.size() ? inputs[i] : NDArray(); }

  /// Calls the rewrite's op with the attributes that it passes on, and then `own`.
  NDArray pass(const Attrs& own = {}) const;
  Results pass_all(const Results& arrays, const Attrs& own = {}) const;

  const Rewrite& rewrite;
  Results inputs;
  Context context;
  /// For each input, or empty: whether it has an extent of 1 in the place of a batch that the file leaves open.
  std::vector<bool> is_open;
  bool is_training = false;
  bool is_recording = false;
};

inline constexpr std::size_t kMany = kMostEntries;

struct Arity {
  std::size_t least = 1;
  std::size_t most = least;
  bool are_alike = false;  ///< MXNet wants them of one shape, and so infers each one's from the others.
};

/// Each text is a list of words. An attribute that neither list has is unsupported.
struct Rewrite {
  const char* names;  ///< MXNet 1.9.1's first.
  Arity inputs = {};
  const char* op = "";      ///< Ours, if there is one that takes the same inputs.
  const char* passed = "";  ///< The attributes that `op` takes as they are.
  /// Those that `run` reads, or that change nothing in inference. `name` is a number or a tuple, `name!` a required
  /// one, `name=a|b` one of those values and `name=*` any text.
  const char* own = "";
  /// Without either, `op` does it all.
  NDArray (*run)(const Call&) = nullptr;
  Results (*run_all)(const Call&) = nullptr;
  /// The names of the outputs, without the node's in front. By default there is one, "output".
  const char* outputs = "output";
  /// By default, as many as have names. If it has no names for that many, they are "output0", "output1" and so on.
  std::int64_t (*count)(const Attributes&) = nullptr;

  std::string_view name() const;
  Results operator()(const Call& call) const;
};

/// An op with two operands, in MXNet's four spellings. Each text is a list of names.
struct Binary {
  const char* op;
  const char* broadcast;
  const char* alike;
  const char* scalar;
  const char* scalar_first = nullptr;
};

std::span<const Binary> binary_ops();

std::vector<Rewrite> arithmetic_rewrites();
std::span<const Rewrite> creation_rewrites();
std::span<const Rewrite> layer_rewrites();
std::span<const Rewrite> reduction_rewrites();
std::span<const Rewrite> sampling_rewrites();
std::span<const Rewrite> shape_rewrites();
std::span<const Rewrite> vision_rewrites();

/// By any of MXNet's names. Null if there is none.
const Rewrite* find_rewrite(std::string_view name);
/// The first whose `op` this is, or null.
const Rewrite* find_rewrite(const OpDef& op);

std::vector<std::string_view> words(std::string_view text, char separator = ' ');
bool has_word(std::string_view text, std::string_view word);

/// Whether it is one of those, such as `lr_mult`, that MXNet keeps as `__lr_mult__`.
bool is_hidden_key(std::string_view name);
/// Whether an attribute of this name changes no result, whatever the op.
bool is_annotation(std::string_view name);
/// Whether input `i` is state, as BatchNorm's moving mean is.
bool is_state(const Rewrite* rewrite, std::size_t i);
/// Whether input 1 is a label that only the op's gradient reads.
bool ignores_label(const Rewrite* rewrite);

/// What ndrt lacks to evaluate this node, each as the start of a sentence.
std::vector<std::string> problems_of(const Node& node, const Rewrite* rewrite);

}  // namespace ndrt::detail::symbol_json
