#include "graph/passes/passes.h"
#include "ops/internal/upsampling.h"

namespace ndrt::detail::plan {
namespace {

/// Nothing writes to its input or its output, so one can stand for the other.
bool is_copy(const Program& program, const Step& step) {
  if (step.is({"dropout"})) return step.attr<std::string>("mode", "") == "training";
  return step.is({"copy", "stop_gradient", "detach", "contiguous", "cast", "copyto", "add_n", "concat"}) &&
         step.inputs.size() == 1 && !program.values[step.inputs[0]].is_number() &&
         program.values[step.inputs[0]].is_like(program.values[step.outputs[0]]);
}

void respell(Program& program, Step& step) {
  if (step.is({"activation"})) {
    step.become(step.attr<std::string>("act_type", ""));
  } else if (step.is({"LeakyReLU"}) && step.attr<std::string>("act_type", "") == "leaky") {
    step.become("leaky_relu", {{"slope", step.attr("slope")}});
    step.inputs.resize(1);
  } else if (step.is({"upsampling"}) && step.inputs.size() == 1 &&
             step.attr<std::string>("sample_type", "") == "nearest") {
    step.op = &nearest_upsampling_op();
  } else if (step.is({"add_n"}) && step.inputs.size() == 2) {
    step.become("add");
  } else if (step.is({"div_scalar"}) && is_floating(program.values[step.inputs[0]].dtype)) {
    step.inputs.push_back(program.add_constant(Operand(step.attr("scalar", 1.0))));
    step.become("divide");
  } else if (step.is({"broadcast_div"}) && is_floating(program.values[step.outputs[0]].dtype)) {
    step.become("divide");
  }
}

/// The input of which only the shape is used, or null.
ValueId* shape_input(Step& step) {
  if (step.is({"zeros_like", "ones_like", "full_like", "multibox_prior"})) return step.inputs.data();
  const bool has_second =
      step.is({"slice_like", "reshape_like", "broadcast_like", "spatial_crop"}) && step.inputs.size() == 2;
  return has_second && step.inputs[1] != kNone ? &step.inputs[1] : nullptr;
}

/// A constant of the same shape that takes no memory, so that anchors and initial states can be folded.
ValueId stand_in(Program& program, ValueId id, std::vector<Step>& steps) {
  Value like = program.values[id];
  if (like.size() == 0 || like.shape.empty()) return id;
  const ValueId zero = program.add({.dtype = like.dtype, .context = like.context});
  steps.emplace_back().become("zeros", {{"shape", Shape{}}, {"ctx", like.context}, {"dtype", like.dtype}});
  steps.back().outputs = {zero};
  steps.emplace_back().become("broadcast_to", {{"shape", like.shape}});
  steps.back().inputs = {zero};
  steps.back().outputs = {program.add({like.shape, like.dtype, like.context, {}, zero})};
  return steps.back().outputs[0];
}

}  // namespace

void simplify(Program& program) {
  std::vector<ValueId> source(program.values.size(), kNone);
  const auto rename = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) id = source[id] == kNone ? id : source[id];
  };
  std::vector<Step> steps;
  for (Step& step : program.steps) {
    rename(step.inputs);
    if (!step.is_opaque) {
      if (is_copy(program, step)) {
        source[step.outputs[0]] = step.inputs[0];
        continue;
      }
      respell(program, step);
      if (ValueId* like = shape_input(step)) *like = stand_in(program, *like, steps);
    }
    steps.push_back(std::move(step));
  }
  rename(program.outputs);
  program.steps = std::move(steps);
}

}  // namespace ndrt::detail::plan
