// The records of the layers in `nn`.

#include <ndrt/gluon/nn.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "gluon/internal/layer.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

namespace nn = gluon::nn;

struct Activation {
  /// In the order of ActType.
  static constexpr std::string_view kNames[] = {"relu", "sigmoid", "tanh", "softrelu", "softsign"};

  std::string name = "relu";

  ActType type() const {
    const auto* found = std::ranges::find(kNames, name);
    if (found != std::end(kNames)) return static_cast<ActType>(found - kNames);
    fail(ErrorKind::value, "there is no activation '{}'; there are {}", name, fmt::join(kNames, ", "));
  }
  void declare(Declaration& layer) const { layer.alias = kNames[static_cast<int>(type())]; }
  NDArray forward(const LayerCall& call) const { return activation(call.input(0), type()); }
  std::string describe(const Layer&) const { return name; }
};

constexpr LayerDef kActivation = layer_record<Activation>(
    "Activation", "A function of each element.",
    required(field<&Activation::name>("activation", "relu, sigmoid, tanh, softrelu or softsign.")));

struct Dense : nn::DenseOptions {
  std::int64_t units = 1;
  std::optional<std::string> act;  ///< `activation`, which Python may give as None.

  void declare(Declaration& layer) const {
    check_size("units", units);
    check_size("in_units", in_units, 0);
    layer.activation = act.value_or(activation);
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
    if (sparse_grad) fail(ErrorKind::value, "ndrt lacks sparse arrays, so sparse_grad must be False");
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
    field<&Embedding::sparse_grad>("sparse_grad", "It must be false."));

/// A layer that normalises, and then multiplies by `gamma` and adds `beta` along one axis.
template <class Options, class OpOptions, auto Op>
struct Norm : Options {
  void declare(Declaration& layer) const {
    check_size("in_channels", this->in_channels, 0);
    const Shape shape{this->in_channels};
    layer.parameters = {{.name = "gamma", .shape = shape, .init = this->gamma_initializer, .trained = this->scale},
                        {.name = "beta", .shape = shape, .init = this->beta_initializer, .trained = this->center}};
  }
  NDArray forward(const LayerCall& call) const {
    const Shape& shape = call.shape(0);
    call.check_features(0, 0, shape[normalize_axis(this->axis, static_cast<int>(shape.size()))]);
    const NDArray gamma = call.parameter(0);
    OpOptions options;
    options.axis = this->axis;
    options.eps = this->epsilon;
    return Op(call.input(0), gamma, call.parameter(1), options);
  }
  std::string describe(const Layer& layer) const {
    return fmt::format("eps={}, axis={}, center={}, scale={}, in_channels={}", float_text(this->epsilon),
                       this->axis, to_string(Attr(this->center)), to_string(Attr(this->scale)),
                       layer.parameter(0).shape()[0]);
  }

  static constexpr LayerDef record(const char* name, const char* doc) {
    return layer_record<Norm>(
        name, doc, field<&Norm::axis, Norm>("axis", "That of the channels, along which `gamma` and `beta` lie."),
        field<&Norm::epsilon, Norm>("epsilon", "Added to the variance."),
        field<&Norm::center, Norm>("center", "Whether `beta` is trained."),
        field<&Norm::scale, Norm>("scale", "Whether `gamma` is trained."),
        initializer_field<&Norm::beta_initializer, Norm>("beta_initializer"),
        initializer_field<&Norm::gamma_initializer, Norm>("gamma_initializer"),
        field<&Norm::in_channels, Norm>("in_channels", "The extent of `axis`. 0 takes it from the first call."));
  }
};

using LayerNorm = Norm<nn::LayerNormOptions, LayerNormOptions, layer_norm>;
constexpr LayerDef kLayerNorm = LayerNorm::record(
    "LayerNorm", "Gives each line along `axis` mean 0 and variance 1, then multiplies by `gamma` and adds `beta`.");

using InstanceNorm = Norm<nn::InstanceNormOptions, InstanceNormOptions, instance_norm>;
constexpr LayerDef kInstanceNorm = InstanceNorm::record(
    "InstanceNorm", "Gives each channel of each sample mean 0 and variance 1, then applies `gamma` and `beta`.");

struct Flatten {
  void declare(Declaration&) const {}
  NDArray forward(const LayerCall& call) const { return flatten(call.input(0)); }
  std::string describe(const Layer&) const { return {}; }
};

constexpr LayerDef kFlatten = layer_record<Flatten>("Flatten", "Keeps the first axis and joins the rest.");

}  // namespace

std::vector<const LayerDef*> nn_records() {
  return {&kActivation, &kDense, &kDropout, &kEmbedding, &kFlatten, &kInstanceNorm, &kLayerNorm};
}

}  // namespace ndrt::detail

namespace ndrt::gluon::nn {

using detail::Layer;

Activation::Activation(const std::string& activation, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kActivation, detail::Activation{activation}), block) {}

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

LayerNorm::LayerNorm(const LayerNormOptions& options, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kLayerNorm, detail::LayerNorm{options}), block) {}

InstanceNorm::InstanceNorm(const InstanceNormOptions& options, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kInstanceNorm, detail::InstanceNorm{options}), block) {}

Flatten::Flatten(const BlockOptions& block) : LayerBlock(Layer::of(detail::kFlatten, detail::Flatten{}), block) {}

}  // namespace ndrt::gluon::nn
