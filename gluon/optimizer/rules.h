#pragma once

// The optimizers. Each has its options and class in <ndrt/gluon/optimizer.h>, and its rule here.

#include <tuple>

#include "gluon/optimizer/rule.h"

namespace ndrt::detail {

/// The largest gradient whose square a state can hold.
template <class Real>
inline constexpr Real kMostGradient = sizeof(Real) == 4 ? 0x1p63 : 0x1p511;

struct SgdRule : UpdateRule {
  using Options = optimizer::SGDOptions;
  static constexpr int kStates = 1;

  static OptimizerDef record() {
    return {
        .name = "SGD",
        .doc = "g = clip(grad) + wd * w; m = momentum * m - lr * g; w += m. The rate is 0.01 by default.",
        .default_rate = 0.01,
        .options = describe_options<Options>(
            field<&Options::momentum>("momentum", "How much of its last step a weight repeats."), kLazyUpdateField,
            kLearningRateField<Options>),
        .states = {{.name = "mean", .optional = true}},
    };
  }

  static SgdRule of(const Options& options) { return {{}, options.momentum}; }
  int states_in_use() const { return momentum == 0 ? 0 : 1; }

  template <class Real>
  NDRT_INLINE bool is_variant(const Rates&) const {
    return momentum != 0;
  }

  template <class Real, bool kHasMomentum>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    const Real lr(rates.lr), wd(rates.wd), kept(momentum);
    return [=](Real weight, Real gradient, const auto& state) {
      if (!kHasMomentum) return weight - lr * (limited(gradient, limit) + decay(wd, weight));
      const Real velocity = kept * state(0) - lr * (limited(gradient, limit) + decay(wd, weight));
      state(0) = velocity;
      return weight + velocity;
    };
  }

  double momentum;
};

struct AdamRule : UpdateRule {
  using Options = optimizer::AdamOptions;
  static constexpr int kStates = 2;

  static OptimizerDef record() {
    return {
        .name = "Adam",
        .doc =
            "MXNet's Adam: the decay is part of the gradient, and epsilon is added to the uncorrected root. The "
            "rate is 0.001 by default.",
        .default_rate = 0.001,
        .options = describe_options<Options>(
            kLearningRateField<Options>,
            field<&Options::beta1>("beta1", "The decay of the gradient's running mean."),
            field<&Options::beta2>("beta2", "The decay of the running mean of its square."),
            field<&Options::epsilon>("epsilon", "Keeps the divisor from 0."), kLazyUpdateField),
        .fractions = {"beta1", "beta2"},
        // An infinite variance only stops its element.
        .states = {{.name = "mean"}, {.name = "variance", .may_be_infinite = true}},
    };
  }

  static AdamRule of(const Options& options) { return {{}, options.beta1, options.beta2, options.epsilon}; }
  int states_in_use() const { return kStates; }

  struct Rates {
    double lr;       ///< With the bias corrections.
    double wd;       ///< Adds this much of the weight to the gradient.
    double keep;     ///< AdamW's decay: what the weight is multiplied by.
    double epsilon;  ///< Added to the root of the uncorrected variance.
  };

  NDRT_INLINE Rates rates(double lr, double wd, std::int64_t t) const {
    const double root_correction = std::sqrt(1 - integer_power(beta2, t));
    const double corrected = lr * root_correction / (1 - integer_power(beta1, t));
    if (!decouples_decay) return {corrected, wd, 1, epsilon};
    return {corrected, 0, std::fma(-lr, wd, 1.0), epsilon * root_correction};
  }

  template <class Real>
  NDRT_INLINE bool is_variant(const Rates& rates) const {
    return static_cast<Real>(rates.epsilon) == 0;
  }

