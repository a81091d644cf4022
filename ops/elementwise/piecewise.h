#pragma once

#include "ops/elementwise/formula.h"

namespace ndrt::inline v1::detail {

struct Sign : Formula<1, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return x > 0 ? T{1} : x == 0 || x != x ? x : static_cast<T>(-1);
  }
};

struct Abs : Curve<Saves::inputs, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return x > 0 ? x : static_cast<T>(0 - Wrapping<T>(x));
  }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return Sign{}(x);
  }
};

struct Clip : Curve<Saves::inputs, Domain::numeric> {
  struct Options {
    double a_min = -math::kInfinity<double>;
    double a_max = math::kInfinity<double>;
  } options;

  template <class T>
  NDRT_INLINE T operator()(T x) const {
    const T raised = x < convert<T>(options.a_min) ? convert<T>(options.a_min) : x;
    return raised > convert<T>(options.a_max) ? convert<T>(options.a_max) : raised;
  }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return ((x >= convert<T>(options.a_min)) & (x <= convert<T>(options.a_max))) ? T{1} : T{0};
  }
};

struct Floor : Formula<1, Domain::real> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return std::floor(x);
  }
};

struct Ceil : Formula<1, Domain::real> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return std::ceil(x);
  }
};

struct Trunc : Formula<1, Domain::real> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return std::trunc(x);
  }
};

/// Halves go away from zero.
struct Round : Formula<1, Domain::real> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    const T whole = std::trunc(x);
    return whole + std::copysign(std::abs(x - whole) >= T(0.5) ? T{1} : T{0}, x);
  }
};

/// Halves go down, as in MXNet.
struct Rint : Formula<1, Domain::real> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    const T below = std::floor(x);
    const T above = std::ceil(x);
    return x - below <= above - x ? below : above;
  }
};

#define NDRT_PIECEWISE_CURVES(X) X(Abs) X(Clip)
#define NDRT_PIECEWISE_FORMULAS(X) X(Sign) X(Floor) X(Ceil) X(Trunc) X(Round) X(Rint)

}  // namespace ndrt::inline v1::detail
