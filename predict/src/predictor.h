#pragma once

#include <ndrt/graph/model.h>

namespace ndrt::predict {

using Extents = std::vector<std::uint32_t>;

Extents extents_of(const Shape& shape);

/// A model with the inputs and outputs of one call. A copy shares the model, and has values of its own.
class Predictor {
 public:
  /// `inputs` are placeholders. As in MXNet, one that the symbol does not have is passed over.
  Predictor(const Symbol& symbol, const NamedArrays& parameters, const NamedArrays& inputs, Context context);

  /// The inputs keep their dtypes, and those whose shapes stay keep their values.
  Predictor reshaped(const NamedArrays& inputs) const;

  /// Any variable may be set, a parameter too.
  void set_input(const std::string& name, const void* values, std::int64_t count);
  void forward();

  DType output_dtype(std::size_t index) const { return outputs_[checked(index)].like.dtype(); }
  Extents& output_extents(std::size_t index) { return outputs_[checked(index)].extents; }
  void read_output(std::size_t index, void* values, std::int64_t count);

 private:
  using Variables = std::map<std::string, NDArray>;

  /// A head of the symbol. The model leaves out those that need a label, but they keep their numbers.
  struct Output {
    std::optional<std::size_t> in_model;
    NDArray like;
    Extents extents;
    NDArray values;
  };

  std::size_t checked(std::size_t index) const;
  void make_model();
  void infer_other_inputs();
  void describe_outputs();
  /// Runs a head that the model leaves out. It is empty if a label is missing, or ndrt lacks one of its ops.
  NDArray evaluate_loss(std::size_t index, const Variables& inputs, bool shapes_only) const;

  Symbol symbol_;
  Context context_;
  Variables parameters_;
  /// A placeholder stands for zeros, or for an input in `undeclared_` that has not been set.
  Variables inputs_;
  std::vector<std::string> undeclared_;
  std::shared_ptr<const Model> model_;
  std::vector<Output> outputs_;
  std::optional<Variables> last_inputs_;  ///< Those of the last `forward`, if it succeeded.
};

}  // namespace ndrt::predict
