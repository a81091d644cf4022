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

Shape reduced_shape(const Shape& input, const AxesOptions& options, bool keepdims);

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

template <class T>
inline constexpr bool kIsNarrowFloat = std::is_same_v<Compute<T>, float>;

/// A double holds any sum of the narrower floats.
template <class T>
using FloatTotal = std::conditional_t<std::is_same_v<T, double>, WideSum, double>;

template <class T>
using SumOf = std::conditional_t<std::is_integral_v<T>, std::int64_t, T>;

template <class T>
struct Sum : Adder<T, SumOf<T>, std::conditional_t<std::is_integral_v<T>, std::uint64_t, FloatTotal<T>>> {
  double scale = 1;  ///< For the floats that add up in a double.

  NDRT_INLINE Compute<T> padding() const { return 0; }
  NDRT_INLINE void finish(SumOf<T>* out, const typename Sum::State& total, std::int64_t) const {
    if constexpr (kIsNarrowFloat<T>) {
      *out = convert<T>(total * scale);
    } else {
      *out = convert<SumOf<T>>(total);
    }
  }
};

template <class T>
inline constexpr bool kIsLight<Sum<T>> = kIsNarrowFloat<T>;
template <>
inline constexpr Widened kWidened<Sum<float>> = Widened::sum;

/// The mean of integers always fits, so unlike their sum it must not wrap.
template <class T>
using ExactTotal = std::conditional_t<std::is_integral_v<T>,
                                      std::conditional_t<sizeof(T) == 8, __int128, std::int64_t>, FloatTotal<T>>;

template <class T>
struct Mean : Adder<T, std::conditional_t<std::is_integral_v<T>, float, T>, ExactTotal<T>> {
  NDRT_INLINE Compute<T> padding() const { return 0; }
  NDRT_INLINE void finish(typename Mean::Out* out, const ExactTotal<T>& total, std::int64_t count) const {
    if constexpr (std::is_same_v<T, double>) {
      *out = total.over(static_cast<double>(count));
    } else {
      *out = convert<typename Mean::Out>(static_cast<double>(total) / static_cast<double>(count));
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

  NDRT_INLINE Compute<T> padding() const { return 0; }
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
      // A loop over outputs then divides once, and a float cannot show the second rounding.
      const double share = state * (1 / rule.divisor);
      *out = convert<T>(rule.root ? std::sqrt(share + rule.eps) : share);
    }
  }
};

template <class T>
inline constexpr bool kIsLight<Squares<T>> = kIsNarrowFloat<T>;
template <>
inline constexpr Widened kWidened<Squares<float>> = Widened::squares;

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
  NDRT_INLINE Real padding() const { return -math::kInfinity<Real>; }
  NDRT_INLINE State lift(Real x, std::int64_t) const { return {x, 1}; }
  template <class Elements>
  NDRT_HOST_DEVICE State lift_many(const Elements& elements, std::int64_t, std::int64_t) const {
    // A NaN that the highest misses reaches the total.
    const Real highest =
        elements.fold(padding(), [](Real x, int) { return x; }, [](Real a, Real b) { return higher(a, b); });
    const auto weight = [highest, factor = sharpness](Real x, int) {
      return term(math::select(x == highest, Real{0}, x - highest) * factor);
    };
    return {highest, elements.fold(Real{0}, weight, [](Real a, Real b) { return a + b; })};
  }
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

  LogSumExp recorded() const { return *this; }

  NDRT_INLINE static Real higher(Real a, Real b) {
#ifdef __CUDA_ARCH__
    return fmax(a, b);
#else
    return larger(a, b);
#endif
  }

  /// The GPU's quick exponential errs only where a term is too small to matter.
  NDRT_INLINE static Real term(Real gap) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Real) == 4) {
      float power;
      asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(gap * math::kLog2E<float>));
      return power;
    } else
#endif
    {
      return math::exp_nonpositive(gap);
    }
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

/// The reducer that is run for `reducer` on `count` elements. Those that differ only by a value share their
/// kernels.
template <class Chosen>
Chosen compiled_form(const Chosen& reducer, std::int64_t /*count*/) {
  return reducer;
}

template <class T>
  requires kIsNarrowFloat<T>
Sum<T> compiled_form(const Mean<T>&, std::int64_t count) {
  return {{}, 1 / static_cast<double>(count)};
}

/// Whether a recorded call runs `recorded()` instead, and saves its last states for the gradient.
template <class Chosen>
concept SavesStates =
    !std::is_integral_v<typename Chosen::In> && requires(const Chosen& reducer) { reducer.recorded(); };

template <class Device, template <class> class Chosen>
void run_reducer(const KernelCall& call) {
  const ArrayView& input = call.input(0);
  const auto& options = call.options<typename Chosen<float>::Options>();
  ReductionPlan plan(input, reduced_axes(options, input.ndim()), call.output(), Chosen<float>::kNeedsIndex);
  const auto run = [&](const auto& reducer) {
    Device::reduce(call, compiled_form(reducer, plan.reduced.count), plan, call.workspace());
  };
  visit_domain<Chosen<float>::kDomain>(input.dtype(), [&]<class T>(T) {
    const auto reducer = make_reducer<Chosen<T>>(options);
    if constexpr (SavesStates<Chosen<T>>) {
      if (call.num_outputs() > 1) {
        plan.saved_states = address(call.output(1));
        return run(reducer.recorded());
      }
    }
    run(reducer);
  });
}

/// Defined in a .cu file, for each reducer that has a record.
template <template <class> class Chosen>
void run_reducer_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
