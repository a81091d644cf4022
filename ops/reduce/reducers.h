#pragma once

#include <ndrt/ops/op.h>

#include "ops/core/promotion.h"
#include "ops/engine/functions.h"
#include "ops/engine/reduction_plan.h"

namespace ndrt::inline v1::detail {

struct AxesOptions {
  Axes axis;
  bool keepdims = false;
  bool exclude = false;
};

/// Throws if an axis is out of range or repeated.
AxisSet reduced_axes(const AxesOptions& options, int rank);

/// What the engine needs to know of a reducer besides its functions.
template <class T, class Result, Domain Types = Domain::any>
struct Reducer {
  using In = T;
  using Out = Result;
  static constexpr Domain kDomain = Types;
  static constexpr bool kNeedsElements = false;
  static constexpr bool kNeedsIndex = false;
};

/// Bool counts as float32, as in arithmetic.
template <class T>
using SumOf = std::conditional_t<std::is_same_v<T, bool>, float, T>;

template <class T>
struct Sum : Reducer<T, SumOf<T>> {
  using State = std::conditional_t<std::is_integral_v<SumOf<T>>, std::uint64_t, double>;

  NDRT_INLINE State identity() const { return 0; }
  NDRT_INLINE State lift(Compute<T> x, std::int64_t) const { return static_cast<State>(x); }
  NDRT_INLINE State combine(State a, State b) const { return a + b; }
  NDRT_INLINE void finish(SumOf<T>* out, State total, std::int64_t) const { *out = convert<SumOf<T>>(total); }
};

template <class T>
struct Mean : Reducer<T, SumOf<T>> {
  // Unlike a sum, the mean of integers always fits, so it must not wrap on the way.
  using State = std::conditional_t<std::is_integral_v<SumOf<T>>,
                                   std::conditional_t<sizeof(T) == 8, __int128, std::int64_t>, double>;

  NDRT_INLINE State identity() const { return 0; }
  NDRT_INLINE State lift(Compute<T> x, std::int64_t) const { return static_cast<State>(x); }
  NDRT_INLINE State combine(State a, State b) const { return a + b; }
  NDRT_INLINE void finish(SumOf<T>* out, State total, std::int64_t count) const {
    if constexpr (std::is_integral_v<SumOf<T>>) {
      *out = static_cast<T>(total / larger<std::int64_t>(count, 1));
    } else {
      *out = convert<SumOf<T>>(total / static_cast<double>(count));
    }
  }
};

template <class T>
struct Product : Sum<T> {
  using State = typename Sum<T>::State;

  NDRT_INLINE State identity() const { return 1; }
  NDRT_INLINE State combine(State a, State b) const { return a * b; }
};

template <class T>
struct Euclidean : Sum<T> {
  static constexpr Domain kDomain = Domain::real;

  NDRT_INLINE double lift(double x, std::int64_t) const { return x * x; }
  NDRT_INLINE void finish(T* out, double total, std::int64_t) const { *out = convert<T>(std::sqrt(total)); }
};

template <class T, bool Highest>
struct Extreme : Reducer<T, T> {
  using State = Lane<T>;
  static constexpr bool kNeedsElements = true;

  NDRT_INLINE State identity() const {
    if constexpr (std::is_floating_point_v<State>) {
      return Highest ? -math::kInfinity<State> : math::kInfinity<State>;
    } else {
      return Highest ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
    }
  }
  NDRT_INLINE State lift(Compute<T> x, std::int64_t) const { return x; }
  NDRT_INLINE static bool beats(State a, State b) { return (Highest ? a > b : a < b) | (a != a); }
  NDRT_INLINE State combine(State a, State b) const { return beats(a, b) ? a : b; }
  NDRT_INLINE void finish(T* out, State best, std::int64_t) const { *out = static_cast<T>(best); }
};

template <class T>
using Max = Extreme<T, true>;
template <class T>
using Min = Extreme<T, false>;

template <class T, bool Highest>
struct Truth : Extreme<T, Highest> {
  static constexpr Domain kDomain = Domain::truth;
  static constexpr bool kNeedsElements = false;
};

template <class T>
using Any = Truth<T, true>;
template <class T>
using All = Truth<T, false>;

template <class T, bool Highest>
struct PlaceOfExtreme : Reducer<T, std::int64_t> {
  using Values = Extreme<T, Highest>;
  static constexpr bool kNeedsElements = true;
  static constexpr bool kNeedsIndex = true;

  struct State {
    Lane<T> value;
    std::int64_t index;
  };

  NDRT_INLINE State identity() const { return {Values{}.identity(), INT64_MAX}; }
  NDRT_INLINE State lift(Compute<T> x, std::int64_t index) const { return {x, index}; }
  NDRT_INLINE State combine(const State& a, const State& b) const {
    const bool a_beats = Values::beats(a.value, b.value);
    const bool first = a_beats == Values::beats(b.value, a.value) ? a.index < b.index : a_beats;
    return {first ? a.value : b.value, first ? a.index : b.index};
  }
  NDRT_INLINE void finish(std::int64_t* out, const State& best, std::int64_t) const { *out = best.index; }
};

template <class T>
using ArgMax = PlaceOfExtreme<T, true>;
template <class T>
using ArgMin = PlaceOfExtreme<T, false>;

/// Keeps the sum of exp(x - highest) in one pass, by rescaling it whenever the highest changes.
template <class T>
struct LogSumExp : Reducer<T, T, Domain::real> {
  using Real = Compute<T>;

  struct State {
    Real highest;
    Real total;
  };

  Real sharpness = 1;

  NDRT_INLINE State identity() const { return {-math::kInfinity<Real>, 0}; }
  NDRT_INLINE State lift(Real x, std::int64_t) const { return {x, 1}; }
  NDRT_INLINE State combine(const State& a, const State& b) const {
    const bool first = a.highest >= b.highest;
    // Equal infinities would subtract to NaN.
    const Real gap = math::select(a.highest == b.highest, Real{0}, -std::abs(a.highest - b.highest));
    const Real lower = math::exp_nonpositive(gap * sharpness) * math::select(first, b.total, a.total);
    return {math::select(first, a.highest, b.highest), math::select(first, a.total, b.total) + lower};
  }
  NDRT_INLINE void finish(T* out, const State& state, std::int64_t) const {
    *out = T(state.highest + math::log(state.total));
  }
};

template <class Device, template <class> class Chosen>
void run_reducer(const KernelCall& call) {
  const ArrayView& input = call.input(0);
  const ReductionPlan plan(input, reduced_axes(call.options<AxesOptions>(), input.ndim()), call.output(),
                           Chosen<float>::kNeedsIndex);
  visit_domain<Chosen<float>::kDomain>(
      input.dtype(), [&]<class T>(T) { Device::reduce(call, Chosen<T>{}, plan, call.workspace()); });
}

/// Defined in the .cu file, for the reducers listed here.
template <template <class> class Chosen>
void run_reducer_on_gpu(const KernelCall& call);

#define NDRT_REDUCERS(X) \
  X(Sum) X(Mean) X(Product) X(Euclidean) X(Max) X(Min) X(Any) X(All) X(ArgMax) X(ArgMin) X(LogSumExp)

}  // namespace ndrt::inline v1::detail
