// A concatenation of channels is only a buffer, whose slices are given to the steps that make its parts.

#include <ranges>
#include <utility>

#include "graph/passes/passes.h"

namespace ndrt::detail::plan {
namespace {

/// One kernel that copies all the parts beats more copies than this.
constexpr std::size_t kMostCopiedParts = 2;

bool joins_channels(const Program& program, const Step& step) {
  if (!step.is({"concat"}) || step.is_opaque) return false;
  const Value& out = program.values[step.outputs[0]];
  const auto axis = step.attr<std::int64_t>("dim", 1);
  const auto suits = [&](ValueId id) {
    return program.values[id].dtype == out.dtype && program.values[id].size() > 0;
  };
  return out.shape.size() >= 3 && (axis == 1 || axis == 1 - std::ssize(out.shape)) &&
         std::ranges::all_of(step.inputs, suits);
}

}  // namespace

void join_in_place(Program& program) {
  std::vector<Value>& values = program.values;
  // The first concatenation of a value takes it. An output needs memory of its own.
  std::vector<bool> is_free(values.size());
  std::vector<bool> is_output(values.size());
  for (const ValueId id : program.outputs) is_output[id] = true;
  std::vector<Step> steps;
  for (Step& step : program.steps) {
    if (step.takes_any_out()) is_free[step.outputs[0]] = !is_output[step.outputs[0]];
    const auto is_copied = [&](ValueId id) {
      return !is_free[id] || values[id].channels_last != values[step.outputs[0]].channels_last;
    };
    if (joins_channels(program, step) && std::cmp_less_equal(std::ranges::count_if(step.inputs, is_copied),
                                                             std::min(kMostCopiedParts, step.inputs.size() - 1))) {
      std::int64_t channel = 0;
      for (ValueId& id : step.inputs) {
        if (is_copied(id)) {
          const ValueId copied = program.add_like(id, values[id].dtype);
          values[copied].is_constant = false;
          steps.push_back({.inputs = {id}, .outputs = {copied}, .name = step.name});
          steps.back().become("copy");
          id = copied;
        } else {
          is_free[id] = false;
        }
        values[id].whole = step.outputs[0];
        values[id].first_channel = std::exchange(channel, channel + values[id].shape[1]);
      }
      step.op = nullptr;
    }
    steps.push_back(std::move(step));
  }
  // A concatenation may itself be a part, as in a DenseNet.
  for (const Step& step : std::views::reverse(steps)) {
    if (step.outputs.size() != 1) continue;
    Value& part = values[step.outputs[0]];
    if (const Value& whole = values[part.whole]; whole.whole != kNone) {
      part.first_channel += whole.first_channel;
      part.whole = whole.whole;
    }
  }
  program.steps = std::move(steps);
}

}  // namespace ndrt::detail::plan
