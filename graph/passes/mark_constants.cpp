#include "graph/passes/passes.h"
#include "ops/internal/tracer.h"

namespace ndrt::detail::plan {
namespace {

bool draws(const Program& program, const Step& step) {
  if (step.op->forward == nullptr || step.op->random) return step.op->random;
  return draws_random_numbers(*step.op, program.inputs_like(step), step.options_ref());
}

}  // namespace

void mark_constants(Program& program) {
  for (Value& value : program.values) value.is_constant |= value.array.defined() && !value.is_written;
  const auto is_constant = [&](ValueId id) { return program.values[id].is_constant; };
  for (const Step& step : program.steps) {
    if (step.is_opaque || !std::ranges::all_of(step.inputs, is_constant) || draws(program, step)) continue;
    for (const ValueId id : step.outputs) program.values[id].is_constant = true;
  }
}

}  // namespace ndrt::detail::plan
