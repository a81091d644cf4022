#pragma once

#include <ndrt/ops/op.h>

#include "ops/engine/functions.h"
#include "ops/engine/reduction_plan.h"
#include "ops/internal/promotion.h"
#include "ops/reduce/accumulators.h"

namespace ndrt::detail {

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
  using Options = AxesOptions;
  static constexpr Domain kDomain = Types;
  static constexpr bool kNeedsElements = false;
  static constexpr bool kNeedsIndex = false;
};

/// Adds elements up as States.
template <class T, class Result, class Total>
struct Adder : Reducer<T, Result> {
  using State = Total;

  NDRT_INLINE State identity() const { return {}; }
  NDRT_INLINE State lift(Compute<T> x, std::int64_t) const {
    if constexpr (std::is_class_v<State>) {
      return State::of(x);
    } else {
      return static_cast<State>(x);
    }
  }
  NDRT_INLINE State combine(const State& a, const State& b) const { return a + b; }
};

/// A double holds any sum of the narrower floats.
template <class T>
using FloatTotal = std::conditional_t<std::is_same_v<T, double>, WideSum, double>;

template <class T>
using SumOf = std::conditional_t<std::is_integral_v<T>, std::int64_t, T>;

template <class T>
struct Sum : Adder<T, SumOf<T>, std::conditional_t<std::is_integral_v<T>, std::uint64_t, FloatTotal<T>>> {
  NDRT_INLINE void finish(SumOf<T>* out, const typename Sum::State& total, std::int64_t) const {
    *out = convert<SumOf<T>>(total);
  }
};

/// The mean of integers always fits, so unlike their sum it must not wrap.
template <class T>
using ExactTotal = std::conditional_t<std::is_integral_v<T>,
                                      std::conditional_t<sizeof(T) == 8, __int128, std::int64_t>, FloatTotal<T>>;

template <class T>
struct Mean : Adder<T, std::conditional_t<std::is_integral_v<T>, float, T>, ExactTotal<T>> {
  NDRT_INLINE void finish(typename Mean::Out* out, const ExactTotal<T>& total, std::int64_t count) const {
    if constexpr (std::is_same_v<T, double>) {
      *out = total.over(static_cast<double>(count));
    } else {
      *out = convert<typename Mean::Out>(static_cast<double>(total) / static_cast<double>(count));
    }
  }
};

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
  NDRT_INLINE State combine(const State& a, const State& b) const { return a * b; }
  NDRT_INLINE void finish(SumOf<T>* out, const State& total, std::int64_t) const {
    if constexpr (std::is_integral_v<T>) {
      *out = static_cast<std::int64_t>(total);
    } else {
      *out = convert<T>(total.value());
    }
  }
};

/// The sum of the squares over `divisor` or, with `root`, the root of that plus `eps`.
struct SquaresRule {
  double divisor = 1;
  bool root = true;
  double eps = 0;
};

struct SquaresOptions : AxesOptions {
  SquaresRule rule;
};

template <class T>
struct Squares : Adder<T, T, std::conditional_t<std::is_same_v<T, double>, WideSquares, double>> {
  using Options = SquaresOptions;
  static constexpr Domain kDomain = Domain::real;

  SquaresRule rule;

  NDRT_INLINE auto lift(double x, std::int64_t) const {
    if constexpr (std::is_same_v<T, double>) {
      return WideSquares::of(x);
    } else {
      return x * x;
    }
  }
  NDRT_INLINE void finish(T* out, const typename Squares::State& state, std::int64_t) const {
    if constexpr (std::is_same_v<T, double>) {
      const WideSquares::Scaled total = state.total();
      const double share = total.squares / rule.divisor;
      const double length = std::sqrt(share) * total.unit;
      *out = !rule.root      ? share * total.unit * total.unit
             : rule.eps == 0 ? length
                             : std::hypot(length, std::sqrt(rule.eps));
    } else {
      *out = convert<T>(rule.root ? std::sqrt(state / rule.divisor + rule.eps) : state / rule.divisor);
    }
  }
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

template <class Chosen>
Chosen make_reducer(const AxesOptions&) {
  return {};
}

template <class Chosen>
Chosen make_reducer(const SquaresOptions& options) {
  return {{}, options.rule};
}

template <class Device, template <class> class Chosen>
void run_reducer(const KernelCall& call) {
  const ArrayView& input = call.input(0);
  const auto& options = call.options<typename Chosen<float>::Options>();
  const ReductionPlan plan(input, reduced_axes(options, input.ndim()), call.output(), Chosen<float>::kNeedsIndex);
  visit_domain<Chosen<float>::kDomain>(input.dtype(), [&]<class T>(T) {
    Device::reduce(call, make_reducer<Chosen<T>>(options), plan, call.workspace());
  });
}

/// Defined in the .cu file, for the reducers listed here.
template <template <class> class Chosen>
void run_reducer_on_gpu(const KernelCall& call);

#define NDRT_REDUCERS(X) \
  X(Sum) X(Mean) X(Product) X(Squares) X(Max) X(Min) X(Any) X(All) X(ArgMax) X(ArgMin) X(LogSumExp)

}  // namespace ndrt::detail