  template <class Real, bool kLacksEpsilon>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    constexpr Real kLeastRoot = 1 / kMostGradient<Real>;  // That of the least normal number.
    const Real lr(rates.lr), wd(rates.wd), keep(rates.keep), added(rates.epsilon);
    const Real kept1(beta1), kept2(beta2), rest1(1 - beta1), rest2(1 - beta2);
    // The host's loop compares faster with these than with constants.
    const Real most = smaller(limit, Real{kMostGradient<Real>}), least_divisor = larger(added, Real{kLeastRoot});
    return [=](Real weight, Real gradient, const auto& state) {
      // Adam's steps do not depend on the gradients' scale, but its variance must hold their squares. Tiny ones
      // matter only if no epsilon outweighs them. An infinite one becomes NaN, so that it is not hidden.
      constexpr Real kLeastGradient = kLeastRoot * 1024;
      Real g = limited(gradient + decay(wd, weight), limit);
      if (kLacksEpsilon) g = ((g != 0) & (std::abs(g) < kLeastGradient)) ? std::copysign(kLeastGradient, g) : g;
      g = limited(g, most) + 0 * g;
      const Real mean = kept1 * state(0) + rest1 * g;
      const Real variance = kept2 * state(1) + rest2 * g * g;
      state(0) = mean;
      state(1) = variance;
      return keep * weight - lr * mean / larger(least_divisor, std::sqrt(variance) + added);
    };
  }

  double beta1, beta2, epsilon;
  bool decouples_decay = false;
};

/// It shares Adam's functor, and so its kernels.
struct AdamWRule {
  using Options = optimizer::AdamOptions;

  static OptimizerDef record() {
    OptimizerDef adam = AdamRule::record();
    adam.name = "AdamW";
    adam.doc = "PyTorch's AdamW: each step first multiplies the weight by 1 - lr * wd. Its defaults are Adam's.";
    return adam;
  }

  static AdamRule of(const Options& options) { return {{}, options.beta1, options.beta2, options.epsilon, true}; }
};

struct RmsPropRule : UpdateRule {
  using Options = optimizer::RMSPropOptions;
  static constexpr int kStates = 3;

  static OptimizerDef record() {
    return {
        .name = "RMSProp",
        .doc = "Divides the gradient by the root of its running mean square. The rate is 0.001 by default.",
        .default_rate = 0.001,
        .options = describe_options<Options>(
            kLearningRateField<Options>, field<&Options::gamma1>("gamma1", "The decay of the running means."),
            field<&Options::gamma2>("gamma2", "The momentum, if centered."),
            field<&Options::epsilon>("epsilon", "Added under the root."),
            field<&Options::centered>("centered", "Graves's form: it divides by the deviation, and has momentum."),
            field<&Options::clip_weights>("clip_weights", "Limits each weight after its update.")),
        .fractions = {"gamma1"},
        .states = {{.name = "mean_square"},
                   {.name = "mean", .optional = true},
                   {.name = "velocity", .optional = true}},
    };
  }

  static RmsPropRule of(const Options& options) {
    return {{}, options.gamma1, options.gamma2, options.epsilon, limit_of(options.clip_weights), options.centered};
  }
  int states_in_use() const { return centered ? 3 : 1; }

  template <class Real>
  NDRT_INLINE bool is_variant(const Rates&) const {
    return centered;
  }

  template <class Real, bool kCentered>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    const Real lr(rates.lr), wd(rates.wd), kept(gamma1), rest(1 - gamma1), momentum(gamma2), most(weight_limit);
    const Real added = larger(Real(epsilon), std::numeric_limits<Real>::min());
    return [=](Real weight, Real gradient, const auto& state) {
      Real g = limited(gradient + decay(wd, weight), limit);
      g = limited(g, Real{kMostGradient<Real>}) + 0 * g;  // As in Adam.
      const Real square = state(0) = kept * state(0) + rest * g * g;
      if (!kCentered) return limited(weight - lr * g / std::sqrt(square + added), most);
      const Real mean = state(1) = kept * state(1) + rest * g;
      // Under a steady gradient, rounding can take the difference below 0.
      const Real variance = larger(Real{0}, square - mean * mean);
      const Real velocity = state(2) = momentum * state(2) - lr * g / std::sqrt(variance + added);
      return limited(weight + velocity, most);
    };
  }

  double gamma1, gamma2, epsilon, weight_limit;
  bool centered;
};

using UpdateRules = std::tuple<SgdRule, AdamRule, AdamWRule, RmsPropRule>;

}  // namespace ndrt::detail
