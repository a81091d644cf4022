#pragma once

#include "ops/elementwise/formula.h"

namespace ndrt::detail {

struct Sigmoid : Curve<Saves::output> {
  template <class T>
  NDRT_INLINE T operator()(auto functions, T x) const {
    const T small = functions.decay(x);
    return functions.divide(math::select(x < 0, small, T{1}), 1 + small);
  }
  NDRT_INLINE auto slope(auto y) const { return y * (1 - y); }
};

struct Relu : Curve<Saves::output, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return x <= 0 ? T{0} : x;
  }
  template <class T>
  NDRT_INLINE T slope(T y) const {
    return y > 0 ? T{1} : T{0};
  }
};

struct LeakyRelu : Curve<Saves::inputs> {
  struct Options {
    double slope = 0.25;
  } options;

  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return x > 0 ? x : x * static_cast<T>(options.slope);
  }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return x > 0 ? T{1} : static_cast<T>(options.slope);
  }
};

struct Softplus : Curve<Saves::inputs> {
  template <class T>
  NDRT_INLINE T operator()(auto functions, T x) const {
    return math::select(x > 0, x, T{0}) + functions.log1p(functions.decay(x));
  }
  NDRT_INLINE auto slope(auto functions, auto x) const { return Sigmoid{}(functions, x); }
};

/// x times the normal distribution's cumulative function, which is erfc(-x / sqrt(2)) / 2.
struct Gelu : Curve<Saves::inputs> {
  static constexpr double kRootOfHalf = 0.7071067811865476;

  template <class T>
  NDRT_INLINE T operator()(auto functions, T x) const {
    // The bound keeps -inf from being multiplied by 0.
    return T(0.5) * math::select(x < -40, T{-40}, x) * functions.erfc(x * T(-kRootOfHalf));
  }
  template <class T>
  NDRT_INLINE T slope(auto functions, T x) const {
    const T z = x * T(-kRootOfHalf);
    return T(0.5) * functions.erfc(z) +
           math::select(std::abs(x) < 40, x, T{0}) * T(0.3989422804014327) * functions.decay(z * z);
  }
};

struct Softsign : Curve<Saves::inputs> {
  template <class T>
  NDRT_INLINE T operator()(auto functions, T x) const {
    const T size = std::abs(x);
    return math::select(size == math::kInfinity<T>, std::copysign(T{1}, x), functions.divide(x, 1 + size));
  }
  template <class T>
  NDRT_INLINE static T times_slope(auto functions, T grad, T x) {
    const T inverse = functions.divide(T{1}, 1 + std::abs(x));
    return grad * inverse * inverse;
  }
};

struct Elu : Curve<Saves::inputs> {
  struct Options {
    double above = 1;  ///< The slope on each side of 0.
    double below = 1;
  } options;

  template <class T>
  NDRT_INLINE T operator()(auto functions, T x) const {
    return math::select(x > 0, x * static_cast<T>(options.above),
                        functions.expm1(x) * static_cast<T>(options.below));
  }
  template <class T>
  NDRT_INLINE T slope(auto functions, T x) const {
    return math::select(x > 0, static_cast<T>(options.above), functions.decay(x) * static_cast<T>(options.below));
  }
};

/// `value` where x is positive, else `value * gamma`. That is PReLU for a value of x, and its gradient for the
/// result's.
struct Rectified : Formula<3, Domain::real> {
  template <class T>
  NDRT_INLINE T operator()(T value, T x, T gamma) const {
    return math::select(x > 0, value, value * gamma);
  }
};

#define NDRT_ACTIVATION_CURVES(X) X(Sigmoid) X(Relu) X(LeakyRelu) X(Softplus) X(Gelu) X(Softsign) X(Elu)

}  // namespace ndrt::detail
