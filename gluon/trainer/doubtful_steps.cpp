#include "gluon/trainer/doubtful_steps.h"

#include <ndrt/ops/creation.h>

#include <algorithm>

#include "gluon/trainer/trainer_impl.h"

namespace ndrt::detail {

void DoubtfulSteps::settle(TrainerImpl& trainer) {
  // The history has no bit for more. CUDA's own queue holds the host back at about this point too.
  if (steps_.size() == DoubtfulRates::kMostSteps) steps_.front().verdict.wait();
  while (!steps_.empty()) {
    const Step step = steps_.front();
    const Verdict::Outcome outcome = step.verdict.outcome();
    if (outcome == Verdict::Outcome::pending) return;
    steps_.erase(steps_.begin());
    const std::uint64_t bit = std::uint64_t{1} << steps_.size();
    const bool is_void = outcome == Verdict::Outcome::failed;
    for (Trainee& trainee : trainer.trainees) {
      // Before its first update a parameter has no states.
      if (is_void && (trainee.in_doubt & bit) != 0 && --trainee.state.updates == 0) trainee.state = {};
      trainee.in_doubt &= ~bit;
    }
    if (!is_void) continue;
    std::int64_t& num_update = OptimizerImpl::of(trainer.optimizer).settings.num_update;
    num_update -= std::min(step.advance, num_update);
    taken_back_ += step.advance;
    // A loop that never reads its loss would otherwise learn nothing, without a word.
    const std::optional<Error> unread = step.verdict.unread_error();
    if (unread && !std::exchange(has_warned_, true))
      warn(fmt::format("a step changed nothing, since a bad value spoiled its gradients: {}", unread->what()));
  }
}

void DoubtfulSteps::wait_and_settle(TrainerImpl& trainer) {
  for (const Step& step : steps_) step.verdict.wait();
  settle(trainer);
}

void DoubtfulSteps::judge(TrainerImpl& trainer, Arrays gradients, Context context) {
  if (!history_.defined()) history_ = zeros({}, context, DType::uint64);
  OptimizerImpl::of(trainer.optimizer).settle_steps = [weak = trainer.weak_from_this()] {
    const std::shared_ptr<TrainerImpl> owner = weak.lock();
    if (owner == nullptr) return;
    const std::unique_lock held(owner->mutex, std::try_to_lock);
    if (held && !owner->is_changing) owner->doubtful_steps.settle(*owner);
  };
  // A verdict moves the history, so nothing may fail once it is queued.
  steps_.reserve(DoubtfulRates::kMostSteps);
  steps_.push_back({Verdict::on(gradients, history_)});
  for (Trainee& trainee : trainer.trainees) trainee.in_doubt <<= 1;
}

DoubtfulRates DoubtfulSteps::begin_step(TrainerImpl& trainer, Arrays gradients, std::int64_t num_update,
                                        double rate) {
  const OptimizerImpl& optimizer = OptimizerImpl::of(trainer.optimizer);
  const auto doubted = std::ranges::find_if(gradients, may_be_spoiled);
  DoubtfulRates doubt{.formula = optimizer.rate_formula(), .is_judged = doubted != gradients.end()};
  if (!doubt.is_judged && steps_.empty()) return doubt;
  scheduled_rates_[num_update] = rate;
  std::erase_if(scheduled_rates_, [&](const auto& asked) {
    return asked.first > num_update || asked.first < num_update - DoubtfulRates::kMostSteps;
  });
  for (std::int64_t voided = 0; voided <= std::ssize(steps_); ++voided) {
    const auto asked = scheduled_rates_.find(num_update - voided);
    doubt.base_rates[voided] =
        optimizer.schedule != nullptr && asked != scheduled_rates_.end() ? asked->second : rate;
  }
  doubt.earlier = ((std::uint64_t{1} << steps_.size()) - 1) << (doubt.is_judged ? 1 : 0);
  if (doubt.is_judged) judge(trainer, gradients, doubted->context());
  return doubt;
}

}  // namespace ndrt::detail
