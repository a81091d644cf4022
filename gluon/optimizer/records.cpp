// The optimizers. Each has its options and class in <ndrt/gluon/optimizer.h>, and its formula in
// ops/internal/updates.

#include "gluon/internal/optimizer_records.h"
#include "runtime/internal/reentry.h"

namespace ndrt::detail {
namespace {

using namespace optimizer;

/// None and 0 limit nothing.
double limit_of(std::optional<double> setting) {
  return setting && *setting != 0 ? *setting : math::kInfinity<double>;
}

template <class Rule, class Options>
Options options_of(Rule (*)(const Options&));

/// `kRuleOf` makes the rule from the options.
template <auto kRuleOf>
OptimizerDef complete(OptimizerDef record) {
  using Options = decltype(options_of(kRuleOf));
  for (const Field& own : record.options.fields) {
    if (std::string_view(own.name) != kLazyUpdateField.name) record.settings.push_back(own);
  }
  static constexpr Field kCommon[] = {
      field<&Options::wd>("wd", ""), field<&Options::rescale_grad>("rescale_grad", ""),
      field<&Options::clip_gradient>("clip_gradient", ""), field<&Options::multi_precision>("multi_precision", ""),
      field<&Options::begin_num_update>("begin_num_update", "")};
  record.settings.insert(record.settings.end(), std::begin(kCommon), std::end(kCommon));
  record.common = [](const void* erased) {
    const auto& o = *static_cast<const Options*>(erased);
    return CommonOptions{o.learning_rate.value_or(0),
                         o.wd,
                         o.multi_precision,
                         o.begin_num_update,
                         {kRuleOf(o), o.rescale_grad, limit_of(o.clip_gradient)}};
  };
  return record;
}

template <class Options>
constexpr Field kRate = field<&Options::learning_rate>(
    "learning_rate", "If given, it replaces the default rate, or the base_lr of the schedule.");
template <class Options>
constexpr Field kMomentum = field<&Options::momentum>("momentum", "How much of its last step a weight repeats.");
template <class Options>
constexpr Field kBeta1 = field<&Options::beta1>("beta1", "The decay of the gradient's running mean.");
template <class Options>
constexpr Field kBeta2 = field<&Options::beta2>("beta2", "The decay of the running mean of its square.");
template <class Options>
constexpr Field kEpsilon = field<&Options::epsilon>("epsilon", "Keeps the divisor from 0.");

constexpr StateDef kMomentumState = {.name = "mean", .optional = true};
// An infinite divisor only stops its element.
constexpr StateDef kVariance = {.name = "variance", .may_be_infinite = true};

template <bool kLooksAhead>
SgdRule sgd_rule(const SGDOptions& o) {
  return {{}, o.momentum, o.momentum != 0, kLooksAhead};
}

OptimizerDef sgd() {
  return complete<sgd_rule<false>>({
      .name = "SGD",
      .doc = "g = clip(grad) + wd * w; m = momentum * m - lr * g; w += m. The rate is 0.01 by default.",
      .default_rate = 0.01,
      .options = describe_options<SGDOptions>(kMomentum<SGDOptions>, kLazyUpdateField, kRate<SGDOptions>),
      .states = {kMomentumState},
  });
}

OptimizerDef nag() {
  return complete<sgd_rule<true>>({
      .name = "NAG",
      .doc = "Nesterov's momentum: g and m as in SGD; w += momentum * m - lr * g. The rate is 0.01 by default.",
      .default_rate = 0.01,
      .options = describe_options<SGDOptions>(kMomentum<SGDOptions>, kRate<SGDOptions>),
      .states = {kMomentumState},
  });
}

template <bool kDecouplesDecay>
AdamRule adam_rule(const AdamOptions& o) {
  return {{}, o.beta1, o.beta2, o.epsilon, kDecouplesDecay};
}

OptimizerDef adam_named(const char* name, const char* doc) {
  using O = AdamOptions;
  return {
      .name = name,
      .doc = doc,
      .default_rate = 0.001,
      .options = describe_options<O>(kRate<O>, kBeta1<O>, kBeta2<O>, kEpsilon<O>, kLazyUpdateField),
      .fractions = {"beta1", "beta2"},
      .states = {{.name = "mean"}, kVariance},
  };
}

OptimizerDef adam() {
  return complete<adam_rule<false>>(adam_named(
      "Adam",
      "MXNet's Adam: the decay is part of the gradient, and epsilon is added to the uncorrected root. The "
      "rate is 0.001 by default."));
}

OptimizerDef adamw() {
  return complete<adam_rule<true>>(adam_named(
      "AdamW", "PyTorch's AdamW: each step first multiplies the weight by 1 - lr * wd. Its defaults are Adam's."));
}

RmsPropRule rmsprop_rule(const RMSPropOptions& o) {
  return {{}, o.gamma1, o.gamma2, o.epsilon, limit_of(o.clip_weights), o.centered};
}

OptimizerDef rmsprop() {
  using O = RMSPropOptions;
  return complete<rmsprop_rule>({
      .name = "RMSProp",
      .doc = "Divides the gradient by the root of its running mean square. The rate is 0.001 by default.",
      .default_rate = 0.001,
      .options = describe_options<O>(
          kRate<O>, field<&O::gamma1>("gamma1", "The decay of the running means."),
          field<&O::gamma2>("gamma2", "The momentum, if centered."),
          field<&O::epsilon>("epsilon", "Added under the root."),
          field<&O::centered>("centered", "Graves's form: it divides by the deviation, and has momentum."),
          field<&O::clip_weights>("clip_weights", "Limits each weight after its update.")),
      .fractions = {"gamma1"},
      .states = {{.name = "mean_square"},
                 {.name = "mean", .optional = true},
                 {.name = "velocity", .optional = true}},
  });
}

AdaGradRule adagrad_rule(const AdaGradOptions& o) { return {{}, o.eps}; }

OptimizerDef adagrad() {
  using O = AdaGradOptions;
  return complete<adagrad_rule>({
      .name = "AdaGrad",
      .doc = "Divides the gradient by the root of the sum of its squares so far. The rate is 0.01 by default.",
      .default_rate = 0.01,
      .options = describe_options<O>(field<&O::eps>("eps", "Added under the root."), kRate<O>),
      .states = {{.name = "sum_square", .may_be_infinite = true}},
  });
}

AdaDeltaRule adadelta_rule(const AdaDeltaOptions& o) { return {{}, o.rho, o.epsilon}; }

OptimizerDef adadelta() {
  using O = AdaDeltaOptions;
  return complete<adadelta_rule>({
      .name = "AdaDelta",
      .doc =
          "Scales the gradient by the size of the latest steps over that of the latest gradients. It uses no rate.",
      .default_rate = 0.01,
      .options = describe_options<O>(field<&O::rho>("rho", "The decay of the two running mean squares."),
                                     field<&O::epsilon>("epsilon", "Added under both roots."),
                                     field<&O::learning_rate>("learning_rate", "As in MXNet, it has no effect.")),
      .fractions = {"rho"},
      .states = {{.name = "mean_square"}, {.name = "step_square"}},
  });
}

AdamaxRule adamax_rule(const AdamaxOptions& o) { return {{}, o.beta1, o.beta2}; }

OptimizerDef adamax() {
  using O = AdamaxOptions;
  return complete<adamax_rule>({
      .name = "Adamax",
      .doc = "Adam with the decaying peak of the gradient's size as its divisor. The rate is 0.002 by default.",
      .default_rate = 0.002,
      .options = describe_options<O>(kRate<O>, kBeta1<O>, field<&O::beta2>("beta2", "The decay of the peak.")),
      .fractions = {"beta1", "beta2"},
      .states = {{.name = "mean"}, {.name = "peak"}},
  });
}

NadamRule nadam_rule(const NadamOptions& o) {
  return {{}, o.beta1, o.beta2, o.epsilon, std::pow(0.96, o.schedule_decay), o.begin_num_update + 1};
}

OptimizerDef nadam() {
  using O = NadamOptions;
  return complete<nadam_rule>({
      .name = "Nadam",
      .doc = "Adam with Nesterov's momentum. The rate is 0.001 by default.",
      .default_rate = 0.001,
      .options = describe_options<O>(
          kRate<O>, kBeta1<O>, kBeta2<O>, kEpsilon<O>,
          field<&O::schedule_decay>("schedule_decay", "How fast the momentum rises from beta1 / 2 to beta1.")),
      .fractions = {"beta1", "beta2"},
      .states = {{.name = "mean"}, kVariance},
  });
}

SignumRule signum_rule(const SignumOptions& o) { return {{}, o.momentum, o.wd_lh, o.momentum != 0}; }

OptimizerDef signum() {
  using O = SignumOptions;
  return complete<signum_rule>({
      .name = "Signum",
      .doc = "Steps by the rate against the sign of the gradient's running mean. The rate is 0.01 by default.",
      .default_rate = 0.01,
      .options = describe_options<O>(kRate<O>, field<&O::momentum>("momentum", "The decay of the running mean."),
                                     field<&O::wd_lh>("wd_lh", "A decay that stays out of the running mean.")),
      .states = {kMomentumState},
  });
}

FtrlRule ftrl_rule(const FtrlOptions& o) { return {{}, o.lamda1, o.beta}; }

OptimizerDef ftrl() {
  using O = FtrlOptions;
  return complete<ftrl_rule>({
      .name = "Ftrl",
      .doc = "Follow the regularized leader, which makes small weights exactly 0. The rate is 0.1 by default.",
      .default_rate = 0.1,
      .options = describe_options<O>(field<&O::lamda1>("lamda1", "The L1 penalty."), kRate<O>,
                                     field<&O::beta>("beta", "Added to the root of the sum of squares.")),
      .states = {{.name = "linear"}, {.name = "sum_square"}},
  });
}

FtmlRule ftml_rule(const FTMLOptions& o) { return {{}, o.beta1, o.beta2, o.epsilon}; }

OptimizerDef ftml() {
  using O = FTMLOptions;
  return complete<ftml_rule>({
      .name = "FTML",
      .doc = "Follow the moving leader: as Ftrl, with running means in place of sums. The rate is 0.01 by default.",
      .default_rate = 0.01,
      .options = describe_options<O>(kBeta1<O>, kBeta2<O>, kEpsilon<O>, kRate<O>),
      .fractions = {"beta1", "beta2"},
      .states = {{.name = "divisor"}, {.name = "variance"}, {.name = "linear"}},
  });
}

LambRule lamb_rule(const LAMBOptions& o) {
  return {{}, o.beta1, o.beta2, o.epsilon, o.lower_bound.value_or(0), limit_of(o.upper_bound), o.bias_correction};
}

OptimizerDef lamb() {
  using O = LAMBOptions;
  return complete<lamb_rule>({
      .name = "LAMB",
      .doc = "AdamW's direction, scaled to the norm of each parameter. The rate is 0.001 by default.",
      .default_rate = 0.001,
      .options = describe_options<O>(
          kRate<O>, kBeta1<O>, kBeta2<O>, kEpsilon<O>,
          field<&O::lower_bound>("lower_bound", "The least that a parameter's norm counts as."),
          field<&O::upper_bound>("upper_bound", "The most that it counts as."),
          field<&O::bias_correction>("bias_correction", "Corrects the running means for their start at 0.")),
      .fractions = {"beta1", "beta2"},
      .states = {{.name = "mean"}, kVariance},
  });
}

}  // namespace

const std::vector<OptimizerDef>& list_optimizers() {
  return *made_once([] {
    auto records = std::make_unique<std::vector<OptimizerDef>>();
    for (const auto make :
         {sgd, adam, adamw, rmsprop, nag, adagrad, adadelta, adamax, nadam, signum, ftrl, ftml, lamb})
      records->push_back(make());
    return records.release();
  });
}

}  // namespace ndrt::detail
