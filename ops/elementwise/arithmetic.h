#pragma once

#include "ops/elementwise/formula.h"

namespace ndrt::inline v1::detail {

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

#define NDRT_ARITHMETIC_FORMULAS(X) X(Add) X(Subtract) X(Multiply) X(Divide) X(Negative)

}  // namespace ndrt::inline v1::detail
