// The records of the layers that normalise.

#include <ndrt/ops/batch_norm.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/group_norm.h>

#include "gluon/nn/records.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

void check_channels(const LayerCall& call, std::int64_t axis) {
  const Shape& shape = call.shape(0);
  call.check_features(0, 0, shape[normalize_axis(axis, static_cast<int>(shape.size()))]);
}

std::string flag_text(bool flag) { return to_string(Attr(flag)); }

template <class Options>
struct NormFields {
  static constexpr Field kEpsilon = field<&Options::epsilon, Options>("epsilon", "Added to the variance.");
  static constexpr Field kCenter = field<&Options::center, Options>("center", "Whether `beta` is trained.");
  static constexpr Field kScale = field<&Options::scale, Options>("scale", "Whether `gamma` is trained.");
  static constexpr Field kBeta = initializer_field<&Options::beta_initializer, Options>("beta_initializer");
  static constexpr Field kGamma = initializer_field<&Options::gamma_initializer, Options>("gamma_initializer");
};

template <class Options>
constexpr Field kAxisField =
    field<&Options::axis, Options>("axis", "That of the channels, along which `gamma` and `beta` lie.");
template <class Options>
constexpr Field kInChannelsField =
    field<&Options::in_channels, Options>("in_channels", "The extent of `axis`. 0 takes it from the first call.");

template <class Options>
std::vector<ParameterDef> gamma_and_beta(const Options& options, std::int64_t entries) {
  return {{.name = "gamma", .shape = {entries}, .init = options.gamma_initializer, .trained = options.scale},
          {.name = "beta", .shape = {entries}, .init = options.beta_initializer, .trained = options.center}};
}

/// A layer that normalises, and then multiplies by `gamma` and adds `beta` along one axis.
template <class Options, class OpOptions, auto Op>
struct Norm : Options {
  void declare(Declaration& layer) const {
    check_size("in_channels", this->in_channels, 0);
    layer.parameters = gamma_and_beta(*this, this->in_channels);
  }
  NDArray forward(const LayerCall& call) const {
    check_channels(call, this->axis);
    const NDArray gamma = call.parameter(0);
    OpOptions options;
    options.axis = this->axis;
    options.eps = this->epsilon;
    return Op(call.input(0), gamma, call.parameter(1), options);
  }
  std::string describe(const Layer& layer) const {
    return fmt::format("eps={}, axis={}, center={}, scale={}, in_channels={}", float_text(this->epsilon),
                       this->axis, flag_text(this->center), flag_text(this->scale), layer.parameter(0).shape()[0]);
  }

  static constexpr LayerDef record(const char* name, const char* doc) {
    using Fields = NormFields<Norm>;
    return layer_record<Norm>(name, doc, kAxisField<Norm>, Fields::kEpsilon, Fields::kCenter, Fields::kScale,
                              Fields::kBeta, Fields::kGamma, kInChannelsField<Norm>);
  }
};

using LayerNorm = Norm<nn::LayerNormOptions, LayerNormOptions, layer_norm>;
constexpr LayerDef kLayerNorm = LayerNorm::record(
    "LayerNorm", "Gives each line along `axis` mean 0 and variance 1, then multiplies by `gamma` and adds `beta`.");

using InstanceNorm = Norm<nn::InstanceNormOptions, InstanceNormOptions, instance_norm>;
constexpr LayerDef kInstanceNorm = InstanceNorm::record(
    "InstanceNorm", "Gives each channel of each sample mean 0 and variance 1, then applies `gamma` and `beta`.");

struct GroupNorm : nn::GroupNormOptions {
  std::int64_t num_groups = 1;

  void declare(Declaration& layer) const {
    check_size("num_groups", num_groups);
    layer.parameters = gamma_and_beta(*this, num_groups);
  }
  NDArray forward(const LayerCall& call) const {
    const NDArray gamma = call.parameter(0);
    return group_norm(call.input(0), gamma, call.parameter(1), {num_groups, epsilon});
  }
  std::string describe(const Layer&) const {
    return fmt::format("eps={}, num_groups={}, center={}, scale={}", float_text(epsilon), num_groups,
                       flag_text(center), flag_text(scale));
  }
};

