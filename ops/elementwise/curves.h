#pragma once

// The elementary functions, with their slopes.

#include "ops/elementwise/formula.h"

namespace ndrt::detail {

struct Sqrt : Curve<Saves::output> {
  NDRT_INLINE auto operator()(auto functions, auto x) const { return functions.sqrt(x); }
  NDRT_INLINE static auto times_slope(auto functions, auto grad, auto y) { return functions.divide(grad, 2 * y); }
};

struct Rsqrt : Curve<Saves::output> {
  NDRT_INLINE auto operator()(auto functions, auto x) const { return functions.rsqrt(x); }
  NDRT_INLINE static auto times_slope(auto, auto grad, auto y) { return -0.5F * grad * y * y * y; }
};

struct Square : Curve<Saves::inputs, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return static_cast<T>(Wrapping<T>(x) * Wrapping<T>(x));
  }
  NDRT_INLINE auto slope(auto x) const { return 2 * x; }
};

struct Exp : Curve<Saves::output> {
  NDRT_INLINE auto operator()(auto functions, auto x) const { return functions.exp(x); }
  NDRT_INLINE auto slope(auto y) const { return y; }
};

struct Expm1 : Curve<Saves::inputs> {
  NDRT_INLINE auto operator()(auto functions, auto x) const { return functions.expm1(x); }
  NDRT_INLINE auto slope(auto functions, auto x) const { return functions.exp(x); }
};

struct Log : Curve<Saves::inputs> {
  NDRT_INLINE auto operator()(auto functions, auto x) const { return functions.log(x); }
  NDRT_INLINE static auto times_slope(auto functions, auto grad, auto x) { return functions.divide(grad, x); }
};

struct Log1p : Curve<Saves::inputs> {
  NDRT_INLINE auto operator()(auto functions, auto x) const { return functions.log1p(x); }
  NDRT_INLINE static auto times_slope(auto functions, auto grad, auto x) { return functions.divide(grad, 1 + x); }
};

struct Sin : Curve<Saves::inputs> {
  static constexpr bool kHasQuickForm = true;

  NDRT_INLINE auto operator()(auto functions, auto x) const { return functions.sin(x); }
  NDRT_INLINE auto slope(auto functions, auto x) const { return functions.cos(x); }
};

struct Cos : Curve<Saves::inputs> {
  static constexpr bool kHasQuickForm = true;

  NDRT_INLINE auto operator()(auto functions, auto x) const { return functions.cos(x); }
  NDRT_INLINE auto slope(auto functions, auto x) const { return -functions.sin(x); }
};

struct Tanh : Curve<Saves::output> {
  NDRT_INLINE auto operator()(auto functions, auto x) const { return functions.tanh(x); }
  NDRT_INLINE auto slope(auto y) const { return (1 - y) * (1 + y); }
};

struct Erf : Curve<Saves::inputs> {
  NDRT_INLINE auto operator()(auto functions, auto x) const { return functions.erf(x); }
  template <class T>
  NDRT_INLINE T slope(auto functions, T x) const {
    return T(1.1283791670955126) * functions.decay(x * x);
  }
};

#define NDRT_ANALYTIC_CURVES(X) \
  X(Sqrt) X(Rsqrt) X(Square) X(Exp) X(Expm1) X(Log) X(Log1p) X(Sin) X(Cos) X(Tanh) X(Erf)

}  // namespace ndrt::detail
