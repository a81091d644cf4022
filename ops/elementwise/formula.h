#pragma once

// A formula is a functor on scalars, with three constants that tell the engine what to compile it for.

#include <ndrt/ops/op.h>

#include "ops/core/promotion.h"
#include "ops/engine/math.h"

namespace ndrt::inline v1::detail {

template <int Arity, Domain Types>
struct Formula {
  static constexpr int kArity = Arity;
  static constexpr Domain kDomain = Types;
  static constexpr bool kGivesBool = false;
};

/// The type in which arithmetic on T wraps around, since the overflow of a signed type is undefined.
template <class T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<decltype(+T{})>,
                                             std::type_identity<T>>::type;

template <class Device, class F>
void run_formula(const KernelCall& call) {
  DType dtype = call.output().dtype();
  if constexpr (F::kGivesBool) dtype = common_dtype(call, F::kDomain);
  visit_domain<F::kDomain>(dtype, [&]<class T>(T) {
    using Out = std::conditional_t<F::kGivesBool, bool, T>;
    if constexpr (F::kArity == 1) {
      Device::template map<Out, T>(call, F{}, call.output(), call.input(0));
    } else {
      Device::template map<Out, T, T>(call, F{}, call.output(), call.input(0), call.input(1));
    }
  });
}

/// Defined in the .cu file, for the formulas that it lists.
template <class F>
void run_formula_on_gpu(const KernelCall& call);

}  // namespace ndrt::inline v1::detail
