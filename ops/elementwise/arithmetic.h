#pragma once

#include "ops/elementwise/formula.h"

namespace ndrt::detail {

struct Add : Formula<2, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T a, T b) const {
    return static_cast<T>(Wrapping<T>(a) + Wrapping<T>(b));
  }
};

struct Subtract : Formula<2, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T a, T b) const {
    return static_cast<T>(Wrapping<T>(a) - Wrapping<T>(b));
  }
};

struct Multiply : Formula<2, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T a, T b) const {
    return static_cast<T>(Wrapping<T>(a) * Wrapping<T>(b));
  }
};

struct Negative : Formula<1, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T x) const {
    return static_cast<T>(-Wrapping<T>(x));
  }
};

/// Integers divide towards zero.
struct Divide : Formula<2, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T a, T b) const {
    // Either of these would kill the process with SIGFPE.
    if constexpr (std::is_integral_v<T>) {
      if (b == 0) return 0;
      if (std::is_signed_v<T> && b == static_cast<T>(-1)) return Negative{}(a);
    }
    return static_cast<T>(a / b);
  }
};

struct Power : Formula<2, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      // With a negative exponent only 1 and -1 leave anything of an integer.
      if (std::is_signed_v<T> && static_cast<std::int64_t>(b) < 0 && a != 1 && a != static_cast<T>(-1)) return 0;
      Wrapping<T> result = 1;
      auto base = Wrapping<T>(a);
      for (auto bits = static_cast<std::make_unsigned_t<T>>(b); bits != 0; bits >>= 1, base *= base) {
        if ((bits & 1) != 0) result *= base;
      }
      return static_cast<T>(result);
    } else {
      return std::pow(a, b);
    }
  }
};

/// As in Python, the result has the divisor's sign. As in NumPy, a divisor of 0 gives NaN, or 0 for integers.
struct Mod : Formula<2, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T a, T b) const {
    T rest = 0;
    if constexpr (std::is_integral_v<T>) {
      if (b == 0) return 0;
      rest = Subtract{}(a, Multiply{}(Divide{}(a, b), b));
    } else {
      rest = std::fmod(a, b);
    }
    return rest != 0 && (rest > 0) != (b > 0) ? static_cast<T>(rest + b) : rest;
  }
};

/// As in Python, the result is (a - Mod(a, b)) / b. Integers give 0 for a divisor of 0, as in NumPy.
struct FloorDivide : Formula<2, Domain::numeric> {
  template <class T>
  NDRT_INLINE T operator()(T a, T b) const {
    if (b == 0) return Divide{}(a, b);
    if constexpr (std::is_integral_v<T>) {
      const T quotient = Divide{}(a, b);
      return Multiply{}(quotient, b) != a && (a > 0) != (b > 0) ? static_cast<T>(quotient - 1) : quotient;
    } else {
      // The floor of a / b would be one too high where that is rounded up to a whole number.
      const T rest = std::fmod(a, b);
      const T quotient = std::rint((a - rest) / b);
      return rest != 0 && (rest > 0) != (b > 0) ? quotient - 1 : quotient;
    }
  }
};

struct Weigh : Formula<2, Domain::real> {
  template <class T>
  NDRT_INLINE T operator()(T a, T b) const {
    return math::select((a == 0) | (b == 0), T{0}, a * b);
  }
};

/// NaN wins, here and in Minimum.
struct Maximum : Formula<2, Domain::any> {
  NDRT_INLINE auto operator()(auto a, auto b) const { return ((a >= b) | (a != a)) ? a : b; }
};

struct Minimum : Formula<2, Domain::any> {
  NDRT_INLINE auto operator()(auto a, auto b) const { return ((a <= b) | (a != a)) ? a : b; }
};

/// The slope of Maximum in its first argument, which shares a tie with the second.
struct ShareOfMaximum : Formula<2, Domain::real> {
  template <class T>
  NDRT_INLINE T operator()(T a, T b) const {
    return math::select(a > b, T{1}, math::select(a == b, T{0.5}, T{0}));
  }
};

#define NDRT_ARITHMETIC_FORMULAS(X) \
  X(Add)                            \
  X(Subtract)                       \
  X(Multiply) X(Divide) X(FloorDivide) X(Weigh) X(Negative) X(Power) X(Mod) X(Maximum) X(Minimum) X(ShareOfMaximum)

}  // namespace ndrt::detail
