#pragma once

#include "ops/core/families.h"
#include "ops/elementwise/formula.h"
#include "ops/engine/on_cpu.h"

namespace ndrt::inline v1::detail {

void infer_formula(Inference& call, Domain domain, bool gives_bool);

enum class Saves { nothing, inputs, output };

/// Completes the record of an elementwise op from its formula.
template <class F>
constexpr OpDef formula_op(Saves saves, OpDef op) {
  const auto input = [&](const char* name) {
    return InputDef{.name = name, .number = true, .saved = saves == Saves::inputs};
  };
  if constexpr (F::kArity == 1) {
    op.inputs = {input("data")};
  } else {
    op.inputs = {input("lhs"), input("rhs")};
  }
  op.infer = [](Inference& call) { infer_formula(call, F::kDomain, F::kGivesBool); };
  op.cpu = run_formula<OnCpu, F>;
  op.gpu = NDRT_IF_CUDA(run_formula_on_gpu<F>);
  op.saves_outputs = saves == Saves::output;
  op.in_place = true;
  return op;
}

}  // namespace ndrt::inline v1::detail
