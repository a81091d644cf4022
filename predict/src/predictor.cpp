#include "predict/src/predictor.h"

#include <ndrt/ops/creation.h>
#include <ndrt/runtime/from_host.h>
#include <ndrt/runtime/placeholder.h>

#include <algorithm>
#include <set>

#include "params/internal/text.h"
#include "runtime/internal/fail.h"

namespace ndrt::predict {
namespace {

using detail::fail;
using detail::quote;

std::set<std::string> variables_of(const Symbol& symbol) {
  std::set<std::string> names;
  for (const Symbol::Node& node : symbol.nodes()) {
    if (node.op.empty()) names.insert(node.name);
  }
  return names;
}

/// MXNet then computes in float32, whatever the parameters were saved as, and programs read floats.
bool is_all_float32(const Symbol& symbol, const NamedArrays& inputs) {
  const auto keeps_dtype = [](const Symbol::Node& node) {
    return !node.attrs.contains("dtype") || node.attrs.at("dtype") == "float32";
  };
  return std::ranges::all_of(symbol.nodes(), keeps_dtype) &&
         std::ranges::all_of(inputs, [](const NamedArray& input) { return input.array.dtype() == DType::float32; });
}

void check_count(const std::string& what, const NDArray& array, const void* values, std::int64_t count) {
  if (count != array.size()) {
    fail(ErrorKind::value, "{} has shape {}, which is {} elements, but size is {}", what, array.shape(),
         array.size(), count);
  }
  if (values == nullptr && count > 0) fail(ErrorKind::value, "data is null");
}

}  // namespace

Extents extents_of(const Shape& shape) {
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent > UINT32_MAX; }))
    fail(ErrorKind::value, "shape {} does not fit this interface's 32 bits", shape);
  return {shape.begin(), shape.end()};
}

Predictor::Predictor(const Symbol& symbol, const NamedArrays& parameters, const NamedArrays& inputs,
                     Context context)
    : symbol_(symbol), context_(context) {
  const std::set<std::string> variables = variables_of(symbol);
  const bool in_float32 = is_all_float32(symbol, inputs);
  for (const auto& [tagged_name, array] : parameters) {
    const std::string name = detail::without_tag(tagged_name);
    if (!variables.contains(name) || !array.defined()) continue;
    const bool converts = in_float32 && is_floating(array.dtype()) && array.dtype() != DType::float32;
    parameters_[name] = converts ? array.astype(DType::float32) : array;
  }
  for (const auto& [name, like] : inputs) {
    if (!variables.contains(name)) continue;
    // Old checkpoints hold their inputs too, such as a recurrent layer's first states.
    const auto saved = parameters_.extract(name);
    const bool starts_as_saved = saved && saved.mapped().shape() == like.shape();
    inputs_[name] = starts_as_saved ? saved.mapped().astype(like.dtype()).as_in_context(context)
                                    : placeholder(like.shape(), context, like.dtype());
  }
  make_model();
  for (const std::string& name : model_->input_names()) {
    if (!inputs_.contains(name)) undeclared_.push_back(name);
  }
  infer_other_inputs();
  describe_outputs();
}

void Predictor::make_model() {
  NamedArrays parameters;
  for (const auto& [name, array] : parameters_) parameters.push_back({"arg:" + name, array});
  ModelOptions options{.context = context_};
  for (const auto& [name, array] : inputs_) options.inputs.push_back(name);
  model_ = std::make_shared<const Model>(symbol_, parameters, options);
  // The model's copies serve here too.
  for (const auto& [name, array] : model_->parameters()) parameters_[name] = array;
}

void Predictor::infer_other_inputs() {
  if (undeclared_.empty()) return;
  for (const std::string& name : undeclared_) inputs_.erase(name);
  NamedArrays known;
  for (const auto* arrays : {&parameters_, &inputs_}) {
    for (const auto& [name, array] : *arrays)
      known.push_back({name, placeholder(array.shape(), context_, array.dtype())});
  }
  const Symbol needed = symbol_.for_inference();
  const auto keep = [&](std::size_t position, Arrays outputs) {
    const Symbol::Node& node = needed.nodes()[position];
    if (node.op.empty() && !parameters_.contains(node.name)) inputs_.emplace(node.name, outputs[0]);
  };
  needed.evaluate(known, keep, /*infers_parameters=*/true);
}

void Predictor::describe_outputs() {
  NamedArrays likes;
  for (const std::string& name : model_->input_names()) likes.push_back({name, placeholder_like(inputs_.at(name))});
  const std::vector<NDArray> results = (*model_)(likes);
  outputs_.clear();
  std::size_t next = 0;
  for (const std::string& name : symbol_.list_outputs()) {
    Output output;
    if (next < results.size() && model_->output_names()[next] == name) output.in_model = next++;
    output.like = output.in_model ? results[*output.in_model] : evaluate_loss(outputs_.size(), inputs_, true);
    output.extents = extents_of(output.like.shape());
    outputs_.push_back(std::move(output));
  }
  last_inputs_.reset();
}

