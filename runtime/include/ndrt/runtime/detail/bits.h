#pragma once

#include <ndrt/runtime/config.h>

/// For formulas that must dissolve into the loop that calls them, so that it can be vectorised.
#define NDRT_INLINE NDRT_HOST_DEVICE inline __attribute__((always_inline))

namespace ndrt::detail {

/// std::bit_cast is not available in device code.
template <class To, class From>
NDRT_INLINE To bit_cast(From value) {
  static_assert(sizeof(To) == sizeof(From));
#ifdef __CUDACC__
  To result;
  __builtin_memcpy(&result, &value, sizeof(To));
  return result;
#else
  return __builtin_bit_cast(To, value);
#endif
}

template <class T>
NDRT_INLINE constexpr T larger(T a, T b) {
  return a > b ? a : b;
}

template <class T>
NDRT_INLINE constexpr T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class T, class U>
NDRT_INLINE constexpr T ceil_div(T a, U b) {
  return (a + static_cast<T>(b) - 1) / static_cast<T>(b);
}

template <class T, class U>
NDRT_INLINE constexpr T round_up(T a, U multiple) {
  return ceil_div(a, multiple) * static_cast<T>(multiple);
}

}  // namespace ndrt::detail
