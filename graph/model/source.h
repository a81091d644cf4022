#pragma once

// The function of ops that a model computes, from a symbol or from a trace.

#include <ndrt/graph/model.h>

#include <unordered_map>

#include "graph/internal/variables.h"
#include "graph/model/held_parameters.h"

namespace ndrt::detail {

class Source {
 public:
  /// `stored_names` and `load` are as for `sort_variables`.
  Source(const Symbol& symbol, const std::vector<std::string>& stored_names,
         const std::function<NDArray(std::size_t)>& load, const ModelOptions& options);
  Source(const Graph& graph, const std::vector<std::string>& names_of_inputs, const NamedArrays& names,
         const ModelOptions& options);

  /// The inputs in the order of `input_names`.
  std::vector<NDArray> order(const NamedArrays& inputs) const;
  /// What input `i` is converted to, if it is given as `given`.
  DType dtype_of_input(std::size_t i, DType given) const;
  Context context_of_input(std::size_t i) const { return contexts_[i]; }

  /// Calls the ops, after converting the inputs. `on_result` is told the name of the node that gave an array.
  /// Only a plan, or a call that leaves no graph, may see packed weights.
  std::vector<NDArray> evaluate(Arrays inputs, bool for_plan,
                                const std::function<void(const NDArray&, std::string_view)>& on_result = {}) const;

  ExportedModel exported() const;

  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  HeldParameters parameters;
  Context context;

 private:
  static constexpr std::size_t kUnused = SIZE_MAX;

  void add_input(const std::string& name, std::optional<DType> dtype, Context where);

  std::variant<Symbol, Graph> function_;
  std::vector<std::optional<DType>> dtypes_;
  std::vector<Context> contexts_;
  /// Of each input. Labels, and inputs that the chosen outputs do not need, are kUnused.
  std::unordered_map<std::string, std::size_t> positions_;
};

/// Whether a conversion could change a value by more than rounding, as from an int64 id to float32.
bool needs_checked_cast(DType from, DType to);

}  // namespace ndrt::detail
