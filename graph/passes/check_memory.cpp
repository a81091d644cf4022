// Follows a run's memory from the shapes alone, before anything is allocated.

#include <ndrt/ops/query.h>

#include "graph/passes/passes.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail::plan {
namespace {

/// A convolution's is bounded, and it will most likely not run as the op.
double workspace_of(const Program& program, const Step& step) {
  if (step.is({"convolution", "batch_norm"})) return 0;
  return static_cast<double>(query(*step.op, program.inputs_like(step), step.options_ref()).workspace_bytes);
}

}  // namespace

void check_memory(Program& program, std::int64_t limit) {
  const std::vector<Value>& values = program.values;
  // Views take no memory, and keep that of their base.
  std::vector<std::size_t> last_use(values.size());
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    for (const ValueId id : program.steps[i].inputs) last_use[values[id].base] = i;
  }
  for (const ValueId id : program.outputs) last_use[values[id].base] = program.steps.size();

  double held = 0;
  double folded = 0;
  const auto take = [&](const Value& value, const auto& culprit, double workspace = 0) {
    (value.is_constant ? folded : held) += value.bytes();
    program.peak_bytes = std::max(program.peak_bytes, held + workspace);
    if (folded + program.peak_bytes <= static_cast<double>(limit)) return;
    fail(ErrorKind::out_of_memory,
         "{}, of shape {}, takes the plan's memory to {}, and the limit is {}; use smaller inputs, or raise "
         "memory_limit",
         culprit(), value.shape, describe_bytes(convert<std::int64_t>(folded + program.peak_bytes)),
         describe_bytes(limit));
  };
  std::vector<bool> is_held(values.size());
  std::vector<const Step*> producers(values.size());
  for (const ValueId id : program.inputs) take(values[id], [] { return "an input"; });
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    const double workspace = workspace_of(program, step);
    for (const ValueId id : step.outputs) {
      producers[id] = &step;
      if (id == kNone || values[id].base != id || is_held[id]) continue;
      take(values[id], [&] { return describe(step); }, workspace);
      is_held[id] = !values[id].is_constant;
    }
    for (const auto* ids : {&step.inputs, &step.outputs}) {
      for (const ValueId id : *ids) {
        const ValueId base = values[id].base;
        if (!is_held[base] || last_use[base] > i) continue;
        held -= values[base].bytes();
        is_held[base] = false;
      }
    }
  }
  // The caller gets a copy of a view or of a constant.
  for (const ValueId id : program.outputs) {
    if (is_held[id]) {
      is_held[id] = false;
    } else {
      take(values[id], [&] { return producers[id] != nullptr ? describe(*producers[id]) : "an output"; });
    }
  }
}

}  // namespace ndrt::detail::plan
