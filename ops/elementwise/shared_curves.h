#pragma once

// Curves that share their GPU kernels and the record of their gradients. A curve with its own adds 60 KB to the
// library, and one of these a fifth of that. float64 uses the standard library.

#include <numbers>

#include "ops/elementwise/activations.h"

namespace ndrt::detail {

struct Rough;

/// Whether the result is a half type on a GPU, for which shorter series serve.
template <class Functions>
inline constexpr bool kIsRough = std::is_same_v<Functions, Rough>;

template <class T>
concept Wide = std::is_same_v<T, double>;

template <class T>
inline constexpr T kHalfPi = std::numbers::pi_v<T> / 2;

/// Beyond this, 1 is lost beside a number's square, which may also overflow.
template <class T>
inline constexpr T kLarge = 0x1p30;

// On a GPU these two are one instruction each, which may be off by a unit in the last place and takes subnormals
// for 0.
NDRT_INLINE float near_inverse(float x) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1 / x;
#endif
}

NDRT_INLINE float near_sqrt(float x) {
#ifdef __CUDA_ARCH__
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return std::sqrt(x);
#endif
}

struct Reciprocal : Curve<Saves::output> {
  template <class T>
  NDRT_INLINE T operator()(auto functions, T x) const {
    return functions.divide(T{1}, x);
  }
  NDRT_INLINE static auto times_slope(auto, auto grad, auto y) { return -grad * y * y; }
};

struct Cbrt : Curve<Saves::output> {
  NDRT_INLINE double operator()(auto, Wide auto x) const { return std::cbrt(x); }
  NDRT_INLINE float operator()(auto functions, float x) const {
    const float size = std::abs(x);
    // Newton's step makes the root of a cube exact.
    const float near = functions.exp(functions.log(size) * (1.0F / 3));
    const float root = near + (functions.divide(size, near * near) - near) * (1.0F / 3);
    return math::select((size > 0) & (size < math::kInfinity<float>), std::copysign(root, x), x);
  }
  NDRT_INLINE static auto times_slope(auto functions, auto grad, auto y) {
    return functions.divide(grad, 3 * y * y);
  }
};

struct Rcbrt : Curve<Saves::output> {
  NDRT_INLINE auto operator()(auto functions, auto x) const {
    return Reciprocal{}(functions, Cbrt{}(functions, x));
  }
  template <class T>
  NDRT_INLINE static T times_slope(auto, T grad, T y) {
    return T(-1.0 / 3) * grad * y * y * y * y;
  }
};

/// For base 2 or 10. It is exact for the powers of the base.
template <int Base>
struct LogInBase : Curve<Saves::inputs> {
  static constexpr double kOfE = Base == 2 ? std::numbers::log2e : std::numbers::log10e;

  NDRT_INLINE double operator()(auto, Wide auto x) const { return Base == 2 ? std::log2(x) : std::log10(x); }
  template <class Functions>
  NDRT_INLINE float operator()(Functions functions, float x) const {
    if constexpr (kIsRough<Functions>) {
      return functions.log(x) * static_cast<float>(kOfE);
    } else {
      const bool is_subnormal = x < 0x1p-126F;
      math::LogParts parts(math::select(is_subnormal, x * 0x1p24F, x));
      const float n = parts.n - math::select(is_subnormal, 24.0F, 0.0F);
      parts.n = 0;
      const float rest = parts.log() * static_cast<float>(kOfE);
      // The first part of log10(2) is short, so that its product with n is exact.
      const float finite = Base == 2 ? n + rest : n * 0x1.344p-2F + (n * 4.60503898e-6F + rest);
      return math::select(x > 0, math::select(x < math::kInfinity<float>, finite, x),
                          math::select(x == 0, -math::kInfinity<float>, math::kNaN<float>));
    }
  }
  template <class T>
  NDRT_INLINE static T times_slope(auto functions, T grad, T x) {
    return functions.divide(grad * static_cast<T>(kOfE), x);
  }
};

using Log2 = LogInBase<2>;
using Log10 = LogInBase<10>;

