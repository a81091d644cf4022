#include "ops/elementwise/arithmetic.h"

#include <ndrt/ops/elementwise.h>

#include "ops/elementwise/formula_op.h"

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

}  // namespace

OpList arithmetic_ops() { return {&kAdd, &kSubtract, &kMultiply, &kDivide, &kNegative}; }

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

}  // namespace ndrt::inline v1
