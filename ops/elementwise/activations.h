#pragma once

#include "ops/elementwise/formula.h"

namespace ndrt::detail {

struct Sigmoid : Curve<Saves::output> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    const T small = math::exp_nonpositive(-std::abs(x));
    return math::select(x < 0, small, T{1}) / (1 + small);
  }
  template <class T>
  NDRT_INLINE T slope(T y) const {
    return y * (1 - y);
  }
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
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return Sigmoid{}(x);
  }
};

struct Gelu : Curve<Saves::inputs> {
  /// The normal distribution's cumulative function.
  template <class T>
  NDRT_INLINE static T share_below(T x) {
    return T(0.5) * math::erfc(x * T(-0.7071067811865476));
  }
  /// Keeps -inf from meeting a share of 0.
  template <class T>
  NDRT_INLINE static T bounded_below(T x) {
    return math::select(x < -40, T{-40}, x);
  }

  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return bounded_below(x) * share_below(x);
  }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return share_below(x) +
           math::clamp(x, T{-40}, T{40}) * T(0.3989422804014327) * math::exp_nonpositive(T(-0.5) * x * x);
  }
};

#define NDRT_ACTIVATION_CURVES(X) X(Sigmoid) X(Relu) X(LeakyRelu) X(Softplus) X(Gelu)

}  // namespace ndrt::detail
