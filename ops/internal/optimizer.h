#pragma once

// What a trainer runs on all of its parameters at once. These ops are not in the registry, and are never recorded.

#include <ndrt/ops/op.h>

#include <cmath>

namespace ndrt::detail {

enum class UpdateRule { sgd, sgd_with_momentum, adam };

/// What differs from one parameter to the next.
struct UpdateRates {
  double rate = 0;     ///< For Adam, with its corrections.
  double wd = 0;       ///< Adds this much of the weight to the gradient.
  double keep = 1;     ///< AdamW's decay: what the weight is multiplied by.
  double epsilon = 0;  ///< Added to the root of the uncorrected variance.
};

/// What a parameter's rates are made of.
struct RateTerms {
  double lr_mult = 1;
  double wd = 0;               ///< With its multiplier.
  std::int64_t t = 1;          ///< The number of this update, if every step in doubt has counted.
  std::uint64_t in_doubt = 0;  ///< Those of the history's steps that may have updated it.
};

/// Gives the same bits on either device.
struct RateFormula {
  NDRT_INLINE UpdateRates operator()(double base_rate, const RateTerms& terms) const {
    const double rate = base_rate * terms.lr_mult;
    if (!is_adam) return {.rate = rate, .wd = terms.wd};
    const double root_correction = std::sqrt(1 - power(beta2, terms.t));
    const double corrected = rate * root_correction / (1 - power(beta1, terms.t));
    if (!decouples_decay) return {.rate = corrected, .wd = terms.wd, .epsilon = epsilon};
    return {.rate = corrected, .keep = std::fma(-rate, terms.wd, 1.0), .epsilon = epsilon * root_correction};
  }

  NDRT_INLINE static double power(double base, std::int64_t exponent) {
    double result = 1;
    for (; exponent > 0; exponent /= 2, base *= base) {
      if (exponent % 2 != 0) result *= base;
    }
    return result;
  }

  bool is_adam = false;
  bool decouples_decay = false;
  double beta1 = 0;
  double beta2 = 0;
  double epsilon = 0;
};

/// A step on spoiled gradients is void. While the host does not know which steps were, the device works out the
/// rates, from a history: a uint64 with a bit for each step that was judged, the latest lowest, which is 1 if void.
struct DoubtfulRates {
  static constexpr int kMostSteps = 64;

  RateFormula formula;
  std::uint64_t earlier = 0;           ///< The steps that the host has counted, before this one.
  bool is_judged = false;              ///< This step is the history's latest.
  double base_rates[kMostSteps] = {};  ///< By how many of the earlier steps were void.
};

/// The rates for update_weights, on the context of `history`.
NDArray decide_rates(const NDArray& history, const DoubtfulRates& doubt, std::span<const RateTerms> terms);

/// What all parameters share.
struct UpdateConstants {
  double rescale = 1;
  double clip = 0;   ///< Infinite for none.
  double beta1 = 0;  ///< SGD's momentum too.
  double beta2 = 0;
};

/// A parameter's arrays, in the order in which `update_weights` takes them. The last three are undefined where the
/// rule has no use for them, and are float32 for a half type.
enum UpdateArray { kWeight, kGradient, kMaster, kMean, kVariance, kArraysPerUpdate };

struct Update {
  UpdateRule rule = UpdateRule::sgd;
  UpdateConstants constants;
  std::span<const UpdateRates> rates;
};

/// One step of each weight. The arrays are floating and on one context, and those of a parameter have one shape.
/// What decide_rates gave may follow them, and then takes the place of `update.rates`.
void update_weights(Arrays arrays, const Update& update);

/// Of the elements of some floating arrays on one context, none of them float64. The result is float64.
NDArray global_norm(Arrays arrays);

/// Scales arrays, which must not overlap, by what brings `norm`, a float64, down to `max_norm`. If it is not
/// finite, or is small enough, nothing changes.
void limit_norm(Arrays arrays, const NDArray& norm, double max_norm);

}  // namespace ndrt::detail
