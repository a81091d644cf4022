#include <ndrt/gluon/nn.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "gluon/internal/block_state.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::gluon::nn {
namespace {

using detail::add_parameter;
using detail::check_size;
using detail::data_for_input;
using detail::fail;
using detail::parameter_at;

/// In the order of ActType.
constexpr std::string_view kActivations[] = {"relu", "sigmoid", "tanh", "softrelu", "softsign"};

ActType act_type_named(std::string_view name) {
  const auto* found = std::ranges::find(kActivations, name);
  if (found != std::end(kActivations)) return static_cast<ActType>(found - kActivations);
  fail(ErrorKind::value, "there is no activation '{}'; there are {}", name, fmt::join(kActivations, ", "));
}

BlockOptions with_alias(BlockOptions options, const std::string& alias) {
  if (options.alias.empty()) options.alias = alias;
  return options;
}

const char* bool_text(bool value) { return value ? "True" : "False"; }

}  // namespace

const Block& Sequential::operator[](std::size_t position) const {
  if (position >= size()) fail(ErrorKind::index, "'{}' has {} blocks, so none is at {}", name(), size(), position);
  return *children()[position].block;
}

std::string Sequential::next_name() const {
  std::size_t number = size();
  while (std::ranges::count(children(), std::to_string(number), &Child::name) != 0) ++number;
  return std::to_string(number);
}

NDArray Sequential::forward(const NDArray& x) const {
  NDArray result = x;
  for (const Child& child : children()) result = child.block->forward(result);
  return result;
}

Activation::Activation(const std::string& activation, const BlockOptions& block)
    : Block("Activation", with_alias(block, activation)), act_type_(act_type_named(activation)) {}

NDArray Activation::forward(const NDArray& x) const { return activation(x, act_type_); }

std::string Activation::describe() const {
  return fmt::format("{}({})", type_name(), kActivations[static_cast<int>(act_type_)]);
}

Dense::Dense(std::int64_t units, const DenseOptions& options, const BlockOptions& block)
    : Block("Dense", block), use_bias_(options.use_bias), flatten_(options.flatten) {
  check_size(*this, "units", units);
  check_size(*this, "in_units", options.in_units, 0);
  if (!options.activation.empty()) {
    activation_ = name_scope().register_child("act", Activation(options.activation, {options.activation + "_"}));
  }
  add_parameter(*this, "weight", {units, options.in_units},
                {.dtype = options.dtype, .init = options.weight_initializer});
  if (use_bias_) add_parameter(*this, "bias", {units}, {.dtype = options.dtype, .init = options.bias_initializer});
}

Parameter Dense::weight() const { return parameter_at(*this, 0); }

std::optional<Parameter> Dense::bias() const {
  return use_bias_ ? std::optional(parameter_at(*this, 1)) : std::nullopt;
}

NDArray Dense::forward(const NDArray& x) const {
  const Shape& shape = x.shape();
  if (shape.empty())
    fail(ErrorKind::value, "{} '{}': expected one axis or more, got shape ()", type_name(), name());
  const std::int64_t features = flatten_ ? detail::checked_size({shape.begin() + 1, shape.end()}) : shape.back();
  const NDArray weights = data_for_input(*this, parameter_at(*this, 0), x, features);
  const NDArray result =
      fully_connected(x, weights, use_bias_ ? parameter_at(*this, 1).data(x.context()) : NDArray(), {flatten_});
  return activation_ ? activation_->forward(result) : result;
}

std::string Dense::describe() const {
  const Shape& shape = parameter_at(*this, 0).shape();
  return fmt::format("{}({}, {})", type_name(), detail::describe_mapping(shape[1], shape[0]),
                     activation_ ? activation_->describe() : "linear");
}

Dropout::Dropout(double rate, const Axes& axes, const BlockOptions& block)
    : Block("Dropout", block), rate_(rate), axes_(axes) {
  detail::check_rate(*this, "rate", rate);
}

NDArray Dropout::forward(const NDArray& x) const { return dropout(x, rate_, {.axes = axes_}); }
std::string Dropout::describe() const { return fmt::format("{}(p = {}, axes={})", type_name(), rate_, axes_); }

Embedding::Embedding(std::int64_t input_dim, std::int64_t output_dim, const EmbeddingOptions& options,
                     const BlockOptions& block)
    : Block("Embedding", block) {
  check_size(*this, "input_dim", input_dim);
  check_size(*this, "output_dim", output_dim);
  add_parameter(*this, "weight", {input_dim, output_dim},
                {.dtype = options.dtype, .init = options.weight_initializer});
}

Parameter Embedding::weight() const { return parameter_at(*this, 0); }

NDArray Embedding::forward(const NDArray& x) const {
  const Parameter& table = parameter_at(*this, 0);
  const bool is_beside_a_copy = x.context().is_gpu() || std::ranges::count(table.list_ctx(), x.context()) != 0;
  return embedding(x, is_beside_a_copy ? table.data(x.context()) : table.data());
}

std::string Embedding::describe() const {
  const Parameter& table = parameter_at(*this, 0);
  return fmt::format("{}({} -> {}, {})", type_name(), table.shape()[0], table.shape()[1], table.dtype());
}

LayerNorm::LayerNorm(const LayerNormOptions& options, const BlockOptions& block)
    : Block("LayerNorm", block), options_(options) {
  check_size(*this, "in_channels", options.in_channels, 0);
  const auto add = [&](const char* name, bool is_trained, const init::Initializer& initializer) {
    add_parameter(*this, name, {options.in_channels},
                  {.grad_req = is_trained ? std::nullopt : std::optional(GradReq::null), .init = initializer});
  };
  add("gamma", options.scale, options.gamma_initializer);
  add("beta", options.center, options.beta_initializer);
}

Parameter LayerNorm::gamma() const { return parameter_at(*this, 0); }
Parameter LayerNorm::beta() const { return parameter_at(*this, 1); }

NDArray LayerNorm::forward(const NDArray& x) const {
  const std::int64_t channels = x.shape()[detail::normalize_axis(options_.axis, x.ndim())];
  // One after the other, so that random initializers draw in a fixed order.
  const NDArray scale = data_for_input(*this, parameter_at(*this, 0), x, channels);
  const NDArray shift = data_for_input(*this, parameter_at(*this, 1), x, channels);
  return layer_norm(x, scale, shift, {options_.axis, options_.epsilon});
}

std::string LayerNorm::describe() const {
  return fmt::format("{}(eps={}, axis={}, center={}, scale={}, in_channels={})", type_name(),
                     detail::float_text(options_.epsilon), options_.axis, bool_text(options_.center),
                     bool_text(options_.scale), parameter_at(*this, 0).shape()[0]);
}

NDArray Flatten::forward(const NDArray& x) const { return flatten(x); }

}  // namespace ndrt::gluon::nn
