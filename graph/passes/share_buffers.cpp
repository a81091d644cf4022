// A value goes back to the pool right after its last use, so the next step gets memory that is still in the cache.

#include <ranges>

#include "graph/passes/passes.h"

namespace ndrt::detail::plan {
namespace {

/// The inputs that the step's kernel may be given as its output.
std::span<const ValueId> overwritable_inputs(const Step& step) {
  const std::span inputs = step.inputs;
  if (step.fused == nullptr) return inputs.first(step.is_elementwise() ? inputs.size() : 0);
  if (step.fused->convolution == nullptr) return inputs;
  return inputs.last(inputs[0] == inputs[1] ? 0 : 1);
}

}  // namespace

void share_buffers(Program& program) {
  const std::vector<Value>& values = program.values;
  std::vector<bool> is_used_later(values.size());
  for (const ValueId id : program.outputs) is_used_later[id] = true;
  const auto is_last_use = [&](ValueId id) {
    return !is_used_later[id] && id != kNone && !values[id].array.defined();
  };
  for (Step& step : std::views::reverse(program.steps)) {
    for (const ValueId id : overwritable_inputs(step)) {
      if (is_last_use(id) && values[id].is_like(values[step.outputs[0]])) step.reused = id;
    }
    for (const auto* ids : {&step.outputs, &step.inputs}) {
      for (const ValueId id : *ids) {
        if (is_last_use(id)) step.released.push_back(id);
        is_used_later[id] = true;
      }
    }
  }
}

}  // namespace ndrt::detail::plan