struct Tan : Curve<Saves::output> {
  NDRT_INLINE double operator()(auto, Wide auto x) const { return std::tan(x); }
  /// As with Quick's functions, a large argument gives NaN, and is then handed to the overload below.
  template <class Functions>
  NDRT_INLINE float operator()(Functions, float x) const {
    const float size = std::abs(x);
    const float sum = std::fma(size, 2 * std::numbers::inv_pi_v<float>, math::kRounder);
    const float quarters = sum - math::kRounder;
    // Three parts of pi / 2.
    float r = std::fma(quarters, -0x1.921fb6p0F, size);
    r = std::fma(quarters, 0x1.777a5cp-25F, r);
    r = std::fma(quarters, 0x1.ee59dap-50F, r);
    const float square = r * r;
    const float near =
        r + r * square *
                (kIsRough<Functions> ? math::polynomial(square, 0.335090895, 0.11721567, 0.0933400399)
                                     : math::polynomial(square, 0.333331283, 0.133395493, 0.053348506, 0.0246563094,
                                                        0.00275411033, 0.00960350627));
    const float tangent = math::select((bit_cast<std::uint32_t>(sum) & 1) != 0, -near_inverse(near), near);
    return tangent * math::select(size < 0x1p17F, std::copysign(1.0F, x), math::kNaN<float>);
  }
  NDRT_INLINE float operator()(Exact, float x) const { return std::tan(x); }
  NDRT_INLINE auto slope(auto y) const { return 1 + y * y; }
};

/// The arc sine of |x| up to a half. Beyond that it is half the arc cosine, on which the same series serves.
struct Arc {
  NDRT_INLINE explicit Arc(float x) : is_steep(std::abs(x) > 0.5F) {
    const float square = math::select(is_steep, 0.5F - 0.5F * std::abs(x), x * x);
    const float sine = math::select(is_steep, near_sqrt(square), std::abs(x));
    angle =
        sine + sine * square *
                   math::polynomial(square, 0.166667525, 0.0749529757, 0.0454703828, 0.0241794847, 0.0421663594);
  }

  bool is_steep;
  float angle;
};

struct Arcsin : Curve<Saves::inputs> {
  NDRT_INLINE double operator()(auto, Wide auto x) const { return std::asin(x); }
  NDRT_INLINE float operator()(auto, float x) const {
    const Arc arc(x);
    return std::copysign(math::select(arc.is_steep, kHalfPi<float> - 2 * arc.angle, arc.angle), x);
  }
  NDRT_INLINE static auto times_slope(auto functions, auto grad, auto x) {
    return grad * functions.rsqrt((1 - x) * (1 + x));
  }
};

struct Arccos : Curve<Saves::inputs> {
  NDRT_INLINE double operator()(auto, Wide auto x) const { return std::acos(x); }
  NDRT_INLINE float operator()(auto, float x) const {
    const Arc arc(x);
    const float angle = std::copysign(arc.angle, x);
    return math::select(arc.is_steep, 2 * (math::select(x < 0, kHalfPi<float>, 0.0F) + angle),
                        kHalfPi<float> - angle);
  }
  NDRT_INLINE static auto times_slope(auto functions, auto grad, auto x) {
    return -Arcsin::times_slope(functions, grad, x);
  }
};

struct Arctan : Curve<Saves::inputs> {
  NDRT_INLINE double operator()(auto, Wide auto x) const { return std::atan(x); }
  template <class Functions>
  NDRT_INLINE float operator()(Functions, float x) const {
    const float size = std::abs(x);
    const float t = math::select(size > 1, near_inverse(size), size);
    const float square = t * t;
    const float series = kIsRough<Functions>
                             ? math::polynomial(square, -0.332130428, 0.186812436, -0.094094949, 0.0248387195)
                             : math::polynomial(square, -0.333331527, 0.199937714, -0.14211043, 0.106659548,
                                                -0.0755210579, 0.0432105588, -0.0163671164, 0.00292048703);
    const float angle = t + t * square * series;
    return std::copysign(math::select(size > 1, kHalfPi<float> - angle, angle), x);
  }
  NDRT_INLINE static auto times_slope(auto functions, auto grad, auto x) {
    return functions.divide(grad, 1 + x * x);
  }
};

/// exp(|x|) / 2 + sign * exp(-|x|) / 2, which is still finite where exp(|x|) has just overflowed.
template <class Functions>
NDRT_INLINE float hyperbolic(Functions functions, float x, float sign) {
  constexpr float kHalfOfESquared = 3.69452805F;
  const bool is_large = std::abs(x) > 80;
  const float half = kIsRough<Functions> ? functions.exp(std::abs(x) - std::numbers::ln2_v<float>)
                                         : functions.exp(std::abs(x) - math::select(is_large, 2.0F, 0.0F)) *
                                               math::select(is_large, kHalfOfESquared, 0.5F);
  return half + 0.25F * sign * near_inverse(half);
}

NDRT_INLINE double hyperbolic_cosine(auto, Wide auto x) { return std::cosh(x); }
NDRT_INLINE float hyperbolic_cosine(auto functions, float x) { return hyperbolic(functions, x, 1); }