NDArray Predictor::evaluate_loss(std::size_t index, const Variables& inputs, bool shapes_only) const {
  const Symbol head = symbol_.select_heads({symbol_.heads()[index]});
  if (!head.unsupported().empty()) return empty({0}, cpu());
  NamedArrays variables;
  for (const std::string& name : variables_of(head)) {
    if (!inputs.contains(name) && !parameters_.contains(name)) return empty({0}, cpu());
    const NDArray& array = inputs.contains(name) ? inputs.at(name) : parameters_.at(name);
    if (shapes_only) {
      variables.push_back({name, placeholder(array.shape(), context_, array.dtype())});
    } else {
      variables.push_back({name, is_placeholder(array) ? zeros(array.shape(), context_, array.dtype())
                                                       : array.as_in_context(context_)});
    }
  }
  return head.evaluate(variables)[0];
}

Predictor Predictor::reshaped(const NamedArrays& inputs) const {
  Predictor other = *this;
  for (const auto& [name, like] : inputs) {
    const auto found = other.inputs_.find(name);
    if (found == other.inputs_.end()) continue;
    std::erase(other.undeclared_, name);
    if (found->second.shape() != like.shape())
      found->second = placeholder(like.shape(), context_, found->second.dtype());
  }
  other.infer_other_inputs();
  for (const std::string& name : other.undeclared_) {
    if (other.inputs_.at(name).shape() == inputs_.at(name).shape()) other.inputs_[name] = inputs_.at(name);
  }
  other.describe_outputs();
  return other;
}

void Predictor::set_input(const std::string& name, const void* values, std::int64_t count) {
  const bool is_parameter = parameters_.contains(name);
  if (!is_parameter && !inputs_.contains(name)) {
    if (variables_of(symbol_).contains(name)) return;  // A label that no output needs.
    fail(ErrorKind::not_found, "the model has no input {}; it has {}", quote(name),
         detail::printable(fmt::to_string(fmt::join(model_->input_names(), ", "))));
  }
  const NDArray& old = is_parameter ? parameters_.at(name) : inputs_.at(name);
  check_count("input " + quote(name), old, values, count);
  // A new array, since copies of this predictor share the old one.
  const NDArray array = detail::copy_from_host(values, count, old.dtype(), old.shape(), context_);
  if (!is_parameter) {
    inputs_[name] = array;
    return;
  }
  // It is an input from here on, so that the next change needs no new model.
  Predictor changed = *this;
  if (changed.last_inputs_) changed.last_inputs_->emplace(name, old);
  changed.parameters_.erase(name);
  changed.inputs_[name] = array;
  changed.make_model();
  // The outputs stay where they are, since the caller may have pointers to their extents.
  parameters_ = std::move(changed.parameters_);
  inputs_ = std::move(changed.inputs_);
  last_inputs_ = std::move(changed.last_inputs_);
  model_ = changed.model_;
}

void Predictor::forward() {
  last_inputs_.reset();
  NamedArrays inputs;
  for (const std::string& name : model_->input_names()) {
    NDArray& array = inputs_.at(name);
    if (is_placeholder(array) && std::ranges::count(undeclared_, name) > 0) {
      fail(ErrorKind::not_found, "{} is neither among the parameters nor in input_keys, and it has not been set",
           quote(name));
    }
    if (is_placeholder(array)) array = zeros(array.shape(), context_, array.dtype());
    inputs.push_back({name, array});
  }
  const std::vector<NDArray> results = (*model_)(inputs);
  for (Output& output : outputs_) output.values = output.in_model ? results[*output.in_model] : NDArray();
  last_inputs_ = inputs_;
}

std::size_t Predictor::checked(std::size_t index) const {
  if (index >= outputs_.size())
    fail(ErrorKind::index, "there is no output {}: the model has {}", index, outputs_.size());
  return index;
}

void Predictor::read_output(std::size_t index, void* values, std::int64_t count) {
  Output& output = outputs_[checked(index)];
  check_count(fmt::format("output {}", index), output.like, values, count);
  if (!last_inputs_) fail(ErrorKind::state, "there is no output until MXPredForward has succeeded");
  if (count == 0) return;
  // Few programs read a loss, so it is computed only here.
  if (!output.values.defined()) output.values = evaluate_loss(index, *last_inputs_, false);
  const NDArray destination = detail::borrow_memory(values, output.like.dtype(), false, output.like.shape(), {});
  output.values.copyto(destination);
  destination.wait_to_read();
}

}  // namespace ndrt::predict
