#include "ops/elementwise/arithmetic.h"

#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>

#include "ops/copy/conversions.h"
#include "ops/elementwise/formula_op.h"
#include "ops/elementwise/logic.h"

namespace ndrt::inline v1 {
namespace detail {
namespace {

void add_gradient(Backward& call) {
  call.set_grad(0, call.output_grad());
  call.set_grad(1, call.output_grad());
}

constexpr OpDef kAdd = formula_op<Add>(
    Saves::nothing, {
                        .name = "add",
                        .aliases = {"broadcast_add", "broadcast_plus", "elemwise_add", "_plus", "_add"},
                        .doc = "lhs + rhs.",
                        .gradient = add_gradient,
                    });

void subtract_gradient(Backward& call) {
  call.set_grad(0, call.output_grad());
  if (call.needs_grad(1)) call.set_grad(1, -call.output_grad());
}

constexpr OpDef kSubtract = formula_op<Subtract>(
    Saves::nothing, {
                        .name = "subtract",
                        .aliases = {"broadcast_sub", "broadcast_minus", "elemwise_sub", "_minus", "_sub"},
                        .doc = "lhs - rhs.",
                        .gradient = subtract_gradient,
                    });

void multiply_gradient(Backward& call) {
  if (call.needs_grad(0)) call.set_grad(0, call.output_grad() * call.input(1));
  if (call.needs_grad(1)) call.set_grad(1, call.output_grad() * call.input(0));
}

constexpr OpDef kMultiply =
    formula_op<Multiply>(Saves::inputs, {
                                            .name = "multiply",
                                            .aliases = {"broadcast_mul", "elemwise_mul", "_mul"},
                                            .doc = "lhs * rhs.",
                                            .gradient = multiply_gradient,
                                        });

void divide_gradient(Backward& call) {
  const NDArray of_lhs = call.output_grad() / call.input(1);
  call.set_grad(0, of_lhs);
  if (call.needs_grad(1)) call.set_grad(1, -(of_lhs * (call.input(0) / call.input(1))));
}

constexpr OpDef kDivide = formula_op<Divide>(
    Saves::inputs,
    {
        .name = "divide",
        .aliases = {"broadcast_div", "elemwise_div", "_div"},
        .doc = "lhs / rhs. Integers divide to an integer, towards zero, and give 0 for a divisor of 0.",
        .gradient = divide_gradient,
    });

constexpr OpDef kNegative = formula_op<Negative>(
    Saves::nothing, {
                        .name = "negative",
                        .doc = "-data.",
                        .gradient = [](Backward& call) { call.set_grad(0, -call.output_grad()); },
                    });

/// The two special cases keep 0^0 and 0^b from giving NaN.
void power_gradient(Backward& call) {
  const NDArray grad = widened(call.output_grad());
  const auto as_array = [&](const NDArray& operand) {
    return view_of(operand).is_number() ? full({}, operand, grad.context(), grad.dtype())
                                        : with_dtype(operand, grad.dtype());
  };
  const NDArray base = as_array(call.input(0));
  const NDArray exponent = as_array(call.input(1));
  if (call.needs_grad(0))
    call.set_grad(0, grad * select_where(exponent == 0, 0, exponent * power(base, exponent - 1)));
  if (call.needs_grad(1)) call.set_grad(1, grad * select_where(base == 0, 0, power(base, exponent) * log(base)));
}

constexpr OpDef kPower = formula_op<Power>(Saves::inputs, {.name = "power",
                                                           .aliases = {"broadcast_power", "_power"},
                                                           .doc = "lhs to the power of rhs.",
                                                           .gradient = power_gradient});

void mod_gradient(Backward& call) {
  call.set_grad(0, call.output_grad());
  if (call.needs_grad(1)) call.set_grad(1, -(call.output_grad() * floor(call.input(0) / call.input(1))));
}

constexpr OpDef kMod = formula_op<Mod>(
    Saves::inputs, {.name = "mod",
                    .aliases = {"modulo", "broadcast_mod", "_mod"},
                    .doc = "The remainder of lhs / rhs, with the sign of rhs. It is 0 for a divisor of 0.",
                    .gradient = mod_gradient});

/// As in MXNet, a tie goes to the left operand, unless that is a number.
template <NDArray (*LeftWins)(const Operand&, const Operand&, const NDArray&)>
void choice_gradient(Backward& call) {
  const std::size_t left = view_of(call.input(0)).is_number() ? 1 : 0;
  const std::size_t right = 1 - left;
  const NDArray left_wins = LeftWins(call.input(left), call.input(right), {});
  if (call.needs_grad(left)) call.set_grad(left, select_where(left_wins, call.output_grad(), 0));
  if (call.needs_grad(right)) call.set_grad(right, select_where(left_wins, 0, call.output_grad()));
}

constexpr OpDef kMaximum = formula_op<Maximum>(Saves::inputs, {.name = "maximum",
                                                               .aliases = {"broadcast_maximum", "_maximum"},
                                                               .doc = "The larger operand, or NaN if either is.",
                                                               .gradient = choice_gradient<greater_equal>});

constexpr OpDef kMinimum = formula_op<Minimum>(Saves::inputs, {.name = "minimum",
                                                               .aliases = {"broadcast_minimum", "_minimum"},
                                                               .doc = "The smaller operand, or NaN if either is.",
                                                               .gradient = choice_gradient<less_equal>});

}  // namespace

OpList arithmetic_ops() {
  return {&kAdd, &kSubtract, &kMultiply, &kDivide, &kNegative, &kPower, &kMod, &kMaximum, &kMinimum};
}

}  // namespace detail

NDArray add(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kAdd, {a, b}, {}, out);
}
NDArray subtract(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kSubtract, {a, b}, {}, out);
}
NDArray multiply(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kMultiply, {a, b}, {}, out);
}
NDArray divide(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kDivide, {a, b}, {}, out);
}
NDArray negative(const NDArray& x, const NDArray& out) { return call_op(detail::kNegative, {x}, {}, out); }
NDArray power(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kPower, {a, b}, {}, out);
}
NDArray mod(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kMod, {a, b}, {}, out);
}
NDArray maximum(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kMaximum, {a, b}, {}, out);
}
NDArray minimum(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kMinimum, {a, b}, {}, out);
}

}  // namespace ndrt::inline v1
