#pragma once

// Elementary functions for formulas. The host's float32 versions have no branches and call nothing, so that
// loops over them vectorise; they are within a few units in the last place. float64, and mostly the GPU,
// use the standard library's.

#include "ops/internal/math.h"

namespace ndrt::detail::math {

template <class Real>
inline constexpr bool kUsesLibrary =
#ifdef __CUDA_ARCH__
    true;
#else
    sizeof(Real) == 8;
#endif

/// A float below 2^22 that is added to this is rounded to a whole number, which the sum's low bits then hold.
inline constexpr float kRounder = 0x1.8p23F;

/// exp(x) = 2^n (1 + rest), for an x within 2^20 of 0.
struct ExpParts {
  NDRT_INLINE explicit ExpParts(float x) {
    const float sum = x * kLog2E<float> + (kRounder + 127);
    const float n = sum - (kRounder + 127);
    const float r = (x - n * kLn2High<float>)-n * kLn2Low<float>;
    exponent = bit_cast<std::uint32_t>(sum);
    rest = r + r * r * polynomial(r, 0.499999981, 0.166665432, 0.0416672019, 0.00836658065, 0.00138825044);
  }

  /// 2^(n + more). It is 0 for 2^-127, and must not lie below that.
  NDRT_INLINE float scale(int more = 0) const { return bit_cast<float>((exponent + more) << 23); }

  std::uint32_t exponent;  ///< Its low bits are n + 127.
  float rest;
};

/// The lower of x and `highest`, which is positive. NaN may give either. On the bits this is one instruction, which
/// the compiler does not turn into a branch.
NDRT_INLINE float at_most(float x, float highest) {
  return bit_cast<float>(smaller(bit_cast<std::int32_t>(x), bit_cast<std::int32_t>(highest)));
}

/// As `at_most`, for a negative `lowest`.
NDRT_INLINE float at_least(float x, float lowest) {
  return bit_cast<float>(smaller(bit_cast<std::uint32_t>(x), bit_cast<std::uint32_t>(lowest)));
}

NDRT_INLINE float unless_nan(float x, float result) { return select(x == x, result, x); }

template <class Real>
NDRT_INLINE Real exp(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::exp(x);
  } else {
    const ExpParts parts(at_least(at_most(x, 89), -104));
    // Two factors reach the subnormals and infinity.
    const std::uint32_t both = parts.exponent + 127;
    const std::uint32_t first = both >> 1 << 23;
    const float partial = bit_cast<float>(first) * parts.rest + bit_cast<float>(first);
    // The result is above x, so this only brings NaN back.
    return larger(partial * bit_cast<float>((both << 23) - first), x);
  }
}

/// exp(-|x|). The host gives 0 in place of a subnormal, which would be slow to compute with.
template <class Real>
NDRT_INLINE Real decay(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::exp(-std::abs(x));
  } else {
    const ExpParts parts(at_least(-std::abs(x), -88));
    return unless_nan(x, parts.scale() * parts.rest + parts.scale());
  }
}

/// exp(x) - 1, for x from -80 to 80.
NDRT_INLINE float bounded_expm1(float x) {
  const ExpParts parts(x);
  return parts.scale() * parts.rest + (parts.scale() - 1);
}

template <class Real>
NDRT_INLINE Real expm1(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::expm1(x);
  } else {
    const ExpParts parts(at_least(at_most(x, 89), -20));
    // Halves keep 2^128 in range, but would lose a digit of a subnormal.
    const float half = parts.scale(-1);
    return select(std::abs(x) >= 0x1p-100F, 2 * (half * parts.rest + (half - 0.5F)), x);
  }
}

/// x = 2^n (1 + f) for a positive, normal x, with 1 + f between sqrt(1/2) and sqrt(2).
struct LogParts {
  NDRT_INLINE explicit LogParts(float x) {
    constexpr std::uint32_t kRootOfHalf = 0x3f3504f3;
    const std::uint32_t bits = bit_cast<std::uint32_t>(x) - kRootOfHalf;
    n = static_cast<float>(static_cast<std::int32_t>(bits) >> 23);
    f = bit_cast<float>((bits & 0x7fffff) + kRootOfHalf) - 1;
  }

  NDRT_INLINE float log() const {
    return n * 0.693147181F + (f + f * f *
                                       polynomial(f, -0.499999916, 0.333339503, -0.250017547, 0.199620702,
                                                  -0.165705215, 0.149180078, -0.143074343, 0.0873463437));
  }

  float n;
  float f;
};

template <class Real>
NDRT_INLINE Real log(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::log(x);
  } else {
    const bool subnormal = x < 0x1p-126F;
    LogParts parts(select(subnormal, x * 0x1p24F, x));
    parts.n -= select(subnormal, 24.0F, 0.0F);
    const float finite = parts.log();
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
    return std::copysign(log(sum) + select((sum > 0) & (sum < 0x1p24F), (x - (sum - 1)) / sum, 0.0F), x);
  }
}

template <class Real>
NDRT_INLINE Real tanh(Real x) {
  if constexpr (kUsesLibrary<Real>) {
    return std::tanh(x);
  } else {
    const float less_one = bounded_expm1(at_least(-2 * std::abs(x), -20));
    return unless_nan(x, std::copysign(less_one / (less_one + 2), x));
  }
}

template <class Real>
NDRT_INLINE Real erfc(Real x) {
  // The GPU's own takes twice the instructions.
  if constexpr (sizeof(Real) == 8) {
    return std::erfc(x);
  } else {
    // A least-squares fit of erfc(x) exp(x^2) / t for x up to 10.5, with a relative error of 3e-8.
    const float t = reciprocal(1 + 0.5F * at_most(std::abs(x), 11));
    const float tail = t * decay(x * x) *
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
    // A fit of log(erfc(x)) / x, for x up to where erf(x) rounds to 1.
    const float size = at_most(std::abs(x), 4);
    const float slope = polynomial(size, -1.12837921, -0.636616497, -0.10281441, 0.0193217124, -0.000205709544,
                                   -0.00125175243, 0.000381003133, -4.07083326e-05);
    return unless_nan(x, std::copysign(bounded_expm1(size * slope), x));
  }
}

}  // namespace ndrt::detail::math
