#pragma once

// The optimizers' formulas, apart from those of adam_rules.h.

#include "ops/internal/updates/rule.h"

namespace ndrt::detail {

/// SGD and NAG.
struct SgdRule : UpdateRule {
  static constexpr int kStates = 1;
  static constexpr bool kHasVariant = true;
  int states_in_use() const { return has_momentum ? 1 : 0; }

  template <class Real>
  NDRT_INLINE bool is_variant(const Rates&) const {
    return has_momentum;
  }

  template <class Real, bool kHasMomentum>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    const Real lr(rates.lr), wd(rates.wd), kept(momentum), ahead(looks_ahead ? 1 : 0);
    return [=](Real weight, Real gradient, const auto& state) {
      const Real g = limited(gradient, limit) + decay(wd, weight);
      if (!kHasMomentum) return weight - lr * g;
      const Real velocity = kept * state(0) - lr * g;
      const Real step = math::select(ahead != 0, kept * velocity - lr * g, velocity);
      // As in MXNet, the decay in NAG's momentum is that of the new weight.
      state(0) = velocity - lr * decay(ahead * wd, step);
      return weight + step;
    };
  }

  double momentum = 0;
  bool has_momentum = false;
  bool looks_ahead = false;  ///< Nesterov's form.
};

struct SignumRule : UpdateRule {
  static constexpr int kStates = 1;
  static constexpr bool kHasVariant = true;
  int states_in_use() const { return has_momentum ? 1 : 0; }

  template <class Real>
  NDRT_INLINE bool is_variant(const Rates&) const {
    return has_momentum;
  }

  template <class Real, bool kHasMomentum>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    const Real lr(rates.lr), wd(rates.wd), kept(momentum), rest(1 - momentum);
    const Real keep(1 - rates.lr * (kHasMomentum ? wd_lh : wd_lh + rates.wd));
    return [=](Real weight, Real gradient, const auto& state) {
      Real way = -gradient;
      if (kHasMomentum) way = state(0) = kept * state(0) - rest * (limited(gradient, limit) + decay(wd, weight));
      // 0 and NaN are their own signs.
      return keep * weight + lr * math::select(std::abs(way) > 0, std::copysign(Real{1}, way), way);
    };
  }

  double momentum = 0, wd_lh = 0;
  bool has_momentum = false;
};

struct RmsPropRule : UpdateRule {
  static constexpr int kStates = 3;
  static constexpr bool kHasVariant = true;
  int states_in_use() const { return centered ? 3 : 1; }

  template <class Real>
  NDRT_INLINE bool is_variant(const Rates&) const {
    return centered;
  }

  template <class Real, bool kCentered>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    const Real lr(rates.lr), wd(rates.wd), kept(gamma1), rest(1 - gamma1), momentum(gamma2), most(weight_limit);
    const Real added = above_zero<Real>(epsilon);
    return [=](Real weight, Real gradient, const auto& state) {
      const Real g = squarable(limited(gradient + decay(wd, weight), limit));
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

struct AdaGradRule : UpdateRule {
  static constexpr int kStates = 1;

  template <class Real, bool>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    const Real lr(rates.lr), wd(rates.wd), added = above_zero<Real>(epsilon);
    return [=](Real weight, Real gradient, const auto& state) {
      const Real g = squarable(limited(gradient, limit));
      const Real squares = state(0) += g * g;
      return weight - lr * (g / std::sqrt(squares + added) + decay(wd, weight));
    };
  }

  double epsilon;
};

struct AdaDeltaRule : UpdateRule {
  static constexpr int kStates = 2;

  template <class Real, bool>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    const Real wd(rates.wd), kept(rho), rest(1 - rho), added = above_zero<Real>(epsilon);
    return [=](Real weight, Real gradient, const auto& state) {
      const Real g = squarable(limited(gradient, limit));
      const Real square = state(0) = kept * state(0) + rest * g * g;
      const Real delta = std::sqrt(state(1) + added) / std::sqrt(square + added) * g;
      state(1) = kept * state(1) + rest * delta * delta;
      return weight - (delta + decay(wd, weight));
    };
  }

  double rho, epsilon;
};

struct FtrlRule : UpdateRule {
  static constexpr int kStates = 2;

  template <class Real, bool>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    // The rule divides by the rate. One of 0, as at the start of a warm-up, leaves the weight.
    const Real inverse(Real(rates.lr) == 0 ? 0 : 1 / rates.lr), wd(rates.wd), threshold(lamda1);
    const Real added = above_zero<Real>(beta), most = std::numeric_limits<Real>::max();
    return [=](Real weight, Real gradient, const auto& state) {
      const Real g = squarable(limited(gradient, limit));
      const Real before = std::sqrt(state(1));
      const Real root = std::sqrt(state(1) = limited(state(1) + g * g, most));
      const Real z = state(0) += g - decay((root - before) * inverse, weight);
      const Real solved = (std::copysign(threshold, z) - z) / ((added + root) * inverse + wd);
      return math::select(inverse == 0, weight, math::select(std::abs(z) <= threshold, Real{0}, solved));
    };
  }

  double lamda1, beta;
};

struct FtmlRule : UpdateRule {
  static constexpr int kStates = 3;

  struct Rates {
    double inverse;  ///< Of the corrected rate. As in Ftrl, a rate of 0 leaves the weight.
    double wd;
    double root_correction;
  };

  NDRT_INLINE Rates rates(double lr, double wd, std::int64_t t) const {
    return {lr == 0 ? 0 : (1 - integer_power(beta1, t)) / lr, wd, 1 / std::sqrt(1 - integer_power(beta2, t))};
  }

  template <class Real, bool>
  NDRT_INLINE auto formula(const Rates& rates, Real limit) const {
    const Real inverse(rates.inverse), wd(rates.wd), of_root(rates.root_correction);
    const Real kept1(beta1), kept2(beta2), rest1(1 - beta1), rest2(1 - beta2), added = above_zero<Real>(epsilon);
    return [=](Real weight, Real gradient, const auto& state) {
      const Real g = squarable(limited(gradient + decay(wd, weight), limit));
      const Real variance = state(1) = kept2 * state(1) + rest2 * g * g;
      const Real divisor = inverse * (of_root * std::sqrt(variance) + added);
      const Real z = state(2) = kept1 * state(2) + rest1 * g - (divisor - kept1 * state(0)) * weight;
      state(0) = divisor;
      return math::select(inverse == 0, weight, -z / divisor);
    };
  }

  double beta1, beta2, epsilon;
};

}  // namespace ndrt::detail
