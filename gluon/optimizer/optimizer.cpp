#include <cmath>

#include "gluon/optimizer/optimizer_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {

double choose_base_rate(std::optional<double> learning_rate, double base_lr) {
  if (learning_rate && *learning_rate != base_lr && base_lr != lr_scheduler::LRScheduler::kDefaultBaseLr) {
    warn(fmt::format("the optimizer's learning_rate of {} replaces the schedule's base_lr of {}; give only one",
                     *learning_rate, base_lr));
  }
  return learning_rate.value_or(base_lr);
}

double OptimizerImpl::rate_at(std::int64_t num_update) const {
  // Held, since a schedule may put another in its place.
  const auto running = schedule;
  const double rate = running ? (*running)(num_update) : settings.common().learning_rate;
  if (!(rate >= 0 && std::isfinite(rate)))
    fail(ErrorKind::value, "the schedule gave a learning rate of {} for update {}", rate, num_update);
  return rate;
}

}  // namespace detail

namespace optimizer {

Optimizer::Optimizer(std::string_view name) : Optimizer(name, nullptr, std::nullopt, {}) {}

Optimizer::Optimizer(std::string_view name, const void* options, std::optional<double> learning_rate,
                     const lr_scheduler::LRScheduler& schedule)
    : impl_(std::make_shared<detail::OptimizerImpl>(
          detail::OptimizerImpl{detail::OptimizerSettings(detail::find_optimizer(name), options)})) {
  if (!schedule) return;
  const double base_lr = detail::choose_base_rate(learning_rate, schedule.base_lr());
  set("learning_rate", base_lr);
  set_lr_scheduler(schedule.with_base_lr(base_lr));
}

Attr Optimizer::get(std::string_view setting) const {
  return impl_->settings.get(impl_->settings.field_named(setting));
}

void Optimizer::set(std::string_view setting, const Attr& value) const {
  impl_->settings.set(impl_->settings.field_named(setting), value);
}

double Optimizer::learning_rate() const { return impl_->rate_at(num_update()); }

void Optimizer::set_learning_rate(double learning_rate) const {
  if (impl_->schedule) {
    detail::fail(ErrorKind::state,
                 "set_learning_rate: the optimizer's lr_scheduler sets the rate; make one without a schedule");
  }
  set("learning_rate", learning_rate);
}

void Optimizer::set_lr_scheduler(const lr_scheduler::LRScheduler& schedule) const {
  impl_->schedule = schedule ? std::make_shared<lr_scheduler::LRScheduler>(schedule) : nullptr;
}

double Optimizer::wd() const { return impl_->settings.common().wd; }

std::int64_t Optimizer::num_update() const {
  impl_->settle_steps();
  return impl_->settings.num_update;
}

void Optimizer::set_num_update(std::int64_t num_update) const {
  impl_->settle_steps();
  impl_->settings.set_num_update(num_update);
}

}  // namespace optimizer
}  // namespace ndrt
