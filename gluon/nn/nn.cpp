// The records of the basic layers in `nn`.

#include <ndrt/gluon/nn.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "gluon/nn/records.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

struct Dense : nn::DenseOptions {
  std::int64_t units = 1;
  std::optional<std::string> act;  ///< `activation`, which Python may give as None.

  void declare(Declaration& layer) const {
    check_size("units", units);
    check_size("in_units", in_units, 0);
    layer.activation = act.value_or(activation);
    layer.no_activation = "linear";
    layer.parameters = {
        {.name = "weight", .shape = {units, in_units}, .init = weight_initializer, .dtype = dtype},
        {.name = "bias", .shape = {units}, .init = bias_initializer, .dtype = dtype, .present = use_bias}};
  }
  NDArray forward(const LayerCall& call) const {
    if (const Shape& shape = call.shape(0); !shape.empty())
      call.check_features(0, 1, flatten ? checked_size({shape.begin() + 1, shape.end()}) : shape.back());
    const NDArray weight = call.parameter(0);
    return fully_connected(call.input(0), weight, call.parameter(1), {flatten});
  }
  std::string describe(const Layer& layer) const { return layer.describe_mapping(units); }
};

constexpr LayerDef kDense = layer_record<Dense>(
    "Dense", "x times the transpose of `weight`, plus `bias`.",
    required(field<&Dense::units>("units", "The number of outputs.")),
    field<&Dense::act>("activation", "That of the child `act`, which follows the product."),
    field<&Dense::use_bias, Dense>("use_bias", "Without it, `bias` is None."),
    field<&Dense::flatten, Dense>("flatten",
                                  "Joins all axes after the first. Otherwise it acts on the last alone."),
    kDTypeField<Dense>, initializer_field<&Dense::weight_initializer, Dense>("weight_initializer"),
    initializer_field<&Dense::bias_initializer, Dense>("bias_initializer"),
    field<&Dense::in_units, Dense>("in_units", "The number of inputs. 0 takes it from the first call."));

struct Dropout {
  double rate = 0;
  Axes axes;

  void declare(Declaration&) const { check_rate("rate", rate); }
  NDArray forward(const LayerCall& call) const { return dropout(call.input(0), rate, {.axes = axes}); }
  std::string describe(const Layer&) const { return fmt::format("p = {}, axes={}", rate, axes); }
};

constexpr LayerDef kDropout =
    layer_record<Dropout>("Dropout", "While training, zeroes some elements, and divides the rest by 1 - `rate`.",
                          required(field<&Dropout::rate>("rate", "The probability of a zero.")),
                          field<&Dropout::axes>("axes", "One draw serves a whole line along each of these."));

struct Embedding : nn::EmbeddingOptions {
  std::int64_t input_dim = 1;
  std::int64_t output_dim = 1;
  bool sparse_grad = false;

  void declare(Declaration& layer) const {
    check_size("input_dim", input_dim);
    check_size("output_dim", output_dim);
    layer.inputs[0].index = true;
    layer.parameters = {
        {.name = "weight", .shape = {input_dim, output_dim}, .init = weight_initializer, .dtype = dtype}};
  }
  NDArray forward(const LayerCall& call) const { return embedding(call.input(0), call.parameter(0)); }
  std::string describe(const Layer& layer) const {
    return fmt::format("{} -> {}, {}", input_dim, output_dim, layer.parameter(0).dtype());
  }
};

constexpr LayerDef kEmbedding = layer_record<Embedding>(
    "Embedding", "The rows of `weight` at indices, which may be on the host. One outside the table is an error.",
    required(field<&Embedding::input_dim>("input_dim", "The number of rows.")),
    required(field<&Embedding::output_dim>("output_dim", "The length of a row.")), kDTypeField<Embedding>,
    initializer_field<&Embedding::weight_initializer, Embedding>("weight_initializer"),
    field<&Embedding::sparse_grad>("sparse_grad", "Only a hint: the gradient is dense."));

struct Flatten {
  void declare(Declaration&) const {}
  NDArray forward(const LayerCall& call) const { return flatten(call.input(0)); }
  std::string describe(const Layer&) const { return {}; }
};

constexpr LayerDef kFlatten = layer_record<Flatten>("Flatten", "Keeps the first axis and joins the rest.");

}  // namespace

std::vector<const LayerDef*> nn_records() {
  LayerList all{&kDense, &kDropout, &kEmbedding, &kFlatten};
  for (const LayerList& more :
       {activation_layers(), convolution_layers(), normalization_layers(), pooling_layers()})
    all.insert(all.end(), more.begin(), more.end());
  std::ranges::sort(all, {}, [](const LayerDef* record) { return std::string_view(record->name); });
  return all;
}

}  // namespace ndrt::detail

namespace ndrt::gluon::nn {

using detail::Layer;

Dense::Dense(std::int64_t units, const DenseOptions& options, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kDense, detail::Dense{options, units}), block) {}

std::optional<Parameter> Dense::bias() const {
  return layer().declared().parameters[1].present ? std::optional(parameter(1)) : std::nullopt;
}

Dropout::Dropout(double rate, const Axes& axes, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kDropout, detail::Dropout{rate, axes}), block) {}

Embedding::Embedding(std::int64_t input_dim, std::int64_t output_dim, const EmbeddingOptions& options,
                     const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kEmbedding, detail::Embedding{options, input_dim, output_dim}), block) {}

Flatten::Flatten(const BlockOptions& block) : LayerBlock(Layer::of(detail::kFlatten, detail::Flatten{}), block) {}

}  // namespace ndrt::gluon::nn
