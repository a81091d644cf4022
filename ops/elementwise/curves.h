#pragma once

// Functions of one argument with their slopes: the elementary functions, and then the activations.

#include "ops/elementwise/formula.h"

namespace ndrt::detail {

struct Sqrt : Curve<Saves::output> {
  NDRT_INLINE auto operator()(auto x) const { return std::sqrt(x); }
  NDRT_INLINE auto slope(auto y) const { return 0.5F / y; }
};

struct Rsqrt : Curve<Saves::output> {
  NDRT_INLINE auto operator()(auto x) const { return 1 / std::sqrt(x); }
  NDRT_INLINE static auto times_slope(auto grad, auto y) { return -0.5F * grad * y * y * y; }
};

struct Square : Curve<Saves::inputs, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return static_cast<T>(Wrapping<T>(x) * Wrapping<T>(x));
  }
  NDRT_INLINE auto slope(auto x) const { return 2 * x; }
};

struct Exp : Curve<Saves::output> {
  NDRT_INLINE auto operator()(auto x) const { return math::exp(x); }
  NDRT_INLINE auto slope(auto y) const { return y; }
};

struct Expm1 : Curve<Saves::inputs> {
  NDRT_INLINE auto operator()(auto x) const { return math::expm1(x); }
  NDRT_INLINE auto slope(auto x) const { return math::exp(x); }
};

struct Log : Curve<Saves::inputs> {
  NDRT_INLINE auto operator()(auto x) const { return math::log(x); }
  NDRT_INLINE static auto times_slope(auto grad, auto x) { return grad / x; }
};

struct Log1p : Curve<Saves::inputs> {
  NDRT_INLINE auto operator()(auto x) const { return math::log1p(x); }
  NDRT_INLINE auto slope(auto x) const { return 1 / (1 + x); }
};

struct Sin : Curve<Saves::inputs> {
  NDRT_INLINE auto operator()(auto x) const { return math::sin(x); }
  NDRT_INLINE auto slope(auto x) const { return math::cos(x); }
};

struct Cos : Curve<Saves::inputs> {
  NDRT_INLINE auto operator()(auto x) const { return math::cos(x); }
  NDRT_INLINE auto slope(auto x) const { return -math::sin(x); }
};

struct Tanh : Curve<Saves::output> {
  NDRT_INLINE auto operator()(auto x) const { return math::tanh(x); }
  NDRT_INLINE auto slope(auto y) const { return (1 - y) * (1 + y); }
};

struct Erf : Curve<Saves::inputs> {
  NDRT_INLINE auto operator()(auto x) const { return math::erf(x); }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return T(1.1283791670955126) * math::exp_nonpositive(-x * x);
  }
};

struct Sigmoid : Curve<Saves::output> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    const T small = math::exp_nonpositive(-std::abs(x));
    return math::select(x < 0, small, T{1}) / (1 + small);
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
  NDRT_INLINE T operator()(T x) const {
    return math::select(x > 0, x, T{0}) + math::log1p(math::exp_nonpositive(-std::abs(x)));
  }
  NDRT_INLINE auto slope(auto x) const { return Sigmoid{}(x); }
};

struct Gelu : Curve<Saves::inputs> {
  /// The normal distribution's cumulative function.
  template <class T>
  NDRT_INLINE static T share_below(T x) {
    return T(0.5) * math::erfc(x * T(-0.7071067811865476));
  }
  /// Keeps -inf from being multiplied by a share of 0.
  template <class T>
  NDRT_INLINE static T bounded_below(T x) {
    return math::select(x < -40, T{-40}, x);
  }

  NDRT_INLINE auto operator()(auto x) const { return bounded_below(x) * share_below(x); }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return share_below(x) +
           math::clamp(x, T{-40}, T{40}) * T(0.3989422804014327) * math::exp_nonpositive(T(-0.5) * x * x);
  }
};

#define NDRT_ANALYTIC_CURVES(X) \
  X(Sqrt) X(Rsqrt) X(Square) X(Exp) X(Expm1) X(Log) X(Log1p) X(Sin) X(Cos) X(Tanh) X(Erf)
#define NDRT_ACTIVATION_CURVES(X) X(Sigmoid) X(Relu) X(LeakyRelu) X(Softplus) X(Gelu)

}  // namespace ndrt::detail
