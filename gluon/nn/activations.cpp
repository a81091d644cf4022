// The records of the activations.

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/registry.h>

#include <algorithm>

#include "gluon/nn/records.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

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

struct LeakyReLU {
  double alpha = 0;

  void declare(Declaration&) const {
    if (!(alpha >= 0)) fail(ErrorKind::value, "expected an alpha of 0 or more, got {}", alpha);
  }
  NDArray forward(const LayerCall& call) const { return leaky_relu(call.input(0), alpha); }
  std::string describe(const Layer&) const { return float_text(alpha); }
};

constexpr LayerDef kLeakyReLU =
    layer_record<LeakyReLU>("LeakyReLU", "x where it is positive, and `alpha` times x elsewhere.",
                            required(field<&LeakyReLU::alpha>("alpha", "The slope below 0.")));

/// An activation that prints without its options.
struct Plain {
  void declare(Declaration&) const {}
  std::string describe(const Layer&) const { return kNoChildren; }
};

struct PReLU : nn::PReLUOptions, Plain {
  void declare(Declaration& layer) const {
    check_size("in_channels", in_channels, 0);
    layer.parameters = {{.name = "alpha", .shape = {in_channels}, .init = alpha_initializer}};
  }
  NDArray forward(const LayerCall& call) const {
    return invoke("LeakyReLU", {call.input(0), call.parameter(0)}, {{"act_type", "prelu"}});
  }
};

constexpr LayerDef kPReLU = layer_record<PReLU>(
    "PReLU", "A LeakyReLU whose slopes are the parameter `alpha`.",
    initializer_field<&PReLU::alpha_initializer, PReLU>("alpha_initializer"),
    field<&PReLU::in_channels, PReLU>("in_channels", "1 for a single slope, or the extent of axis 1."));

struct ELU : Plain {
  double alpha = 1;

  NDArray forward(const LayerCall& call) const {
    return invoke("LeakyReLU", {call.input(0)}, {{"act_type", "elu"}, {"slope", alpha}});
  }
};

constexpr LayerDef kELU = layer_record<ELU>("ELU", "x where it is positive, and `alpha` * (exp(x) - 1) elsewhere.",
                                            field<&ELU::alpha>("alpha", "How far below 0 it can go."));

struct SELU : Plain {
  NDArray forward(const LayerCall& call) const {
    return invoke("LeakyReLU", {call.input(0)}, {{"act_type", "selu"}});
  }
};

constexpr LayerDef kSELU = layer_record<SELU>("SELU", "An ELU that is scaled to keep mean 0 and variance 1.");

struct GELU : Plain {
  NDArray forward(const LayerCall& call) const { return gelu(call.input(0)); }
};

constexpr LayerDef kGELU = layer_record<GELU>("GELU", "x times the normal distribution function of x.");

struct Swish : Plain {
  double beta = 1;

  NDArray forward(const LayerCall& call) const {
    const NDArray& x = call.input(0);
    return x * sigmoid(beta == 1 ? x : x * beta);
  }
};

constexpr LayerDef kSwish = layer_record<Swish>("Swish", "x * sigmoid(`beta` * x).",
                                                field<&Swish::beta>("beta", "The steepness of the gate."));

}  // namespace

LayerList activation_layers() { return {&kActivation, &kELU, &kGELU, &kLeakyReLU, &kPReLU, &kSELU, &kSwish}; }

}  // namespace ndrt::detail

namespace ndrt::gluon::nn {

using detail::Layer;

Activation::Activation(const std::string& activation, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kActivation, detail::Activation{activation}), block) {}

LeakyReLU::LeakyReLU(double alpha, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kLeakyReLU, detail::LeakyReLU{alpha}), block) {}

PReLU::PReLU(const PReLUOptions& options, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kPReLU, detail::PReLU{options, {}}), block) {}

ELU::ELU(double alpha, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kELU, detail::ELU{{}, alpha}), block) {}

SELU::SELU(const BlockOptions& block) : LayerBlock(Layer::of(detail::kSELU, detail::SELU{}), block) {}

GELU::GELU(const BlockOptions& block) : LayerBlock(Layer::of(detail::kGELU, detail::GELU{}), block) {}

Swish::Swish(double beta, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kSwish, detail::Swish{{}, beta}), block) {}

}  // namespace ndrt::gluon::nn
