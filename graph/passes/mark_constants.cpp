#include "graph/passes/passes.h"
#include "ops/internal/tracer.h"

namespace ndrt::detail::plan {
namespace {

bool draws(const Program& program, const Step& step) {
  if (step.op->forward == nullptr || step.op->random) return step.op->random;
  std::vector<NDArray> inputs;
  for (const ValueId id : step.inputs) {
    const Value& value = program.values[id];
    inputs.push_back(id == kNone || value.is_number() ? value.array
                                                      : placeholder(value.shape, value.context, value.dtype));
  }
  return draws_random_numbers(*step.op, inputs, {step.options.get(), step.op->options.type});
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
