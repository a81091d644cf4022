#pragma once

// A formula is a functor on scalars, with constants that tell the engine what to compile it for. A formula
// with an `Options` struct is given the op's options. A function of one argument gives its derivative as `slope`,
// or as `times_slope` if the slope may overflow where the gradient does not. Any of these may take a set of
// elementary functions as its first argument: see precision.h.

#include <ndrt/ops/op.h>
#include <ndrt/runtime/detail/plan.h>

#include "ops/elementwise/precision.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::detail {

enum class Saves { nothing, inputs, output };

template <int Arity, Domain Types>
struct Formula {
  static constexpr int kArity = Arity;
  static constexpr Domain kDomain = Types;
  static constexpr bool kGivesBool = false;
  static constexpr bool kTakesCondition = false;  ///< As its first argument.
  /// Whether it calls a function that Quick has a form of. A NaN is then worked out again with Exact.
  static constexpr bool kHasQuickForm = false;
};

template <int Arity, Domain Types = Domain::any>
struct Predicate : Formula<Arity, Types> {
  static constexpr bool kGivesBool = true;
};

/// A formula of one argument, whose `slope` takes that argument or the result.
template <Saves SlopeNeeds, Domain Types = Domain::real>
struct Curve : Formula<1, Types> {
  static constexpr Saves kSlopeNeeds = SlopeNeeds;
};

template <class F>
concept HasPlainSlope = requires(const F curve) { curve.slope(0.0); };

template <class F>
concept HasTimesSlope = requires { F::times_slope(Exact{}, 0.0, 0.0); };

/// The gradient of a Curve in one pass, from the result's gradient and what its slope needs.
template <class F>
struct Chained : F {
  static constexpr int kArity = 2;
  static constexpr Domain kDomain = Domain::real;

  using F::F;

  template <class T, HasPlainSlope = F>
  NDRT_INLINE T operator()(T grad, T saved) const {
    return grad * F::slope(saved);
  }

  template <class T>
  NDRT_INLINE T operator()(auto functions, T grad, T saved) const {
    if constexpr (HasTimesSlope<F>) {
      return F::times_slope(functions, grad, saved);
    } else {
      return grad * F::slope(functions, saved);
    }
  }
};

/// A formula as a plain functor.
template <class F, class Functions>
struct WithFunctions {
  F formula;

  template <class... T>
  NDRT_INLINE auto operator()(T... values) const {
    if constexpr (std::is_invocable_v<F, T...>) {
      return formula(values...);
    } else {
      return formula(Functions{}, values...);
    }
  }
};

/// The type in which arithmetic on T wraps around, since the overflow of a signed type is undefined.
template <class T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<decltype(+T{})>,
                                             std::type_identity<T>>::type;

template <class F>
concept HasOptions = requires { typename F::Options; };

template <class F>
F formula_for(const KernelCall& call) {
  if constexpr (std::is_constructible_v<F, const KernelCall&>) {
    return F(call);
  } else {
    F formula{};
    if constexpr (HasOptions<F>) formula.options = call.options<typename F::Options>();
    return formula;
  }
}

/// `Device` is FormulasOnCpu or FormulasOnGpu.
template <class Device, class F>
void run_formula(const KernelCall& call) {
  const F formula = formula_for<F>(call);
  const DType dtype = F::kGivesBool ? common_dtype(call, F::kDomain) : call.output().dtype();
  visit_domain<F::kDomain>(dtype, [&]<class T>(T) {
    using Out = std::conditional_t<F::kGivesBool, bool, T>;
    if constexpr (F::kArity == 1) {
      Device::template map<Out, T>(call, formula, call.input(0));
    } else if constexpr (F::kGivesBool && kIsHalf<T>) {
      // A half is compared with the number as that type would hold it, so that x == 0.1 can be true.
      T numbers[2];
      const auto rounded = [&](int i) {
        if (!call.input(i).is_number()) return call.input(i);
        numbers[i] = read_number<T>(call.input(i));
        return ArrayImpl::retyped(call.input(i), dtype, numbers + i);
      };
      Device::template map<Out, T, T>(call, formula, rounded(0), rounded(1));
    } else if constexpr (F::kArity == 2) {
      Device::template map<Out, T, T>(call, formula, call.input(0), call.input(1));
    } else {
      using First = std::conditional_t<F::kTakesCondition, bool, T>;
      Device::template map<Out, First, T, T>(call, formula, call.input(0), call.input(1), call.input(2));
    }
  });
}

/// Defined in the .cu file, for the formulas that its family lists.
template <class F>
void run_formula_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
