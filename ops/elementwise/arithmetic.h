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

/// The gradient of a / b for b. Squaring b first could overflow.
struct DivisorGradient : Formula<3, Domain::real> {
  template <class T>
  NDRT_INLINE T operator()(auto functions, T grad, T a, T b) const {
    return -(functions.divide(grad, b) * functions.divide(a, b));
  }
};

/// As in Python, the result has the divisor's sign. As in NumPy, a divisor of 0 gives NaN, or 0 for integers.
struct Mod : Formula<2, Domain::numeric> {
  static constexpr bool kHasQuickForm = true;

  template <class T>
  NDRT_INLINE T operator()(auto functions, T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      if (b == 0) return 0;
      const T rest = Subtract{}(a, Multiply{}(Divide{}(a, b), b));
      return rest != 0 && (rest > 0) != (b > 0) ? static_cast<T>(rest + b) : rest;
    } else {
      return functions.floor_division(a, b).rest;
    }
  }
};

/// As in Python, the result is (a - Mod(a, b)) / b. Integers give 0 for a divisor of 0, as in NumPy.
struct FloorDivide : Formula<2, Domain::numeric> {
  static constexpr bool kHasQuickForm = true;

  template <class T>
  NDRT_INLINE T operator()(auto functions, T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      if (b == 0) return 0;
      const T quotient = Divide{}(a, b);
      return Multiply{}(quotient, b) != a && (a > 0) != (b > 0) ? static_cast<T>(quotient - 1) : quotient;
    } else {
      return functions.floor_division(a, b).quotient;
    }
  }
};

/// The gradient of Mod for its divisor.
struct ModulusGradient : Formula<3, Domain::real> {
  static constexpr bool kHasQuickForm = true;

  NDRT_INLINE auto operator()(auto functions, auto grad, auto a, auto b) const {
    return -(grad * functions.floor_division(a, b).quotient);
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

/// The gradient of Maximum for its first argument, which shares a tie with the second.
struct MaximumGradient : Formula<3, Domain::real> {
  template <class T>
  NDRT_INLINE T operator()(T grad, T a, T b) const {
    return math::select(a > b, grad, math::select(a == b, grad / 2, T{0}));
  }
};

#define NDRT_ARITHMETIC_FORMULAS(X) \
  X(Add)                            \
  X(Subtract)                       \
  X(Multiply)                       \
  X(Divide)                         \
  X(FloorDivide)                    \
  X(Weigh) X(Negative) X(Mod) X(Maximum) X(Minimum) X(DivisorGradient) X(ModulusGradient) X(MaximumGradient)

}  // namespace ndrt::detail
