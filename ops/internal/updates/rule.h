#pragma once

// What an optimizer's rule is written with.

#include <cmath>
#include <limits>

#include "ops/internal/math.h"

namespace ndrt::detail {

/// NaN stays NaN.
template <class Real>
NDRT_INLINE Real limited(Real x, Real bound) {
  const Real raised = -bound > x ? -bound : x;
  return bound < raised ? bound : raised;
}

/// The largest gradient whose square a state can hold.
template <class Real>
inline constexpr Real kMostGradient = sizeof(Real) == 4 ? 0x1p63 : 0x1p511;

/// A gradient whose square is finite. An infinite one becomes NaN, so that it is not hidden.
template <class Real>
NDRT_INLINE Real squarable(Real g) {
  return limited(g, Real{kMostGradient<Real>}) + 0 * g;
}

/// A setting that keeps a divisor from 0, even if it is 0 itself.
template <class Real>
NDRT_INLINE Real above_zero(double epsilon) {
  return larger(Real(epsilon), std::numeric_limits<Real>::min());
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

/// The base of a rule: a functor for both devices, whose members are its settings. A rule says how many states it
/// has room for, `kStates`, and, if that can be fewer, how many it uses, `states_in_use()`.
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

  /// Whether the formula has two forms, so that its loop has no branch. `is_variant<Real>(rates)` then chooses.
  static constexpr bool kHasVariant = false;
  /// Whether a parameter's rates depend on how many a step updates, which the member `parameters` is set to, and on
  /// its position among them, for which `rates_at(position, rates)` corrects them.
  static constexpr bool kDependsOnOrder = false;
  /// Whether `lr` is multiplied by `trust_ratio` of two norms: the weight's, and that of what `direction` gives,
  /// which is like `formula`.
  static constexpr bool kIsLayerwise = false;
};

}  // namespace ndrt::detail
