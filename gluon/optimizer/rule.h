#pragma once

// What an optimizer's rule is written with.

#include <cmath>
#include <limits>
#include <optional>

#include "gluon/internal/optimizer_records.h"
#include "ops/internal/math.h"

namespace ndrt::detail {

/// NaN stays NaN.
template <class Real>
NDRT_INLINE Real limited(Real x, Real bound) {
  const Real raised = -bound > x ? -bound : x;
  return bound < raised ? bound : raised;
}

inline double limit_of(std::optional<double> setting) {
  return setting ? *setting : std::numeric_limits<double>::infinity();
}

/// wd * weight. Without decay, a weight of -inf, as in a mask, must not make NaN.
template <class Real>
NDRT_INLINE Real decay(Real wd, Real weight) {
  return wd * math::select(wd == 0, Real{0}, weight);
}

/// Unlike std::pow, it gives the same bits on either device.
NDRT_INLINE double integer_power(double base, std::int64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) result *= base;
  }
  return result;
}

/// The base of a rule: a functor for both devices, which `of` makes from the options, and the `record` that
/// describes it. A rule says how many states it has room for, `kStates`, and how many it uses, `states_in_use()`.
///
/// Its `formula<Real, kVariant>(rates, limit)` converts the constants to Real, and returns a function
/// `(weight, gradient, state)` that gives one element's new weight. There, the gradient is rescaled but not yet
/// limited to clip_gradient's `limit`, and `state(k)` is that element of a state, to read and write.
struct UpdateRule {
  /// What differs from one parameter to the next. A rule may have its own, with its own `rates`.
  struct Rates {
    double lr;
    double wd;
  };

  /// For update number `t`. The GPU calls it too, after a skipped step, and must get the bits that the host would.
  NDRT_INLINE Rates rates(double lr, double wd, std::int64_t /*t*/) const { return {lr, wd}; }

  /// Chooses between the formula's two forms, so that its loop has no branch.
  template <class Real, class AnyRates>
  NDRT_INLINE bool is_variant(const AnyRates&) const {
    return false;
  }
};

template <class Options>
inline constexpr Field kLearningRateField = field<&Options::learning_rate>(
    "learning_rate", "If given, it replaces the default rate, or the base_lr of the schedule.");

/// MXNet takes it, so Python's classes do. It is no setting.
inline constexpr Field kLazyUpdateField = {
    .name = "lazy_update",
    .doc = "Ignored: it concerns only sparse arrays.",
    .get = [](const Field&, const void*) { return Attr(true); },
    .type = AttrType::boolean,
};

}  // namespace ndrt::detail
