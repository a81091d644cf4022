#pragma once

#include <algorithm>

#include "ops/core/families.h"
#include "ops/elementwise/formula.h"
#include "ops/engine/on_cpu.h"

namespace ndrt::detail {

/// A formula of three arguments takes a condition first.
void infer_formula(Inference& call, Domain domain, bool gives_bool);

/// Completes the record of an elementwise op from its formula.
template <class F>
constexpr OpDef formula_op(Saves saves, OpDef op) {
  const auto input = [&](const char* name) {
    return InputDef{.name = name, .number = true, .saved = saves == Saves::inputs};
  };
  if (op.inputs.empty() && F::kArity == 1) op.inputs = {input("data")};
  if (op.inputs.empty()) op.inputs = {input("lhs"), input("rhs")};
  if (op.infer == nullptr) op.infer = [](Inference& call) { infer_formula(call, F::kDomain, F::kGivesBool); };
  op.cpu = run_formula<OnCpu, F>;
  op.gpu = NDRT_IF_CUDA(run_formula_on_gpu<F>);
  op.saves_outputs = saves == Saves::output;
  op.in_place = true;
  return op;
}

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
    static constexpr OpDef kChained =
        formula_op<Chained<F>>(Saves::nothing, {.name = Name.text, .error_name = "backward"});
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
