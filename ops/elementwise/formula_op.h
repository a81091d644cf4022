#pragma once

#include <algorithm>

#include "ops/core/families.h"
#include "ops/elementwise/formula_cpu.h"

namespace ndrt::detail {

void infer_formula(Inference& call, Domain domain, bool gives_bool, bool takes_condition = false);

/// Completes the record of an elementwise op from its formula.
template <class F>
constexpr OpDef formula_op(Saves saves, OpDef op) {
  const auto input = [&](const char* name) {
    return InputDef{.name = name, .number = true, .saved = saves == Saves::inputs};
  };
  if (op.inputs.empty() && F::kArity == 1) op.inputs = {input("data")};
  if (op.inputs.empty() && F::kArity == 2) op.inputs = {input("lhs"), input("rhs")};
  if (op.inputs.empty()) op.inputs = {input("grad"), input("lhs"), input("rhs")};
  if (op.infer == nullptr)
    op.infer = [](Inference& call) { infer_formula(call, F::kDomain, F::kGivesBool, F::kTakesCondition); };
  op.cpu = run_formula_on_cpu<F>;
  op.gpu = NDRT_IF_CUDA(run_formula_on_gpu<F>);
  op.saves_outputs = saves == Saves::output;
  op.in_place = true;
  return op;
}

/// Has an op run `Other` in place of `F` wherever `Suits(call)`.
template <class F, class Other, auto Suits>
constexpr OpDef with_alternative(OpDef op) {
  op.cpu = [](const KernelCall& call) { (Suits(call) ? run_formula_on_cpu<Other> : run_formula_on_cpu<F>)(call); };
#if NDRT_WITH_CUDA
  op.gpu = [](const KernelCall& call) { (Suits(call) ? run_formula_on_gpu<Other> : run_formula_on_gpu<F>)(call); };
#endif
  return op;
}

/// A step of a gradient. With three arguments, it takes the result's gradient and both operands.
template <class F>
constexpr OpDef gradient_op(const char* name) {
  return formula_op<F>(Saves::nothing, {.name = name, .error_name = "backward"});
}

/// The result's gradient, in a dtype that can hold the terms of the gradient of operand `i`.
NDArray output_grad_for(const Backward& call, std::size_t i);

/// Gives operand `i` of a binary op its gradient, if it needs one, from a `gradient_op`.
void set_operand_grad(Backward& call, std::size_t i, const OpDef& gradient);

/// For a Predicate, which has no gradient.
template <class F>
constexpr OpDef constant_op(OpDef op) {
  op.constant = true;
  return formula_op<F>(Saves::nothing, op);
}

/// A string as a template's argument, for the name of a record that the template makes.
template <std::size_t Size>
struct RecordName {
  constexpr RecordName(const char (&literal)[Size]) { std::copy_n(literal, Size, text); }

  char text[Size] = {};
};

template <class F, RecordName Name>
void chain_rule(Backward& call) {
  const NDArray& saved = F::kSlopeNeeds == Saves::inputs ? call.input(0) : call.output();
  if constexpr (HasOptions<F>) {
    static constexpr OpDef kChained = formula_op<Chained<F>>(
        Saves::nothing,
        {.name = Name.text, .options = describe_options<typename F::Options>(), .error_name = "backward"});
    call.set_grad(0, call_op(kChained, {call.output_grad(), saved}, call.options<typename F::Options>()));
  } else {
    static constexpr OpDef kChained = gradient_op<Chained<F>>(Name.text);
    call.set_grad(0, call_op(kChained, {call.output_grad(), saved}));
  }
}

/// For a Curve, whose gradient comes from its slope, in a record named `GradientName`.
template <class F, RecordName GradientName>
constexpr OpDef curve_op(OpDef op) {
  op.gradient = chain_rule<F, GradientName>;
  return formula_op<F>(F::kSlopeNeeds, op);
}

}  // namespace ndrt::detail
