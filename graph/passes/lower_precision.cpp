// Layers compute in the half type, and the ops that only move, select or gate their results stay in it. Any other
// op gets float32 back: sums, exponentials, norms, and all arithmetic on coordinates and indices.

#include <ranges>

#include "graph/passes/layer_ops.h"
#include "graph/passes/passes.h"
#include "ops/internal/tape.h"

namespace ndrt::detail::plan {
namespace {

bool is_layer(const Step& step) { return step.op != nullptr && is_layer_op(step.op->name); }

/// Only the shape of its second input counts.
bool cuts_to_shape(const Step& step) { return step.is({"slice_like", "reshape_like", "spatial_crop"}); }

bool only_moves(const Step& step) {
  return cuts_to_shape(step) ||
         step.is({"reshape", "reshape_exactly", "flatten", "expand_dims", "squeeze", "transpose", "swapaxes",
                  "slice", "slice_axis", "subscript", "split", "flip"});
}

/// Whether each value is used only as a factor, as a gate is and a score is not.
std::vector<bool> find_factors(const Program& program) {
  std::vector<bool> is_factor(program.values.size(), true);
  for (const ValueId id : program.outputs) is_factor[id] = false;
  for (const Step& step : std::views::reverse(program.steps)) {
    if (step.is({"multiply"}) || (only_moves(step) && step.outputs.size() == 1 && is_factor[step.outputs[0]]))
      continue;
    for (const ValueId id : step.inputs) is_factor[id] = false;
  }
  return is_factor;
}

bool is_safe_in_half(const Step& step, const std::vector<bool>& is_factor) {
  if (step.is({"pooling"})) {
    const auto type = step.attr<std::string>("pool_type", "");
    return type == "max" || type == "avg";
  }
  if (step.is({"sigmoid"})) return is_factor[step.outputs[0]];
  if (step.is({"multiply"})) return step.inputs[0] != step.inputs[1];
  return step.chain || only_moves(step) ||
         step.is({"concat", "stack", "adaptive_avg_pooling", "nearest_upsampling", "bilinear_resize", "add",
                  "add_n", "relu", "leaky_relu", "clip", "gelu"});
}

bool is_data(const Step& step, std::size_t i) {
  return step.inputs[i] != kNone &&
         (step.chain || !(input_def(*step.op, i).index || (i > 0 && cuts_to_shape(step))));
}

/// Unlike BatchNorm, a scale or a shift may take a result out of a half type's range or precision.
bool has_arithmetic(const Step& step) {
  return step.chain && std::ranges::any_of(step.chain->terms,
                                           [](const Term& term) { return term.kind != Term::Kind::batch_norm; });
}

/// Whether each value goes on to a layer through ops that stay half, and so must fit the half type anyway.
std::vector<bool> find_operands(const Program& program, const std::vector<bool>& is_factor) {
  std::vector<bool> is_operand(program.values.size());
  const auto is_constant = [&](ValueId id) { return id != kNone && program.values[id].is_constant; };
  for (const Step& step : std::views::reverse(program.steps)) {
    const bool passes_on = std::ranges::any_of(step.outputs, [&](ValueId id) -> bool { return is_operand[id]; }) &&
                           is_safe_in_half(step, is_factor) && !has_arithmetic(step) &&
                           std::ranges::none_of(step.inputs, is_constant);
    if (!is_layer(step) && !passes_on) continue;
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (is_data(step, i)) is_operand[step.inputs[i]] = true;
    }
  }
  return is_operand;
}

class Lowering {
 public:
  Lowering(Program& program, DType dtype)
      : program_(program), dtype_(dtype), is_lowered_(program.values.size()), converted_(program.values.size()) {}

  void run() {
    for (Step& step : program_.steps) {
      const bool lowers = can_lower(step);
      for (std::size_t i = 0; i < step.inputs.size(); ++i) {
        if (lowers && !is_data(step, i)) continue;
        step.inputs[i] = in_precision(step.inputs[i], lowers, step.name);
      }
      for (const ValueId id : step.outputs) {
        is_lowered_[id] = lowers && is_float32(id);
        if (is_lowered_[id]) program_.values[id].dtype = dtype_;
      }
      steps_.push_back(std::move(step));
    }
    for (ValueId& id : program_.outputs) id = in_precision(id, false, {});
    program_.steps = std::move(steps_);
  }

 private:
  /// As it was traced.
  bool is_float32(ValueId id) const {
    return id != kNone && (is_lowered_[id] || program_.values[id].dtype == DType::float32);
  }

  bool can_lower(const Step& step) const {
    if (step.is_opaque || step.outputs.empty() || program_.values[step.outputs[0]].is_constant) return false;
    if (has_arithmetic(step) && !is_operand_[step.outputs[0]]) return false;
    const bool converts = is_layer(step);
    if (!converts && !is_safe_in_half(step, is_factor_)) return false;
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (is_data(step, i) && !(converts ? is_float32(step.inputs[i]) : is_lowered_[step.inputs[i]])) return false;
    }
    return true;
  }

  ValueId in_precision(ValueId id, bool lowered, std::string_view name) {
    if (is_lowered_[id] == lowered) return id;
    if (converted_[id] == kNone) {
      const DType dtype = lowered ? dtype_ : DType::float32;
      converted_[id] = program_.add_like(id, dtype);
      steps_.push_back({.inputs = {id}, .outputs = {converted_[id]}, .name = name});
      steps_.back().become("cast", {{"dtype", dtype}});
    }
    return converted_[id];
  }

  Program& program_;
  DType dtype_;
  std::vector<bool> is_factor_ = find_factors(program_);
  std::vector<bool> is_operand_ = find_operands(program_, is_factor_);
  std::vector<bool> is_lowered_;
  std::vector<ValueId> converted_;  ///< The same value in the other precision.
  std::vector<Step> steps_;
};

}  // namespace

void lower_precision(Program& program, DType dtype) { Lowering(program, dtype).run(); }

}  // namespace ndrt::detail::plan
