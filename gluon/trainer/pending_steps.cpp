
#include <ndrt/ops/creation.h>

#include "gluon/trainer/trainer_impl.h"

namespace ndrt::detail {

void PendingSteps::settle(TrainerImpl& trainer) {
  // The skip history has no bit for more. CUDA's own queue holds the host back at about this point too.
  if (steps_.size() == StepRates::kMostPendingSteps) steps_.front().check.wait();
  while (!steps_.empty()) {
    const Pending step = steps_.front();
    const CombinedCheck::Outcome outcome = step.check.outcome();
    if (outcome == CombinedCheck::Outcome::pending) return;
    steps_.erase(steps_.begin());
    const std::uint64_t bit = std::uint64_t{1} << steps_.size();
    const bool was_skipped = outcome == CombinedCheck::Outcome::failed;
    for (KeptParameter& kept : trainer.parameters) {
      // Before its first update a parameter has no states.
      if (was_skipped && (kept.pending_steps & bit) != 0 && --kept.state.updates == 0) kept.state = {};
      kept.pending_steps &= ~bit;
    }
    if (!was_skipped) continue;
    std::int64_t& num_update = trainer.settings().num_update;
    num_update -= std::min(step.advance, num_update);
    taken_back_ += step.advance;
    // A loop that never reads its loss would otherwise learn nothing, without a word.
    const std::optional<Error> unread = step.check.unread_error();
    if (unread && !std::exchange(has_warned_, true))
      warn(fmt::format("a step changed nothing, since a bad value spoiled its gradients: {}", unread->what()));
  }
}

void PendingSteps::wait_and_settle(TrainerImpl& trainer) {
  for (const Pending& step : steps_) step.check.wait();
  settle(trainer);
}

void PendingSteps::add(TrainerImpl& trainer, Arrays gradients, Context context) {
  if (!skip_history_.defined()) skip_history_ = zeros({}, context, DType::uint64);
  OptimizerImpl::of(trainer.optimizer).settle_steps = [weak = trainer.weak_from_this()] {
    const std::shared_ptr<TrainerImpl> owner = weak.lock();
    if (owner == nullptr) return;
    const std::unique_lock held(owner->mutex, std::try_to_lock);
    if (held && !owner->is_changing) owner->pending_steps.settle(*owner);
  };
  // The check shifts the skip history, so nothing may fail once it is queued.
  steps_.reserve(StepRates::kMostPendingSteps);
  steps_.push_back({CombinedCheck::on(gradients, skip_history_)});
  for (KeptParameter& kept : trainer.parameters) kept.pending_steps <<= 1;
}

bool PendingSteps::must_skip(TrainerImpl& trainer, Arrays gradients) {
  const auto spoiled = std::ranges::find_if(gradients, may_be_spoiled);
  if (spoiled == gradients.end()) return false;
  add(trainer, gradients, spoiled->context());
  const CombinedCheck check = steps_.back().check;
  wait_and_settle(trainer);
  return check.outcome() == CombinedCheck::Outcome::failed;
}

StepRates PendingSteps::begin_step(TrainerImpl& trainer, Arrays gradients, std::int64_t num_update, double rate) {
  const auto spoiled = std::ranges::find_if(gradients, may_be_spoiled);
  StepRates rates{.own_bit = spoiled != gradients.end() ? 1U : 0U, .learning_rates = {rate}};
  if (rates.own_bit == 0 && steps_.empty()) return rates;
  scheduled_rates_[num_update] = rate;
  std::erase_if(scheduled_rates_, [&](const auto& asked) {
    return asked.first > num_update || asked.first < num_update - StepRates::kMostPendingSteps;
  });
  const bool has_schedule = OptimizerImpl::of(trainer.optimizer).schedule != nullptr;
  for (std::int64_t skipped = 1; skipped <= std::ssize(steps_); ++skipped) {
    const auto asked = scheduled_rates_.find(num_update - skipped);
    rates.learning_rates[skipped] = has_schedule && asked != scheduled_rates_.end() ? asked->second : rate;
  }
  rates.earlier_bits = ((std::uint64_t{1} << steps_.size()) - 1) << rates.own_bit;
  if (rates.own_bit != 0) add(trainer, gradients, spoiled->context());
  return rates;
}

}  // namespace ndrt::detail
