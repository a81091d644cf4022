#include "gluon/trainer/step.h"

#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>

#include <cmath>

#include "ops/internal/promotion.h"
#include "runtime/internal/reentry.h"

namespace ndrt::detail {
namespace {

/// The sum of the fresh gradients, on the first context. It is a new array, unless there is nothing to add.
NDArray sum_over_contexts(const ParameterImpl& parameter) {
  NDArray first = leaf_of(parameter.copies[0])->grad();
  if (parameter.copies.size() == 1 && is_fresh(parameter.copies[0])) return first;
  const NDArray total = zeros(first.shape(), first.context(), widened(first.dtype()));
  for (const NDArray& copy : parameter.copies) {
    if (is_fresh(copy)) total += leaf_of(copy)->grad().as_in_context(first.context());
  }
  return with_dtype(total, first.dtype());
}

}  // namespace

Step::Step(TrainerImpl& trainer, const StepRequest& request)
    : trainer_(trainer),
      request_(request),
      held_(trainer, request.call),
      group_held_(Group::lock(trainer.group)),
      batch_size_(request.batch_size) {
  trainer.pending_steps.settle(trainer);
}

void Step::run(const std::function<void()>& first) {
  if (trainer_.group == nullptr) {
    first();
    select_parameters();
    prepare();
  } else {
    prepare_with_ranks(first);
  }
  check_batch_size(batch_size_ > 0, batch_size_);
  if (request_.sums_gradients) sum_gradients();
  if (update_) update_->apply(batch_size_);
  if (request_.updates && trainer_.custom_rule) apply_custom_rule(*trainer_.custom_rule);
}

void Step::take_snapshots() {
  parameters_.resize(trainer_.parameters.size());
  for (std::size_t i = 0; i < parameters_.size(); ++i)
    parameters_[i] = {&trainer_.parameters[i], snapshot_of(trainer_.parameters[i].parameter)};
}

void Step::check_gradients() const {
  std::optional<Context> checked;
  for (const StepParameter& entry : parameters_) {
    const ParameterImpl& parameter = *entry.snapshot;
    // A layer that has never run has not made its parameters yet.
    if (!entry.is_trained() || (request_.allow_stale && parameter.is_deferred())) continue;
    parameter.require_values();
    for (const NDArray& copy : parameter.copies) {
      if (leaf_of(copy) == nullptr) {
        fail(ErrorKind::state,
             "{}: the data of parameter '{}' was replaced, or was given a null grad_req; set the parameter's own",
             request_.call, parameter.name);
      }
      if (!request_.allow_stale && !is_fresh(copy)) {
        fail(
            ErrorKind::state,
            "{}: no backward has written the gradient of parameter '{}' on {} since the last step, so the loss did "
            "not use it; if that is meant, pass ignore_stale_grad, or set its grad_req to null",
            request_.call, parameter.name, copy.context());
      }
      if (std::exchange(checked, copy.context()) != copy.context())
        DeviceCall(copy.context()).refuse_in_capture("step a trainer, whose rates each launch would repeat,");
    }
  }
}

void Step::check_batch_size(bool is_large_enough, double batch_size) const {
  if (request_.updates && !(std::isfinite(batch_size) && is_large_enough))
    fail(ErrorKind::value, "{}: expected a finite batch_size above 0, got {}", request_.call, batch_size);
}

void Step::select_parameters() {
  take_snapshots();
  check_batch_size(request_.batch_size >= 0, request_.batch_size);  // One rank of several may have an empty batch.
  if (request_.sums_gradients || request_.updates) check_gradients();
  selected_.reserve(parameters_.size());
  for (const StepParameter& parameter : parameters_) {
    if (parameter.has_fresh_gradient()) selected_.push_back(&parameter);
  }
}

/// A schedule is the user's code, and may freeze or change parameters.
double Step::ask_schedule() {
  const OptimizerImpl& optimizer = OptimizerImpl::of(trainer_.optimizer);
  const bool has_schedule = optimizer.schedule != nullptr;
  const double rate = optimizer.rate_at(next_num_update(trainer_, selected_));
  if (!has_schedule) return rate;
  take_snapshots();
  check_gradients();
  // With other ranks, the fresh gradient may be theirs.
  std::erase_if(selected_, [&](const StepParameter* parameter) {
    return trainer_.group == nullptr ? !parameter->has_fresh_gradient()
                                     : !parameter->is_trained() || parameter->snapshot->copies.empty();
  });
  return rate;
}

void Step::prepare() {
  if (request_.updates && !trainer_.custom_rule) {
    const double rate = selected_.empty() ? 0 : ask_schedule();
    update_.emplace(trainer_, selected_, rate);
  }
  if (!request_.sums_gradients) return;
  sums_.reserve(selected_.size());
  for (const StepParameter* parameter : selected_) sums_.push_back(sum_over_contexts(*parameter->snapshot));
  if (trainer_.group != nullptr) allreduce_.emplace(sums_, std::nullopt).prepare(*trainer_.group);
}

void Step::sum_gradients() {
  if (allreduce_) allreduce_->run(*trainer_.group);
  for (std::size_t i = 0; i < selected_.size(); ++i) {
    for (const NDArray& copy : selected_[i]->snapshot->copies) {
      const NDArray grad = leaf_of(copy)->grad();
      if (&ArrayImpl::of(grad) != &ArrayImpl::of(sums_[i])) sums_[i].copyto(grad);
    }
  }
}

/// If the rule throws, the parameters that it has not updated keep their fresh gradients.
void Step::apply_custom_rule(const CustomRule& rule) {
  std::ranges::sort(selected_, {}, [](const StepParameter* parameter) { return parameter->kept->index; });
  const std::vector<NDArray> gradients = gradients_of(selected_);
  const bool is_skipped = trainer_.pending_steps.must_skip(trainer_, gradients);
  const Inside updating(trainer_.is_updating);
  trainer_.leaves_out_batch = false;
  for (std::size_t i = 0; i < selected_.size(); ++i) {
    const StepParameter& parameter = *selected_[i];
    const std::vector<NDArray>& copies = parameter.snapshot->copies;
    if (!is_skipped) rule.update(parameter.kept->index, copies[0], gradients[i], batch_size_);
    for (const NDArray& copy : copies) {
      if (leaf_of(copy) != nullptr) leaf_of(copy)->grad_is_fresh = false;
    }
    parameter.fill_copies_from_first();
  }
  // The rule may draw random numbers, which differ between the ranks.
  if (trainer_.group != nullptr) broadcast_weights(selected_);
}

}  // namespace ndrt::detail
