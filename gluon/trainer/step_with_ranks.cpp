// How the ranks come to prepare the same step. Each prepares it for its own fresh gradients, and one handshake
// shows that all have done so alike. Only if they have not, or a weight was set, do they exchange more.

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/runtime/from_host.h>

#include "gluon/trainer/step.h"

namespace ndrt::detail {

void Step::broadcast_weights(const std::vector<const StepParameter*>& parameters) {
  if (parameters.empty()) return;
  std::vector<NDArray> weights;
  for (const StepParameter* parameter : parameters) weights.push_back(parameter->snapshot->copies[0]);
  distributed::broadcast(weights);
  for (const StepParameter* parameter : parameters) {
    parameter->fill_copies_from_first();
    parameter->mark_synchronized();
  }
}

void Step::prepare_with_ranks(const std::function<void()>& first) {
  Group& group = *trainer_.group;
  NDArray flags;  // For each parameter, whether it is selected, and whether its weight has changed.
  Group::StepSummary summary;
  const auto prepare_alone = [&] {
    const std::int64_t num_update = trainer_.settings().num_update + trainer_.pending_steps.taken_back();
    const double next_rate = OptimizerImpl::of(trainer_.optimizer).rate_at(num_update + 1);
    first();
    select_parameters();
    prepare();
    std::vector<std::int32_t> own(2 * parameters_.size());
    for (const StepParameter* parameter : selected_) own[2 * (parameter - parameters_.data())] = 1;
    bool has_changed = false;
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      own[2 * i + 1] = parameters_[i].has_changed_since_synchronized() ? 1 : 0;
      has_changed |= own[2 * i + 1] != 0;
    }
    flags = array(own, cpu());
    summary = {trainer_.leaves_out_batch ? 0 : request_.batch_size,
               has_changed ? 0 : fingerprint_of(describe_selection())};
    return describe_settings(num_update, next_rate);
  };
  group.handshake(request_.call, std::ref(prepare_alone), &summary);
  batch_size_ = summary.batch_size;
  if (summary.selection != 0) return;

  group.sum(flags);
  update_.reset();
  allreduce_.reset();
  sums_.clear();
  selected_.clear();
  const auto* const counts = flags.data<std::int32_t>();
  std::vector<const StepParameter*> changed;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    if (counts[2 * i] > 0) selected_.push_back(&parameters_[i]);
    if (counts[2 * i + 1] > 0) changed.push_back(&parameters_[i]);
  }
  const auto is_late = [](const StepParameter* parameter) { return !parameter->kept->was_ever_synchronized; };
  if (!selected_.empty() && std::ranges::any_of(changed, is_late)) {
    broadcast_late_weights(changed);
  } else {
    broadcast_weights(changed);
  }
  group.handshake(request_.call, [&] {
    prepare();
    return describe_selection();
  });
}

/// All that must be the same for the ranks to keep the same weights.
std::string Step::describe_settings(std::int64_t num_update, double next_rate) const {
  const OptimizerSettings& settings = trainer_.settings();
  std::string text = fmt::format("the optimizer {}\nnum_update {}\n", trainer_.optimizer_name(), num_update);
  const bool is_ordered = depends_on_order(settings.common().settings.rule);
  for (const Field& field : settings.record().settings)
    text += fmt::format("{} {}\n", field.name, to_string(settings.get(field)));
  text += fmt::format("a next learning rate of {}\n", next_rate);
  for (const StepParameter& entry : parameters_) {
    const ParameterImpl& parameter = *entry.snapshot;
    const char* place = parameter.copies.empty() ? "no values" : parameter.contexts[0].is_gpu() ? "GPU" : "CPU";
    text += fmt::format("parameter {:?} (shape {}, {}, {}, {}, lr_mult {}, wd_mult {})\n", parameter.name,
                        parameter.shape, parameter.dtype, place, entry.is_trained() ? "trained" : "frozen",
                        parameter.lr_mult, parameter.wd_mult);
    if (is_ordered) text += fmt::format("{:?} as parameter {}\n", parameter.name, entry.kept->index);
  }
  return text;
}

std::string Step::describe_selection() const {
  std::string text;
  for (const StepParameter* parameter : selected_)
    text += fmt::format("a fresh gradient of {:?}\n", parameter->snapshot->name);
  return allreduce_ ? text + allreduce_->description() : text;
}

/// For weights that got their values after the trainer was made, as deferred ones do. A rank that drew other values
/// has computed the gradients of another model, so its batch is left out.
void Step::broadcast_late_weights(const std::vector<const StepParameter*>& changed) {
  Group& group = *trainer_.group;
  std::vector<NDArray> drawn;
  group.handshake(request_.call, [&] {
    for (const StepParameter* parameter : changed) drawn.push_back(parameter->snapshot->copies[0].copy());
    return "";
  });
  broadcast_weights(changed);
  Group::StepSummary summary;
  const auto drop_gradients = [&] {
    for (std::size_t i = 0; i < changed.size() && group.rank() != 0; ++i)
      trainer_.leaves_out_batch |= sum(drawn[i] != changed[i]->snapshot->copies[0]).item<std::int64_t>() > 0;
    for (const StepParameter* parameter : selected_) {
      if (trainer_.leaves_out_batch) parameter->kept->parameter.zero_grad();
    }
    summary.batch_size = trainer_.leaves_out_batch ? 0 : request_.batch_size;
    return "";
  };
  group.handshake(request_.call, std::ref(drop_gradients), &summary);
  batch_size_ = summary.batch_size;
}

}  // namespace ndrt::detail
