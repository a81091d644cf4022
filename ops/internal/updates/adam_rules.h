#pragma once

// The formulas of Adam and its kin.

#include "ops/internal/updates/rule.h"

namespace ndrt::detail {

/// Adam and AdamW.
struct AdamRule : UpdateRule {
  static constexpr int kStates = 2;
  static constexpr bool kHasVariant = true;

  struct Rates {
    double lr;       ///< With the bias corrections.
    double wd;       ///< Adds this much of the weight to the gradient.
    double keep;     ///< AdamW's decay: what the weight is multiplied by.
    double epsilon;  ///< Added to the root of the uncorrected variance.
  };

  NDRT_INLINE Rates rates(double lr, double wd, std::int64_t t) const {
    if (!corrects_bias) return {lr, wd, 1, epsilon};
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
  bool corrects_bias = true;
};

struct AdamaxRule : UpdateRule {
  static constexpr int kStates = 2;

  NDRT_INLINE Rates rates(double lr, double wd, std::int64_t t) const {
    return {lr / (1 - integer_power(beta1, t)), wd};
  }

  template <class Real, bool>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    const Real lr(rates.lr), wd(rates.wd), kept1(beta1), rest1(1 - beta1), kept2(beta2);
    const Real least = std::numeric_limits<Real>::min();
    return [=](Real weight, Real gradient, const auto& state) {
      const Real g = limited(gradient + decay(wd, weight), limit);
      const Real mean = state(0) = kept1 * state(0) + rest1 * g;
      const Real peak = state(1) = larger(kept2 * state(1), std::abs(g));
      return weight - lr * (mean / larger(least, peak));
    };
  }

  double beta1, beta2;
};

/// Nadam corrects its bias by the product of all the momenta so far. MXNet keeps one product for all parameters,
/// and multiplies it at the update of each. Here it is worked out from the counts, so a skipped step leaves no
/// trace.
struct NadamRule : UpdateRule {
  static constexpr int kStates = 2;
  static constexpr bool kDependsOnOrder = true;

  struct Rates {
    double lr, wd;
    double momentum, next_momentum;
    double product;     ///< Of the momenta before this step, and after `rates_at` up to this parameter's.
    double correction;  ///< Of the variance.
  };

  NDRT_INLINE double momentum_at(std::int64_t t) const { return beta1 * (1 - 0.5 * integer_power(warming, t)); }

  NDRT_INLINE Rates rates(double lr, double wd, std::int64_t t) const {
    double product = 1;
    // It is soon too small to change its difference from 1.
    for (std::int64_t earlier = first_update; earlier < t && product > 0x1p-60; ++earlier)
      product *= integer_power(momentum_at(earlier), parameters);
    return {lr, wd, momentum_at(t), momentum_at(t + 1), product, 1 / (1 - integer_power(beta2, t))};
  }

  NDRT_INLINE static Rates rates_at(int position, Rates rates) {
    if (rates.product > 0x1p-60) rates.product *= integer_power(rates.momentum, position + 1);
    return rates;
  }

  template <class Real, bool>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    const Real wd(rates.wd), kept1(beta1), kept2(beta2), rest1(1 - beta1), rest2(1 - beta2);
    const Real of_gradient(rates.lr * (1 - rates.momentum) / (1 - rates.product));
    const Real of_mean(rates.lr * rates.next_momentum / (1 - rates.product * rates.next_momentum));
    const Real root_correction = std::sqrt(Real(rates.correction));
    const Real added = larger(Real(epsilon), 1 / Real{kMostGradient<Real>});
    return [=](Real weight, Real gradient, const auto& state) {
      const Real g = squarable(limited(gradient + decay(wd, weight), limit));
      const Real mean = state(0) = kept1 * state(0) + rest1 * g;
      const Real variance = state(1) = kept2 * state(1) + rest2 * g * g;
      return weight - (of_gradient * g + of_mean * mean) / (root_correction * std::sqrt(variance) + added);
    };
  }

  double beta1, beta2, epsilon;
  double warming;  ///< 0.96 to the power of schedule_decay.
  std::int64_t first_update;
  std::int64_t parameters = 1;
};

struct LambRule : UpdateRule {
  static constexpr int kStates = 2;
  static constexpr bool kIsLayerwise = true;

  struct Rates {
    double lr, wd;
    double mean_correction, root_correction;
  };

  NDRT_INLINE Rates rates(double lr, double wd, std::int64_t t) const {
    if (!corrects_bias) return {lr, wd, 1, 1};
    return {lr, wd, 1 / (1 - integer_power(beta1, t)), 1 / std::sqrt(1 - integer_power(beta2, t))};
  }

  NDRT_INLINE double trust_ratio(double weight_norm, double direction_norm) const {
    const double bounded = smaller(larger(weight_norm, lower_bound), upper_bound);
    return bounded == 0 || direction_norm == 0 ? 1 : bounded / direction_norm;
  }

  template <class Real>
  NDRT_INLINE auto direction(const Rates& rates, Real limit) const {
    const Real wd(rates.wd), kept1(beta1), kept2(beta2), rest1(1 - beta1), rest2(1 - beta2);
    const Real of_mean(rates.mean_correction), of_root(rates.root_correction);
    const Real added = larger(Real(epsilon), 1 / Real{kMostGradient<Real>});
    return [=](Real weight, Real gradient, const auto& state) {
      const Real g = squarable(limited(gradient, limit));
      const Real mean = state(0) = kept1 * state(0) + rest1 * g;
      const Real variance = state(1) = kept2 * state(1) + rest2 * g * g;
      return of_mean * mean / (of_root * std::sqrt(variance) + added) + decay(wd, weight);
    };
  }

  template <class Real, bool>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    const Real lr(rates.lr);
    const auto way = direction<Real>(rates, limit);
    return
        [=](Real weight, Real gradient, const auto& state) { return weight - lr * way(weight, gradient, state); };
  }

  double beta1, beta2, epsilon, lower_bound, upper_bound;
  bool corrects_bias;
};

}  // namespace ndrt::detail
