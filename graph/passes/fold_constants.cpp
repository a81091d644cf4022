#include <utility>

#include "graph/passes/constants.h"
#include "graph/passes/passes.h"

namespace ndrt::detail::plan {
namespace {

/// The op of a chain's layer, on the folded weights.
Step layer_of(Program& program, const Step& step) {
  const Fused& fused = *step.fused;
  Step layer{.inputs = {step.inputs[0], program.add_constant(fused.weight), program.add_constant(fused.bias)},
             .outputs = step.outputs,
             .name = step.name};
  Attrs attrs;
  for (const Field& field : step.op->options.fields) {
    const bool is_flag = field.name == std::string_view("no_bias");
    attrs.push_back({field.name, is_flag ? Attr(!fused.bias.defined()) : step.attr(field.name)});
  }
  layer.become(step.op->name, attrs);
  return layer;
}

}  // namespace

void fold_constants(Program& program, Cache& cache) {
  Constants constants(program, cache);
  std::vector<Step> steps;
  for (Step& step : program.steps) {
    for (const ValueId id : step.inputs) constants.keep(id);
    if (const std::optional<Chain> chain = std::exchange(step.chain, {})) {
      step.fused = prepare_chain(program, step, *chain, constants, cache);
      const bool has_tail = chain->has_activation || step.inputs[1] != kNone;
      if (step.fused->weight.defined()) {
        program.shared.push_back(step.fused);
        Step& layer = steps.emplace_back(layer_of(program, step));
        if (!has_tail) continue;
        step.inputs[0] = layer.outputs[0] =
            program.add_like(step.outputs[0], program.values[step.outputs[0]].dtype);
      }
      step.op = nullptr;
    }
    steps.push_back(std::move(step));
  }
  for (const ValueId id : program.outputs) constants.keep(id);
  program.steps = std::move(steps);
}

}  // namespace ndrt::detail::plan
