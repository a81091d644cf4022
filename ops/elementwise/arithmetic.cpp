#include "ops/elementwise/arithmetic.h"

#include <ndrt/ops/elementwise.h>

#include "ops/elementwise/add_n.h"
#include "ops/elementwise/formula_op.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/power.h"

namespace ndrt {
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

constexpr OpDef kAddN = {
    .name = "add_n",
    .aliases = {"ElementWiseSum"},
    .doc = "The sum of arrays of one shape.",
    .inputs = {{.name = "args", .variadic = true}},
    .forward = add_n_forward,
};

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

bool gives_mask(const KernelCall& call) { return call.output().dtype() == DType::bool_; }

/// The product of two masks is a mask, or a subscript would take it for indices.
constexpr OpDef with_product_of_masks(OpDef op) {
  op.infer = [](Inference& call) {
    const bool are_masks = call.input(0).dtype() == DType::bool_ && call.input(1).dtype() == DType::bool_;
    infer_formula(call, are_masks ? LogicalAnd::kDomain : Multiply::kDomain, are_masks);
  };
  return with_alternative<Multiply, LogicalAnd, gives_mask>(op);
}

constexpr OpDef kMultiply =
    with_product_of_masks(formula_op<Multiply>(Saves::inputs, {.name = "multiply",
                                                               .aliases = {"broadcast_mul", "elemwise_mul", "_mul"},
                                                               .doc = "lhs * rhs. Of two bools it is bool.",
                                                               .gradient = multiply_gradient}));

void weigh_gradient(Backward& call) {
  if (call.needs_grad(0)) call.set_grad(0, weigh(call.output_grad(), call.input(1)));
  if (call.needs_grad(1)) call.set_grad(1, weigh(call.output_grad(), call.input(0)));
}

constexpr OpDef kWeigh = formula_op<Weigh>(
    Saves::inputs, {.name = "weigh",
                    .doc = "lhs * rhs, but 0 where either is 0, even if the other is infinite or NaN.",
                    .gradient = weigh_gradient});

constexpr OpDef kDivisorGradient = gradient_op<DivisorGradient>("divisor_backward");

void divide_gradient(Backward& call) {
  if (call.needs_grad(0)) call.set_grad(0, output_grad_for(call, 0) / call.input(1));
  set_operand_grad(call, 1, kDivisorGradient);
}

constexpr OpDef kDivide = formula_op<Divide>(
    Saves::inputs, {
                       .name = "divide",
                       .aliases = {"true_divide"},
                       .doc = "lhs / rhs. Integers give float32.",
                       .infer = [](Inference& call) { infer_formula(call, Domain::real, false); },
                       .gradient = divide_gradient,
                   });

constexpr OpDef kTruncatingDivide = formula_op<Divide>(
    Saves::inputs,
    {
        .name = "broadcast_div",
        .aliases = {"elemwise_div", "_div"},
        .doc = "MXNet's lhs / rhs. Integers divide to an integer, towards zero, and give 0 for a divisor of 0.",
        .gradient = divide_gradient,
    });

NDArray divide_by_scalar(const NDArray& x, double scalar) {
  // MXNet writes a whole number as 2.0 too.
  const auto whole = convert<std::int64_t>(scalar);
  return call_op(kTruncatingDivide, {x, static_cast<double>(whole) == scalar ? Operand(whole) : Operand(scalar)});
}

constexpr OpDef kDivideByScalar = composite<divide_by_scalar>({
    .name = "div_scalar",
    .aliases = {"_div_scalar"},
    .doc = "broadcast_div by a number that is given as an attribute.",
    .options = one_required_option<double>("scalar", "The divisor."),
});

constexpr OpDef kFloorDivide = formula_op<FloorDivide>(
    Saves::nothing, {.name = "floor_divide",
                     .doc = "lhs / rhs, rounded down. Integers stay integers, and give 0 for a divisor of 0.",
                     .gradient = [](Backward&) {}});

constexpr OpDef kNegative = formula_op<Negative>(
    Saves::nothing, {
                        .name = "negative",
                        .doc = "-data.",
                        .gradient = [](Backward& call) { call.set_grad(0, -call.output_grad()); },
                    });

constexpr OpDef kBaseGradient = with_alternative<BaseGradient, Chained<PlainPower>, PlainPower::suits>(
    gradient_op<BaseGradient>("base_backward"));
constexpr OpDef kExponentGradient = gradient_op<ExponentGradient>("exponent_backward");

void power_gradient(Backward& call) {
  set_operand_grad(call, 0, kBaseGradient);
  set_operand_grad(call, 1, kExponentGradient);
}

/// A negative power is a division.
void infer_power(Inference& call) {
  const bool divides = call.input(1).is_number() && read_number<double>(call.input(1)) < 0;
  infer_formula(call, divides ? Domain::real : Power::kDomain, false);
}

constexpr OpDef kPower = with_alternative<Power, PlainPower, PlainPower::suits>(
    formula_op<Power>(Saves::inputs, {.name = "power",
                                      .aliases = {"broadcast_power", "_power"},
                                      .doc = "lhs to the power of rhs.",
                                      .infer = infer_power,
                                      .gradient = power_gradient}));

constexpr OpDef kModulusGradient = gradient_op<ModulusGradient>("modulus_backward");

void mod_gradient(Backward& call) {
  call.set_grad(0, call.output_grad());
  set_operand_grad(call, 1, kModulusGradient);
}

constexpr OpDef kMod = formula_op<Mod>(
    Saves::inputs,
    {.name = "mod",
     .aliases = {"modulo", "broadcast_mod", "_mod"},
     .doc = "The remainder of lhs / rhs, with the sign of rhs. For a divisor of 0 it is NaN, or 0 for integers.",
     .gradient = mod_gradient});

constexpr OpDef kMaximumGradient = gradient_op<MaximumGradient>("maximum_backward");

/// Two arrays share a tie, as the elements of `max` do. Against a number, the array gets all of it, as in `clip`.
template <bool Highest>
void choice_gradient(Backward& call) {
  const NDArray& grad = call.output_grad();
  const bool has_number = view_of(call.input(0)).is_number() || view_of(call.input(1)).is_number();
  for (const std::size_t i : {0, 1}) {
    if (!call.needs_grad(i)) continue;
    const NDArray& above = call.input(Highest ? i : 1 - i);
    const NDArray& below = call.input(Highest ? 1 - i : i);
    call.set_grad(
        i, has_number ? select_where(above >= below, grad, 0) : call_op(kMaximumGradient, {grad, above, below}));
  }
}

constexpr OpDef kMaximum = formula_op<Maximum>(Saves::inputs, {.name = "maximum",
                                                               .aliases = {"broadcast_maximum", "_maximum"},
                                                               .doc = "The larger operand, or NaN if either is.",
                                                               .gradient = choice_gradient<true>});

constexpr OpDef kMinimum = formula_op<Minimum>(Saves::inputs, {.name = "minimum",
                                                               .aliases = {"broadcast_minimum", "_minimum"},
                                                               .doc = "The smaller operand, or NaN if either is.",
                                                               .gradient = choice_gradient<false>});

}  // namespace

OpList arithmetic_ops() {
  return {
      &kAdd,         &kAddN,     &kSubtract, &kMultiply, &kWeigh,   &kDivide, &kTruncatingDivide, &kDivideByScalar,
      &kFloorDivide, &kNegative, &kPower,    &kMod,      &kMaximum, &kMinimum};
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
NDArray floor_divide(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kFloorDivide, {a, b}, {}, out);
}
NDArray weigh(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kWeigh, {a, b}, {}, out);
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

}  // namespace ndrt
