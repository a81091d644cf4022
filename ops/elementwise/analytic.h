#pragma once

#include "ops/elementwise/formula.h"

namespace ndrt::detail {

struct Sqrt : Curve<Saves::output> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return std::sqrt(x);
  }
  template <class T>
  NDRT_INLINE T slope(T y) const {
    return T(0.5) / y;
  }
};

struct Rsqrt : Curve<Saves::output> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return 1 / std::sqrt(x);
  }
  template <class T>
  NDRT_INLINE static T times_slope(T grad, T y) {
    return T(-0.5) * grad * y * y * y;
  }
};

struct Square : Curve<Saves::inputs, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return static_cast<T>(Wrapping<T>(x) * Wrapping<T>(x));
  }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return 2 * x;
  }
};

struct Exp : Curve<Saves::output> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return math::exp(x);
  }
  template <class T>
  NDRT_INLINE T slope(T y) const {
    return y;
  }
};

struct Expm1 : Curve<Saves::inputs> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return math::expm1(x);
  }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return math::exp(x);
  }
};

struct Log : Curve<Saves::inputs> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return math::log(x);
  }
  template <class T>
  NDRT_INLINE static T times_slope(T grad, T x) {
    return grad / x;
  }
};

struct Log1p : Curve<Saves::inputs> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return math::log1p(x);
  }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return 1 / (1 + x);
  }
};

struct Sin : Curve<Saves::inputs> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return math::sin(x);
  }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return math::cos(x);
  }
};

struct Cos : Curve<Saves::inputs> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return math::cos(x);
  }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return -math::sin(x);
  }
};

struct Tanh : Curve<Saves::output> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return math::tanh(x);
  }
  template <class T>
  NDRT_INLINE T slope(T y) const {
    return (1 - y) * (1 + y);
  }
};

struct Erf : Curve<Saves::inputs> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return math::erf(x);
  }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return T(1.1283791670955126) * math::exp_nonpositive(-x * x);
  }
};

#define NDRT_ANALYTIC_CURVES(X) \
  X(Sqrt) X(Rsqrt) X(Square) X(Exp) X(Expm1) X(Log) X(Log1p) X(Sin) X(Cos) X(Tanh) X(Erf)

}  // namespace ndrt::detail
