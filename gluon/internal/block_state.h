#pragma once

#include <ndrt/gluon/block.h>
#include <ndrt/ops/rnn.h>

namespace ndrt::detail {

/// The sizes of a recurrent layer, whose parameters are registered in the order of RNNWeights.
struct RecurrentSizes {
  RNNMode mode;
  std::int64_t hidden_size;
  std::int64_t num_layers;
  bool bidirectional;

  std::int64_t directions() const { return bidirectional ? 2 : 1; }
  /// Of each weight and bias.
  std::int64_t rows() const;
};

/// What the handles to one block share. Naming, saving and loading need nothing else, so they work the same for a
/// block whose forward is in Python.
struct BlockState {
  static BlockState& of(const gluon::Block& block) { return *block.state_; }
  static const std::shared_ptr<BlockState>& handle_of(const gluon::Block& block) { return block.state_; }

  struct Registered {
    std::string name;
    Parameter parameter;
    std::string saved_name;  ///< What MXNet 1.9.1 calls it in a file.
  };

  std::string type_name;
  std::string prefix;
  bool has_scope = true;                ///< An empty prefix of its own makes its name scope do nothing.
  std::map<std::string, int> counters;  ///< For the blocks that are made in its scope.
  ParameterDict params;
  std::optional<ParameterDict> shared;  ///< Where it and its children look for parameters first.
  bool was_given_params = false;
  std::vector<Registered> registered;
  std::vector<gluon::Block::Child> children;
  std::optional<RecurrentSizes> recurrent;
};

/// A child's name and text.
using ChildText = std::pair<std::string, std::string>;

NDRT_API std::string describe_children(const std::string& type_name, const std::vector<ChildText>& children);

// For the built-in layers.

/// Registers a parameter that may be deferred, under the name that it is made with.
void add_parameter(const gluon::Block& block, const std::string& name, const Shape& shape,
                   ParameterOptions options);
inline const Parameter& parameter_at(const gluon::Block& block, std::size_t position) {
  return BlockState::of(block).registered[position].parameter;
}

/// The copy on the context of `x`, once its last extent is `features`. That ends a deferred initialization.
NDArray data_for_input(const gluon::Block& block, const Parameter& parameter, const NDArray& x,
                       std::int64_t features);

/// Throws unless an argument of a block's constructor is `lowest` or more, or is a probability.
void check_size(const gluon::Block& block, const char* argument, std::int64_t value, std::int64_t lowest = 1);
void check_rate(const gluon::Block& block, const char* argument, double value);
/// Whether `value` is the first of the two. Throws if it is neither.
bool is_first_choice(std::string_view type_name, const char* argument, std::string_view value, const char* first,
                     const char* second);

/// "3 -> 5", or "None -> 5" while the input's size is unknown.
std::string describe_mapping(std::int64_t inputs, std::int64_t outputs);
/// As Python prints a float.
std::string float_text(double value);

}  // namespace ndrt::detail
