#pragma once

#include "ops/reduce/reducers.h"

namespace ndrt::detail {

template <class T>
struct ProductWithZeros;

template <class T>
struct Product : Reducer<T, SumOf<T>> {
  using State = std::conditional_t<std::is_integral_v<T>, std::uint64_t, WideProduct>;

  NDRT_INLINE State identity() const { return lift(1, 0); }
  NDRT_INLINE State lift(Compute<T> x, std::int64_t) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<State>(x);
    } else {
      const WideProduct factor{x, 0};
      return sizeof(T) == 8 ? factor.stepped().stepped() : factor;
    }
  }
  NDRT_INLINE Compute<T> padding() const { return 1; }
  template <int N>
  NDRT_INLINE State lift_many(const Few<float, N>& x, std::int64_t, std::int64_t) const {
    if constexpr (N == 4) {
      return {x.fold(1.0, [](double factor, int) { return factor; }, [](double a, double b) { return a * b; }), 0};
    } else {
      static_assert(N == 8);
      return lift_many(Few<float, 4>{x.items[0], x.items[1], x.items[2], x.items[3]}, 0, 0).stepped() *
             lift_many(Few<float, 4>{x.items[4], x.items[5], x.items[6], x.items[7]}, 0, 0);
    }
  }
  NDRT_INLINE State combine(const State& a, const State& b) const { return a * b; }
  NDRT_INLINE void finish(SumOf<T>* out, const State& total, std::int64_t) const {
    if constexpr (std::is_integral_v<T>) {
      *out = static_cast<std::int64_t>(total);
    } else {
      *out = convert<T>(total.value());
    }
  }

  ProductWithZeros<T> recorded() const { return {}; }
};

template <class T>
inline constexpr bool kIsLight<Product<T>> = kIsNarrowFloat<T>;

/// Counts the zeros, and multiplies the rest.
template <class T>
struct ProductWithZeros : Reducer<T, T> {
  using Real = Compute<T>;

  struct State {
    WideProduct nonzero;
    double zeros;
  };

  /// A zero still gives the product its sign.
  NDRT_INLINE static Real nonzero(Real x) { return math::select(x == 0, std::copysign(Real{1}, x), x); }
  NDRT_INLINE static Real zeros_in(Real x) { return math::select(x == 0, Real{1}, Real{0}); }

  NDRT_INLINE State identity() const { return {{1, 0}, 0}; }
  NDRT_INLINE Real padding() const { return 1; }
  NDRT_INLINE State lift(Real x, std::int64_t) const { return {Product<T>{}.lift(nonzero(x), 0), zeros_in(x)}; }
  template <int N>
  NDRT_INLINE State lift_many(const Few<float, N>& x, std::int64_t, std::int64_t) const {
    return {
        Product<T>{}.lift_many(x.map([](float factor) { return nonzero(factor); }), 0, 0),
        x.fold(0.0F, [](float factor, int) { return zeros_in(factor); }, [](float a, float b) { return a + b; })};
  }
  NDRT_INLINE State combine(const State& a, const State& b) const {
    return {a.nonzero * b.nonzero, a.zeros + b.zeros};
  }
  NDRT_INLINE void finish(T* out, const State& total, std::int64_t) const {
    *out = convert<T>(math::select(total.zeros > 0, total.nonzero.mantissa * 0, total.nonzero.value()));
  }
};

}  // namespace ndrt::detail
