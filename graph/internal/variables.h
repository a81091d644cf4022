#pragma once

// A symbol file does not say which of its variables are inputs, or of what dtype. Their uses do.

#include <ndrt/graph/symbol.h>

namespace ndrt::detail {

struct Input {
  std::string name;
  /// What it is converted to. None if nothing ties its dtype to that of the weights.
  std::optional<DType> dtype;
};

struct Variables {
  std::vector<Input> inputs;
  NamedArrays parameters;  ///< By the names of their variables.
};

/// For each node, whether it is a variable that is used as a parameter, and so is no input if a file lacks it.
NDRT_API std::vector<bool> find_parameters(const Symbol& symbol);

/// What the file says, which is often nothing.
NDRT_API std::optional<DType> declared_dtype(const Symbol::Node& variable);

/// `load(i)` gives the parameter that is stored as `stored_names[i]`, and is called only for those that the symbol
/// uses. Throws if one is missing. The variables in `inputs` are inputs, whatever they look like.
Variables sort_variables(const Symbol& symbol, const std::vector<std::string>& stored_names,
                         const std::function<NDArray(std::size_t)>& load, const std::vector<std::string>& inputs);

/// The `inputs` that are integers or bools, in the dtypes that a model of these parameters would give them.
NDRT_API NamedArrays convert_integer_inputs(const Symbol& symbol, const NamedArrays& parameters,
                                            const NamedArrays& inputs);

}  // namespace ndrt::detail
