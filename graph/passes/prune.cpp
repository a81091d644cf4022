#include <ranges>

#include "graph/passes/passes.h"

namespace ndrt::detail::plan {

void prune(Program& program) {
  std::vector<bool> is_needed(program.values.size());
  for (const ValueId id : program.outputs) is_needed[id] = true;
  std::vector<Step> steps;
  for (Step& step : std::views::reverse(program.steps)) {
    const auto gives_needed = [&](ValueId id) { return id != kNone && is_needed[id]; };
    if (!step.is_opaque && std::ranges::none_of(step.outputs, gives_needed)) continue;
    for (const ValueId id : step.inputs) is_needed[id] = true;
    steps.push_back(std::move(step));
  }
  std::ranges::reverse(steps);
  program.steps = std::move(steps);
}

}  // namespace ndrt::detail::plan
