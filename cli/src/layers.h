#pragma once

// What `inspect` knows of a model: the part that inference needs, with whatever shapes can be found.

#include <ndrt/graph/symbol.h>

#include "cli/src/commands.h"

namespace ndrt::detail::cli {

class Layers {
 public:
  struct Totals {
    std::size_t layers = 0;
    std::size_t arrays = 0;
    // Known only if the shape of every parameter is.
    std::optional<std::int64_t> parameters = 0;
    std::int64_t bytes = 0;
  };

  /// Throws if a shape is wrong, or if shapes are asked of a model that has `problems`.
  Layers(const Symbol& file, const InspectRequest& request, const FileLimits& limits);

  const std::vector<Symbol::Node>& nodes() const { return symbol.nodes(); }
  /// The file's own node, if inference puts another op in its place, as it does for SoftmaxOutput.
  const Symbol::Node& as_written(std::size_t node) const;
  bool is_layer(std::size_t node) const { return !nodes()[node].op.empty(); }
  bool is_input(std::size_t node) const { return !is_layer(node) && !is_parameter_[node]; }
  /// The first node of each input. Variables of one name are one input.
  std::vector<std::size_t> inputs() const;
  bool is_parameter(std::size_t node) const { return is_parameter_[node]; }

  /// Placeholders for a node's outputs, or none if they are not known.
  const std::vector<NDArray>& outputs_of(std::size_t node) const { return outputs_[node]; }
  /// One of them, or an undefined array.
  NDArray like(Symbol::Entry entry) const;
  /// The values in the parameters that go straight into a layer.
  std::optional<std::int64_t> parameters_of(std::size_t node) const;
  Totals totals() const;

  Symbol symbol;
  /// The names of the file's nodes that only training needs.
  std::vector<std::string> training_only;
  /// Why it cannot run: ops and attributes that ndrt lacks, and parameters that the file lacks.
  std::vector<std::string> problems;

 private:
  void compare_with(const Symbol& file);
  void take_parameters(const OpenFile& file, const std::map<std::string, Shape>& shapes);
  std::map<std::string, Shape> parse_shapes(const std::vector<std::string>& texts) const;
  void infer_shapes(const std::map<std::string, Shape>& shapes);

  std::map<std::string, Symbol::Node> replaced_;
  std::vector<bool> is_parameter_;
  std::vector<std::vector<NDArray>> outputs_;
};

}  // namespace ndrt::detail::cli
