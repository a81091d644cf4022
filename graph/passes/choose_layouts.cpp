// Each convolution says which layout it wants. The ops between them keep the layout that they are given.

#include "graph/passes/passes.h"

namespace ndrt::detail::plan {
namespace {

bool keeps_layout(const Step& step) {
  // These give views, which have the layout of their input anyway.
  if (step.is({"slice", "slice_axis", "slice_like", "split", "spatial_crop"})) return !step.is_opaque;
  return step.fused != nullptr || step.is_elementwise() ||
         (step.takes_any_out() &&
          step.is({"pooling", "adaptive_avg_pooling", "nearest_upsampling", "bilinear_resize", "concat"}));
}

/// Whether the largest input has its channels last.
bool follows_channels_last(const Program& program, const Step& step, std::size_t rank) {
  std::pair<std::int64_t, bool> largest;
  for (const ValueId id : step.inputs) {
    const Value& value = program.values[id];
    if (!value.is_constant)
      largest = std::max(largest, {value.size(), value.channels_last && value.shape.size() == rank});
  }
  return largest.second;
}

bool has_one_layout(const Value& value) {
  return value.shape[1] == 1 || value.size() == value.shape[0] * value.shape[1];
}

/// The kernels read an image of a few channels in any layout.
bool is_read_in_place(const Value& x) { return x.shape[1] < 8; }

/// An input is copied or converted as it comes in, so the copies and casts that alone use it can be part of that.
void convert_inputs_at_once(Program& program) {
  const std::vector<std::size_t> uses = program.count_uses();
  std::vector<ValueId*> inputs(program.values.size());
  for (ValueId& id : program.inputs) inputs[id] = &id;
  std::vector<Step> steps;
  for (Step& step : program.steps) {
    if (step.is({"copy", "cast"}) && !step.is_opaque && inputs[step.inputs[0]] != nullptr &&
        uses[step.inputs[0]] == 1) {
      const DType from = program.values[step.inputs[0]].dtype;
      // A second cast would skip the rounding of the first.
      if (step.is({"copy"}) || (from == DType::float32 && is_floating(program.values[step.outputs[0]].dtype))) {
        inputs[step.outputs[0]] = inputs[step.inputs[0]];
        *inputs[step.outputs[0]] = step.outputs[0];
        continue;
      }
    }
    steps.push_back(std::move(step));
  }
  program.steps = std::move(steps);
}

}  // namespace

void choose_layouts(Program& program) {
  std::vector<Value>& values = program.values;
  std::vector<ValueId> turned(values.size());  // The same value in the other layout.
  std::vector<bool> is_output(values.size());
  for (const ValueId id : program.outputs) is_output[id] = true;
  std::vector<Step> steps;
  for (Step& step : program.steps) {
    if (step.fused != nullptr && step.fused->convolution != nullptr) {
      const bool channels_last = step.fused->convolution->prefers_channels_last(values[step.inputs[0]].shape);
      values[step.outputs[0]].channels_last = channels_last;
      for (ValueId& id : step.inputs) {
        if (id == kNone || values[id].channels_last == channels_last || has_one_layout(values[id])) continue;
        if (&id == step.inputs.data() && is_read_in_place(values[id])) continue;
        if (turned[id] == kNone) {
          turned[id] = program.add_like(id, values[id].dtype);
          values[turned[id]].is_constant = false;
          values[turned[id]].channels_last = channels_last;
          steps.push_back({.inputs = {id}, .outputs = {turned[id]}, .name = step.name});
          steps.back().become("copy");
        }
        id = turned[id];
      }
    } else if (keeps_layout(step)) {
      const bool channels_last = follows_channels_last(program, step, values[step.outputs[0]].shape.size());
      // The caller gets dense arrays, which an elementwise op writes as well as a copy would.
      for (const ValueId id : step.outputs)
        values[id].channels_last = channels_last && !(is_output[id] && step.is_elementwise());
    }
    steps.push_back(std::move(step));
  }
  program.steps = std::move(steps);
  convert_inputs_at_once(program);
}

}  // namespace ndrt::detail::plan