using GroupFields = NormFields<GroupNorm>;
constexpr LayerDef kGroupNorm = layer_record<GroupNorm>(
    "GroupNorm",
    "Gives each group of channels of each sample mean 0 and variance 1. `gamma` and `beta` have an entry for each "
    "group.",
    field<&GroupNorm::num_groups>("num_groups", "It divides the extent of axis 1."), GroupFields::kEpsilon,
    GroupFields::kCenter, GroupFields::kScale, GroupFields::kBeta, GroupFields::kGamma);

struct BatchNorm : nn::BatchNormOptions {
  void declare(Declaration& layer) const {
    check_size("in_channels", in_channels, 0);
    layer.parameters = gamma_and_beta(*this, in_channels);
    layer.parameters.push_back({.name = "running_mean", .init = running_mean_initializer, .trained = false});
    layer.parameters.push_back({.name = "running_var",
                                .init = running_variance_initializer,
                                .trained = false,
                                .init_option = "running_variance_initializer"});
    for (ParameterDef& parameter : layer.parameters) {
      parameter.shape = {in_channels};
      parameter.differentiable = parameter.trained;
      parameter.stays_float32 = true;
    }
  }
  NDArray forward(const LayerCall& call) const {
    check_channels(call, axis);
    const NDArray gamma = call.parameter(0);
    return batch_norm(call.input(0), gamma, call.parameter(1), call.parameter(2), call.parameter(3),
                      {epsilon, momentum, !scale, use_global_stats, axis});
  }
  std::string describe(const Layer& layer) const {
    const std::int64_t channels = layer.parameter(0).shape()[0];
    return fmt::format("axis={}, eps={}, momentum={}, fix_gamma={}, use_global_stats={}, in_channels={}", axis,
                       float_text(epsilon), float_text(momentum), flag_text(!scale), flag_text(use_global_stats),
                       channels == 0 ? "None" : std::to_string(channels));
  }
};

using BatchFields = NormFields<BatchNorm>;
constexpr LayerDef kBatchNorm = layer_record<BatchNorm>(
    "BatchNorm",
    "Standardizes each channel, then applies `gamma` and `beta`. While training it uses the batch's mean and "
    "variance, and updates `running_mean` and `running_var`. Otherwise it uses those.",
    kAxisField<BatchNorm>,
    field<&BatchNorm::momentum, BatchNorm>("momentum", "The share of a running statistic that an update keeps."),
    BatchFields::kEpsilon, BatchFields::kCenter,
    field<&BatchNorm::scale, BatchNorm>("scale", "Without it, `gamma` counts as 1 and is not trained."),
    field<&BatchNorm::use_global_stats, BatchNorm>("use_global_stats", "Behaves in training as in inference."),
    BatchFields::kBeta, BatchFields::kGamma,
    initializer_field<&BatchNorm::running_mean_initializer, BatchNorm>("running_mean_initializer"),
    initializer_field<&BatchNorm::running_variance_initializer, BatchNorm>("running_variance_initializer"),
    kInChannelsField<BatchNorm>);

constexpr LayerDef kBatchNormReLU = {"BatchNormReLU",
                                     "A BatchNorm, and then relu.",
                                     kBatchNorm.options,
                                     kBatchNorm.declare,
                                     [](const void* options, const LayerCall& call) {
                                       return LayerResult{relu(kBatchNorm.forward(options, call).output)};
                                     },
                                     kBatchNorm.describe};

}  // namespace

LayerList normalization_layers() {
  return {&kBatchNorm, &kBatchNormReLU, &kGroupNorm, &kInstanceNorm, &kLayerNorm};
}

}  // namespace ndrt::detail

namespace ndrt::gluon::nn {

using detail::Layer;

LayerNorm::LayerNorm(const LayerNormOptions& options, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kLayerNorm, detail::LayerNorm{options}), block) {}

InstanceNorm::InstanceNorm(const InstanceNormOptions& options, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kInstanceNorm, detail::InstanceNorm{options}), block) {}

GroupNorm::GroupNorm(std::int64_t num_groups, const GroupNormOptions& options, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kGroupNorm, detail::GroupNorm{options, num_groups}), block) {}

BatchNorm::BatchNorm(bool rectifies, const BatchNormOptions& options, const BlockOptions& block)
    : LayerBlock(Layer::of(rectifies ? detail::kBatchNormReLU : detail::kBatchNorm, detail::BatchNorm{options}),
                 block) {}

}  // namespace ndrt::gluon::nn
