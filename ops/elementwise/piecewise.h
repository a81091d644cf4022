#pragma once

#include "ops/elementwise/formula.h"

namespace ndrt::detail {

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
  NDRT_INLINE auto slope(auto x) const { return Sign{}(x); }
};

struct Clip : Curve<Saves::inputs, Domain::numeric> {
  struct Options {
    Attr a_min = 0;
    Attr a_max = 0;
  };

  /// A bound is kept as an integer too, since a double cannot hold every int64.
  struct Bound {
    Bound() = default;
    explicit Bound(const Attr& number) {
      const auto* given = std::get_if<std::int64_t>(&number.value());
      real = given != nullptr ? static_cast<double>(*given) : std::get<double>(number.value());
      whole = given != nullptr ? *given : convert<std::int64_t>(real);
    }

    template <class T>
    NDRT_INLINE T as() const {
      return std::is_same_v<T, std::int64_t> ? static_cast<T>(whole) : convert<T>(real);
    }

    double real = 0;
    std::int64_t whole = 0;
  };

  struct Bounds {
    Bounds() = default;
    Bounds(const Options& given) : lowest(given.a_min), highest(given.a_max) {}

    Bound lowest;
    Bound highest;
  } options;

  template <class T>
  NDRT_INLINE T operator()(T x) const {
    const T raised = x < options.lowest.as<T>() ? options.lowest.as<T>() : x;
    return raised > options.highest.as<T>() ? options.highest.as<T>() : raised;
  }
  template <class T>
  NDRT_INLINE T slope(T x) const {
    return ((x >= options.lowest.as<T>()) & (x <= options.highest.as<T>())) ? T{1} : T{0};
  }
};

struct Floor : Formula<1, Domain::real> {
  NDRT_INLINE auto operator()(auto x) const { return std::floor(x); }
};

struct Ceil : Formula<1, Domain::real> {
  NDRT_INLINE auto operator()(auto x) const { return std::ceil(x); }
};

struct Trunc : Formula<1, Domain::real> {
  NDRT_INLINE auto operator()(auto x) const { return std::trunc(x); }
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

}  // namespace ndrt::detail
