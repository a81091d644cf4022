#include <ndrt/ops/creation.h>

#include "gluon/trainer/step.h"
#include "ops/internal/promotion.h"
#include "params/internal/narrowing.h"
#include "runtime/internal/reentry.h"

namespace ndrt::detail {

std::int64_t next_num_update(const TrainerImpl& trainer, std::span<const StepParameter* const> parameters) {
  const std::int64_t begin = trainer.settings().common().begin_num_update;
  std::int64_t most = trainer.settings().num_update;
  for (const StepParameter* parameter : parameters)
    most = std::max(most, begin + parameter->kept->state.updates + 1);
  return most;
}

std::vector<NDArray> gradients_of(std::span<const StepParameter* const> parameters) {
  std::vector<NDArray> gradients;
  gradients.reserve(parameters.size());
  for (const StepParameter* parameter : parameters)
    gradients.push_back(leaf_of(parameter->snapshot->copies[0])->grad());
  return gradients;
}

PreparedUpdate::PreparedUpdate(TrainerImpl& trainer, std::span<const StepParameter* const> parameters, double rate)
    : trainer_(trainer),
      settings_(trainer.settings()),
      options_(settings_.common()),
      parameters_(parameters),
      rate_(rate),
      num_update_(next_num_update(trainer, parameters)) {
  const OptimizerDef& record = settings_.record();
  std::vector<std::size_t> indices;
  if (depends_on_order(options_.settings.rule)) {
    for (const StepParameter* parameter : parameters) indices.push_back(parameter->kept->index);
    std::ranges::sort(indices);
  }
  next_states_.reserve(parameters.size());
  for (const StepParameter* parameter : parameters) {
    const ParameterImpl& snapshot = *parameter->snapshot;
    const ParameterState& state = next_states_.emplace_back(next_state(*parameter));
    const NDArray& weight = snapshot.copies[0];
    Launch& launch = launch_on(weight.context());
    launch.arrays.push_back(lend(weight));
    launch.arrays.push_back(leaf_of(weight)->grad());
    for (std::size_t i = 0; i <= record.states.size(); ++i) launch.arrays.push_back(lend(state.arrays[i]));
    launch.terms.push_back({snapshot.lr_mult, options_.wd * snapshot.wd_mult,
                            options_.begin_num_update + state.updates, parameter->kept->pending_steps});
    if (indices.empty()) continue;
    const auto position = std::ranges::lower_bound(indices, parameter->kept->index) - indices.begin();
    launch.positions.push_back(static_cast<int>(position));
  }
}

/// The state that the update will write: with the arrays that the rule needs, which follow a `cast` or a
/// `reset_ctx`.
ParameterState PreparedUpdate::next_state(const StepParameter& parameter) const {
  ParameterState state = parameter.kept->state;
  ++state.updates;
  const NDArray& weight = parameter.snapshot->copies[0];
  const DType dtype = widened(weight.dtype());
  const bool is_half = dtype != weight.dtype();
  for (int i = 0; i <= std::ssize(settings_.record().states); ++i) {
    NDArray& array = state.arrays[i];
    const bool is_needed =
        i == 0 ? is_half && options_.multi_precision : i <= states_in_use(options_.settings.rule);
    if (!is_needed) {
      array = NDArray();
    } else if (!array.defined() || array.shape() != weight.shape()) {
      // The update takes the weight in place of a master that does not round to it.
      array = zeros(weight.shape(), weight.context(), dtype);
    } else if (array.dtype() != dtype || array.context() != weight.context()) {
      require_fit(array, dtype, parameter.snapshot->name);
      array = with_dtype(array, dtype).as_in_context(weight.context());
    }
  }
  if (is_half && !options_.multi_precision && !std::exchange(trainer_.has_warned_of_precision, true)) {
    warn(fmt::format("parameter '{}' is {}, which loses small updates; set the optimizer's multi_precision",
                     parameter.snapshot->name, weight.dtype()));
  }
  return state;
}

PreparedUpdate::Launch& PreparedUpdate::launch_on(Context context) {
  const auto found = std::ranges::find(launches_, context, &Launch::context);
  if (found != launches_.end()) return *found;
  Launch& launch = launches_.emplace_back(Launch{context});
  launch.arrays.reserve(parameters_.size() * (kFirstState + settings_.record().states.size()) + 1);
  launch.terms.reserve(parameters_.size());
  return launch;
}

/// Gives the launches the skip history, if this step or an earlier one is pending.
StepRates PreparedUpdate::begin_step() {
  PendingSteps& pending = trainer_.pending_steps;
  const StepRates rates = pending.begin_step(trainer_, gradients_of(parameters_), num_update_, rate_);
  if (pending.empty()) return rates;
  for (Launch& launch : launches_) {
    for (RateTerms& terms : launch.terms) terms.pending_steps <<= rates.own_bit;
    launch.arrays.push_back(pending.skip_history().as_in_context(launch.context));
  }
  return rates;
}

void PreparedUpdate::apply(double batch_size) {
  const StepRates rates = begin_step();
  const Inside updating(trainer_.is_updating);
  trainer_.leaves_out_batch = false;
  RuleSettings rule = options_.settings;
  rule.rescale /= batch_size;
  const auto count = static_cast<int>(parameters_.size());
  for (const Launch& launch : launches_)
    update_weights(launch.arrays, {rule, &rates, launch.terms, launch.positions, count});
  if (rates.own_bit != 0) trainer_.pending_steps.count(num_update_ - settings_.num_update);
  settings_.num_update = num_update_;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const StepParameter& parameter = *parameters_[i];
    parameter.kept->pending_steps |= rates.own_bit;
    parameter.kept->state = std::move(next_states_[i]);
    for (const NDArray& copy : parameter.snapshot->copies) leaf_of(copy)->grad_is_fresh = false;
    if (trainer_.group != nullptr) parameter.mark_synchronized();
  }
  for (const StepParameter* parameter : parameters_) parameter->fill_copies_from_first();
}

}  // namespace ndrt::detail
