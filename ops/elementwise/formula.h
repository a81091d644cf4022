#pragma once

// A formula is a functor on scalars, with constants that tell the engine what to compile it for. A formula
// with an `Options` struct is given the op's options. A function of one argument gives its derivative as `slope`,
// or as `times_slope` if the slope may overflow where the gradient does not.

#include <ndrt/ops/op.h>
#include <ndrt/runtime/detail/plan.h>

#include "ops/engine/functions.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::detail {

enum class Saves { nothing, inputs, output };

template <int Arity, Domain Types>
struct Formula {
  static constexpr int kArity = Arity;
  static constexpr Domain kDomain = Types;
  static constexpr bool kGivesBool = false;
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
concept HasTimesSlope = requires { F::times_slope(0.0, 0.0); };

/// The gradient of a Curve in one pass, from the result's gradient and what its slope needs.
template <class F>
struct Chained : F {
  static constexpr int kArity = 2;
  static constexpr Domain kDomain = Domain::real;

  template <class T>
  NDRT_INLINE T operator()(T grad, T saved) const {
    if constexpr (HasTimesSlope<F>) {
      return F::times_slope(grad, saved);
    } else {
      return grad * F::slope(saved);
    }
  }
};

/// The type in which arithmetic on T wraps around, since the overflow of a signed type is undefined.
template <class T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<decltype(+T{})>,
                                             std::type_identity<T>>::type;

template <class F>
concept HasOptions = requires { typename F::Options; };

template <class Device, class F>
void run_formula(const KernelCall& call) {
  F formula{};
  if constexpr (HasOptions<F>) formula.options = call.options<typename F::Options>();
  const DType dtype = F::kGivesBool ? common_dtype(call, F::kDomain) : call.output().dtype();
  visit_domain<F::kDomain>(dtype, [&]<class T>(T) {
    using Out = std::conditional_t<F::kGivesBool, bool, T>;
    if constexpr (F::kArity == 1) {
      Device::template map<Out, T>(call, formula, call.output(), call.input(0));
    } else if constexpr (F::kGivesBool && kIsHalf<T>) {
      // A half is compared with the number as that type would hold it, so that x == 0.1 can be true.
      T numbers[2];
      const auto rounded = [&](int i) {
        if (!call.input(i).is_number()) return call.input(i);
        numbers[i] = read_number<T>(call.input(i));
        return ArrayImpl::retyped(call.input(i), dtype, numbers + i);
      };
      Device::template map<Out, T, T>(call, formula, call.output(), rounded(0), rounded(1));
    } else if constexpr (F::kArity == 2) {
      Device::template map<Out, T, T>(call, formula, call.output(), call.input(0), call.input(1));
    } else {
      Device::template map<Out, bool, T, T>(call, formula, call.output(), call.input(0), call.input(1),
                                            call.input(2));
    }
  });
}

/// Defined in the .cu file, for the formulas that its family lists.
template <class F>
void run_formula_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
