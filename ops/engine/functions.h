#pragma once

// Elementary functions for formulas. The host's float32 versions have no branches and call nothing, so that
// loops over them vectorise; they are within a few units in the last place. float64, and the GPU, use the
// standard library's.

#include "ops/internal/math.h"

namespace ndrt::detail::math {

template <class Real>
inline constexpr bool kUsesLibrary =
#ifdef __CUDA_ARCH__
    true;
#else
    sizeof(Real) == 8;
#endif

template <class Real>
NDRT_INLINE Real exp(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::exp(x);
  } else {
    const auto [n, r] = reduce_by_ln2(clamp(x, -104.0F, 89.0F));
    // Two factors reach the subnormals and infinity.
    return select(x == x, (1 + expm1_near_zero(r)) * pow2<float>(n >> 1) * pow2<float>(n - (n >> 1)), x);
  }
}

template <class Real>
NDRT_INLINE Real expm1(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::expm1(x);
  } else {
    const auto [n, r] = reduce_by_ln2(clamp(x, -20.0F, 89.0F));
    const auto half = pow2<float>(n - 1);
    const float rest = expm1_near_zero(r);
    return select(x == x, select(n == 0, rest, 2 * (half * rest + (half - 0.5F))), x);
  }
}

template <class Real>
NDRT_INLINE Real log(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::log(x);
  } else {
    constexpr std::int32_t kRootOfHalf = 0x3f3504f3;
    const bool subnormal = x < 0x1p-126F;
    // x = 2^n m, with m between sqrt(1/2) and sqrt(2), and log(m) = 2 atanh(s).
    const auto bits = bit_cast<std::int32_t>(select(subnormal, x * 0x1p24F, x)) & 0x7fffffff;
    const auto n = static_cast<float>(((bits - kRootOfHalf) >> 23) - (subnormal ? 24 : 0));
    const float f = bit_cast<float>(((bits - kRootOfHalf) & 0x7fffff) + kRootOfHalf) - 1;
    const float s = f / (2 + f);
    const float log_m = f - s * (f - s * s * polynomial(s * s, 2. / 3, 2. / 5, 2. / 7, 2. / 9));
    const float finite = n * kLn2High<float> + (log_m + n * kLn2Low<float>);
    return select(x > 0, select(x < kInfinity<float>, finite, x), select(x == 0, -kInfinity<float>, kNaN<float>));
  }
}

template <class Real>
NDRT_INLINE Real log1p(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::log1p(x);
  } else {
    // The second term makes up for what rounding 1 + x lost.
    const float sum = 1 + x;
    return log(sum) + select((sum > 0) & (sum < 0x1p24F), (x - (sum - 1)) / sum, 0.0F);
  }
}

template <class Real>
NDRT_INLINE Real tanh(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::tanh(x);
  } else {
    const float less_one = expm1(-2 * std::abs(x));
    return std::copysign(less_one / (less_one + 2), x);
  }
}

template <class Real>
NDRT_INLINE Real erfc(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::erfc(x);
  } else {
    // A least-squares fit of erfc(x) exp(x^2) / t for x up to 10.5, with a relative error of 3e-8.
    const float t = 1 / (1 + 0.5F * std::abs(x));
    const float tail = t * exp_nonpositive(-x * x) *
                       polynomial(t - 0.5F, 0.510791357, 0.687160956, 0.558943103, 0.145741362, -0.172023339,
                                  -0.102922646, 0.0973510089, 0.0462642955, -0.0674817827, 0.0120546596);
    return select(x < 0, 2 - tail, tail);
  }
}

template <class Real>
NDRT_INLINE Real erf(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::erf(x);
  } else {
    const float taylor =
        1.1283791670955126F * x *
        polynomial(x * x, 1, -1. / 3, 1. / 10, -1. / 42, 1. / 216, -1. / 1320, 1. / 9360, -1. / 75600);
    return select(std::abs(x) < 0.75F, taylor, std::copysign(1 - erfc(std::abs(x)), x));
  }
}

/// The sine of `quarters` + `extra` right angles. `quarters` is small enough for an int.
template <class Wide>
NDRT_INLINE float sin_of_quarters(Wide quarters, int extra) {
  const int whole = static_cast<int>(quarters + std::copysign(Wide(0.5), quarters));
  const auto r = static_cast<float>((quarters - static_cast<Wide>(whole)) * Wide(1.5707963267948966));
  const float sine = r + r * r * r * polynomial(r * r, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880);
  const float cosine = polynomial(r * r, 1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800);
  const float magnitude = select(((whole + extra) & 1) == 0, sine, cosine);
  return select(((whole + extra) & 2) == 0, magnitude, -magnitude);
}

/// x in right angles, less whole turns, for any finite x. Each part of 2 / pi has 29 bits, so that its product
/// with a float is exact.
NDRT_INLINE double to_quarters(float x) {
  const double angle = select(x - x == 0, x, 0.0F);
  const auto part = [angle](double factor) { return angle * factor - 4 * std::nearbyint(angle * factor / 4); };
  return part(0x1.45f306dp-1) + part(0x1.9391054p-30) + part(0x1.4fe13abp-59) + part(0x1.d1f534dp-88) +
         part(0x1.b81b6c5p-117) + part(0x1.5993c4p-148);
}

template <class Real>
NDRT_INLINE Real sin(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::sin(x);
  } else {
    return sin_of_quarters(to_quarters(x), 0) + (x - x);
  }
}

template <class Real>
NDRT_INLINE Real cos(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::cos(x);
  } else {
    return sin_of_quarters(to_quarters(x), 1) + (x - x);
  }
}

}  // namespace ndrt::detail::math
