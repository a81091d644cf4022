#pragma once

// The sum of a row's exponentials, from which both its softmax and its cross entropy follow.

#include "ops/engine/functions.h"
#include "ops/engine/rows/row_op.h"

namespace ndrt::detail {

/// exp(x * sharpness) for x <= 0 or NaN, as precisely as a result of type T needs it. What would be subnormal may
/// be 0.
template <class T, class Real>
NDRT_INLINE Real exponential(Real x, Real sharpness = 1) {
#ifdef __CUDA_ARCH__
  if constexpr (kIsHalf<T>) {
    float result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x * (sharpness * math::kLog2E<float>)));
    return result;
  } else {
    return std::exp(x * sharpness);
  }
#else
  using Encoding = math::Encoding<Real>;
  // Adding this rounds to a whole number, and leaves it in the low bits as a biased exponent.
  constexpr auto kRounder = static_cast<Real>((std::int64_t{3} << (Encoding::kFractionBits - 1)) + Encoding::kBias);
  constexpr Real kLowest = sizeof(Real) == 4 ? -88 : -709;
  x *= sharpness;
  x = math::select(x < kLowest, kLowest, x);
  const Real rounded = x * math::kLog2E<Real> + kRounder;
  const Real n = rounded - kRounder;
  const Real r = (x - n * math::kLn2High<Real>)-n * math::kLn2Low<Real>;
  const auto power = bit_cast<Real>(bit_cast<typename Encoding::Bits>(rounded) << Encoding::kFractionBits);
  if constexpr (sizeof(Real) == 4) {
    return power * math::polynomial(r, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040);
  } else {
    return power * math::polynomial(r, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320,
                                    1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800);
  }
#endif
}

/// A product that is 0 if either factor is, whatever the other.
template <class Real>
NDRT_INLINE Real weighed(Real a, Real b) {
  return math::select((a == 0) | (b == 0), Real{0}, a * b);
}

/// Adds up exp((x - shift) * sharpness). The shift is the row's highest element, or else the lowest finite number.
template <class Real>
struct Exponentials : RowOp<Real> {
  enum { kShift, kFactor };
  using Row = std::array<Real, 2>;
  using Survey = std::array<Real, 1>;
  using Sums = std::array<Real, 1>;
  static constexpr bool kSurveys = true;

  Real sharpness = 1;

  NDRT_INLINE Row begin(std::int64_t, std::int64_t, Real) const { return {}; }

  NDRT_INLINE Survey no_survey() const { return {std::numeric_limits<Real>::lowest()}; }
  NDRT_INLINE Survey survey(const Row&, Real x) const { return {x}; }
  /// A NaN is passed over here, and spoils the sum.
  NDRT_INLINE Survey combine(const Survey& highest, const Survey& other) const {
#ifdef __CUDA_ARCH__
    return {fmax(highest[0], other[0])};
#else
    return {larger(other[0], highest[0])};
#endif
  }
  NDRT_INLINE Row surveyed(const Row&, const Survey& highest) const { return {highest[0], 0}; }

  template <class T>
  NDRT_INLINE Real weight(const Row& row, T x) const {
    return exponential<T>(x - row[kShift], sharpness);
  }
  template <class T>
  NDRT_INLINE Sums terms(const Row& row, T x, T, Nothing) const {
    return {weight(row, x)};
  }

  NDRT_INLINE Summary<Row, Sums> merge(const Summary<Row, Sums>& a, const Summary<Row, Sums>& b) const {
    const bool is_a_higher = a.row[kShift] > b.row[kShift];
    const Summary<Row, Sums> high = is_a_higher ? a : b;
    const Summary<Row, Sums> low = is_a_higher ? b : a;
    return {high.row, {high.sums[0] + low.sums[0] * weight(high.row, low.row[kShift])}};
  }

  /// A row that is all -inf has no softmax.
  NDRT_INLINE static Real total_of(const Sums& sums) {
    return math::select(sums[0] == 0, math::kNaN<Real>, sums[0]);
  }
};

}  // namespace ndrt::detail
