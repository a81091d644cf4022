#pragma once

// The pieces that elementary functions and CTC are built from. They have no branches, so that the host's loops
// over them vectorise.

#include <ndrt/runtime/dtype.h>

#include <cmath>
#include <cstdint>
#include <limits>

namespace ndrt::detail::math {

template <class Real>
inline constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
template <class Real>
inline constexpr Real kNaN = std::numeric_limits<Real>::quiet_NaN();
template <class Real>
inline constexpr Real kLog2E = static_cast<Real>(1.4426950408889634074);

// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
template <class Real>
inline constexpr Real kLn2High = sizeof(Real) == 4 ? Real(0.693359375) : Real(0x1.62e42p-1);
template <class Real>
inline constexpr Real kLn2Low = sizeof(Real) == 4 ? Real(-2.1219444005469058e-4) : Real(4.7493250390316723e-7);

/// What an output holds where a bad index or label left it without a value.
template <class T>
NDRT_INLINE T invalid_value() {
  if constexpr (std::is_integral_v<T>) {
    return T{0};
  } else {
    return T(kNaN<Compute<T>>);
  }
}

template <class Real>
struct Encoding {
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  static constexpr int kFractionBits = std::numeric_limits<Real>::digits - 1;
  static constexpr int kBias = std::numeric_limits<Real>::max_exponent - 1;
};

/// `condition ? a : b`. GCC would specialise the code that follows for a constant `a` or `b`, and then fail to
/// vectorise the branch that it has made; it cannot see through a mask.
template <class Real>
NDRT_INLINE Real select(bool condition, Real a, Real b) {
#ifdef __CUDA_ARCH__
  return condition ? a : b;
#else
  using Bits = typename Encoding<Real>::Bits;
  const Bits mask = Bits{0} - Bits{condition};
  return bit_cast<Real>((bit_cast<Bits>(a) & mask) | (bit_cast<Bits>(b) & ~mask));
#endif
}

/// NaN becomes `lowest`.
template <class Real>
NDRT_INLINE Real clamp(Real x, Real lowest, Real highest) {
  return select(x > lowest, select(x < highest, x, highest), lowest);
}

/// 1 / x for a normal x. The GPU's own division has a slow path whose call would spill a kernel's registers.
NDRT_INLINE float reciprocal(float x) {
#ifdef __CUDA_ARCH__
  const float estimate = __fdividef(1, x);
  return fmaf(estimate, fmaf(-x, estimate, 1), estimate);
#else
  return 1 / x;
#endif
}
NDRT_INLINE double reciprocal(double x) { return 1 / x; }

/// 2^n, or 0 below the normal range. n must not be above it.
template <class Real>
NDRT_INLINE Real pow2(int n) {
  using E = Encoding<Real>;
  return bit_cast<Real>(static_cast<typename E::Bits>(larger(n + E::kBias, 0)) << E::kFractionBits);
}

/// The floor of log2(x), for a positive, normal x.
template <class Real>
NDRT_INLINE int exponent_of(Real x) {
  using E = Encoding<Real>;
  return static_cast<int>((bit_cast<typename E::Bits>(x) >> E::kFractionBits) & (2 * E::kBias + 1)) - E::kBias;
}

/// The polynomial with these coefficients, lowest power first.
template <class Real, class... Higher>
NDRT_INLINE Real polynomial(Real x, double constant, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return static_cast<Real>(constant);
  } else {
    return polynomial(x, higher...) * x + static_cast<Real>(constant);
  }
}

/// exp(r) - 1 for |r| up to ln(2) / 2, by Taylor's series.
NDRT_INLINE float expm1_near_zero(float r) {
  return r + r * r * polynomial(r, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040);
}
NDRT_INLINE double expm1_near_zero(double r) { return std::expm1(r); }

/// x = n ln(2) + r, with r as small as can be.
template <class Real>
struct Reduced {
  int n;
  Real r;
};

/// `x` must be finite, and `x / ln(2)` within the range of an int.
template <class Real>
NDRT_INLINE Reduced<Real> reduce_by_ln2(Real x) {
  const int n = static_cast<int>(x * kLog2E<Real> + std::copysign(Real(0.5), x));
  const auto multiple = static_cast<Real>(n);
  return {n, (x - multiple * kLn2High<Real>)-multiple * kLn2Low<Real>};
}

/// exp(x) for x <= 0 or NaN. The host gives 0 in place of a subnormal, which would be slow to compute with.
NDRT_INLINE float exp_nonpositive(float x) {
#ifdef __CUDA_ARCH__
  return expf(x);
#else
  const auto [n, r] = reduce_by_ln2(select(x > -88.0F, x, -88.0F));
  const float result = (1 + expm1_near_zero(r)) * pow2<float>(n);
  return select(x == x, result, x);
#endif
}
NDRT_INLINE double exp_nonpositive(double x) { return std::exp(x); }

}  // namespace ndrt::detail::math