struct Sinh : Curve<Saves::inputs> {
  NDRT_INLINE double operator()(auto, Wide auto x) const { return std::sinh(x); }
  template <class Functions>
  NDRT_INLINE float operator()(Functions functions, float x) const {
    const float series =
        kIsRough<Functions> ? 1.0F / 6 : math::polynomial(x * x, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880);
    const float far = std::copysign(hyperbolic(functions, x, -1), x);
    return math::select(std::abs(x) < (kIsRough<Functions> ? 0.125F : 1), x + x * x * x * series, far);
  }
  NDRT_INLINE auto slope(auto functions, auto x) const { return hyperbolic_cosine(functions, x); }
};

struct Cosh : Curve<Saves::inputs> {
  NDRT_INLINE auto operator()(auto functions, auto x) const { return hyperbolic_cosine(functions, x); }
  NDRT_INLINE auto slope(auto functions, auto x) const { return Sinh{}(functions, x); }
};

/// log(1 + excess), where 1 + excess is x + sqrt(x^2 ± 1). For a large x that is 2x.
NDRT_INLINE float log_of_sum(auto functions, float x, float excess) {
  const bool is_large = x > kLarge<float>;
  return functions.log1p(math::select(is_large, x, excess)) +
         math::select(is_large, std::numbers::ln2_v<float>, 0.0F);
}

struct Arcsinh : Curve<Saves::inputs> {
  NDRT_INLINE double operator()(auto, Wide auto x) const { return std::asinh(x); }
  NDRT_INLINE float operator()(auto functions, float x) const {
    const float size = std::abs(x);
    return std::copysign(log_of_sum(functions, size, size + x * x * near_inverse(1 + near_sqrt(1 + x * x))), x);
  }
  template <class T>
  NDRT_INLINE static T times_slope(auto functions, T grad, T x) {
    return functions.divide(grad, math::select(std::abs(x) > kLarge<T>, std::abs(x), functions.sqrt(1 + x * x)));
  }
};

struct Arccosh : Curve<Saves::inputs> {
  NDRT_INLINE double operator()(auto, Wide auto x) const { return std::acosh(x); }
  NDRT_INLINE float operator()(auto functions, float x) const {
    return math::select(x >= 1, log_of_sum(functions, x, x - 1 + near_sqrt((x - 1) * (x + 1))), math::kNaN<float>);
  }
  template <class T>
  NDRT_INLINE static T times_slope(auto functions, T grad, T x) {
    return functions.divide(grad, functions.sqrt(x - 1) * functions.sqrt(x + 1));
  }
};

struct Arctanh : Curve<Saves::inputs> {
  NDRT_INLINE double operator()(auto, Wide auto x) const { return std::atanh(x); }
  NDRT_INLINE float operator()(auto functions, float x) const {
    const float size = std::abs(x);
    const float twice = functions.log1p(2 * size * near_inverse(1 - size));
    return twice * math::select(size <= 1, std::copysign(0.5F, x), math::kNaN<float>);
  }
  NDRT_INLINE static auto times_slope(auto functions, auto grad, auto x) {
    return functions.divide(grad, (1 - x) * (1 + x));
  }
};

/// The bounds keep an infinity from being multiplied by 0.
struct Silu : Curve<Saves::inputs> {
  template <class T>
  NDRT_INLINE T operator()(auto functions, T x) const {
    return math::select(x < -1000, T{-1000}, x) * Sigmoid{}(functions, x);
  }
  template <class T>
  NDRT_INLINE T slope(auto functions, T x) const {
    const T small = functions.decay(x);
    const T share = functions.divide(T{1}, 1 + small);
    return share * (math::select(x < 0, small, T{1}) + math::select(std::abs(x) < 1000, x, T{0}) * small * share);
  }
};

#define NDRT_SHARED_CURVES(X) \
  X(Reciprocal)               \
  X(Cbrt)                     \
  X(Rcbrt)                    \
  X(Log2) X(Log10) X(Tan) X(Arcsin) X(Arccos) X(Arctan) X(Sinh) X(Cosh) X(Arcsinh) X(Arccosh) X(Arctanh) X(Silu)

#define NDRT_ENUMERATOR(F) F,
enum class SharedCurve { NDRT_SHARED_CURVES(NDRT_ENUMERATOR) };
#undef NDRT_ENUMERATOR

/// With two inputs, the result's gradient and what the slope needs, it computes the gradient.
void run_shared_curve_on_gpu(const KernelCall& call, SharedCurve curve);

}  // namespace ndrt::detail
