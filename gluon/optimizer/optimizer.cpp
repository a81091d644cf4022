#include <cmath>
#include <limits>

#include "gluon/internal/optimizer_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

/// Adds what every options struct has to `settings`.
template <class Options>
std::shared_ptr<OptimizerImpl> make_optimizer(OptimizerKind kind, double default_rate, const Options& options,
                                              OptimizerSettings settings) {
  const lr_scheduler::LRScheduler& schedule = options.lr_scheduler;
  settings.learning_rate = schedule ? choose_base_rate(options.learning_rate, schedule.base_lr())
                                    : options.learning_rate.value_or(default_rate);
  settings.wd = options.wd;
  settings.rescale_grad = options.rescale_grad;
  settings.clip_gradient = options.clip_gradient;
  settings.multi_precision = options.multi_precision;
  settings.num_update = settings.begin_num_update = options.begin_num_update;
  settings.check();
  return std::make_shared<OptimizerImpl>(OptimizerImpl{
      kind, settings,
      schedule ? std::make_shared<lr_scheduler::LRScheduler>(schedule.with_base_lr(settings.learning_rate))
               : nullptr});
}

std::shared_ptr<OptimizerImpl> make_adam(OptimizerKind kind, const optimizer::AdamOptions& options) {
  return make_optimizer(kind, 0.001, options,
                        {.beta1 = options.beta1, .beta2 = options.beta2, .epsilon = options.epsilon});
}

}  // namespace

double choose_base_rate(std::optional<double> learning_rate, double base_lr) {
  if (learning_rate && *learning_rate != base_lr && base_lr != lr_scheduler::LRScheduler::kDefaultBaseLr) {
    warn(fmt::format("the optimizer's learning_rate of {} replaces the schedule's base_lr of {}; give only one",
                     *learning_rate, base_lr));
  }
  return learning_rate.value_or(base_lr);
}

void OptimizerSettings::check() const {
  for (const auto& [name, member] : kRealSettings) {
    const double value = this->*member;
    const bool is_beta = member == &OptimizerSettings::beta1 || member == &OptimizerSettings::beta2;
    // A negative scale climbs the gradient, and an infinite limit is none.
    if (member == &OptimizerSettings::rescale_grad && std::isfinite(value)) continue;
    if (member == &OptimizerSettings::clip_gradient && value >= 0) continue;
    if (!(value >= 0 && std::isfinite(value)) || (is_beta && value >= 1)) {
      fail(ErrorKind::value, "optimizer: expected {} to be {}, got {}", name,
           is_beta ? "0 or more and below 1" : "finite and not negative", value);
    }
  }
  for (const std::int64_t count : {begin_num_update, num_update}) {
    if (count < 0 || count > kMostUpdates)
      fail(ErrorKind::value, "optimizer: expected a number of updates from 0 to 2^60, got {}", count);
  }
}

std::string OptimizerImpl::name() const {
  constexpr const char* kNames[] = {"sgd", "adam", "adamw"};
  return kNames[static_cast<int>(kind)];
}

double OptimizerImpl::rate_at(std::int64_t num_update) const {
  // Held, since a schedule may put another in its place.
  const auto running = schedule;
  const double rate = running ? (*running)(num_update) : settings.learning_rate;
  if (!(rate >= 0 && std::isfinite(rate)))
    fail(ErrorKind::value, "the schedule gave a learning rate of {} for update {}", rate, num_update);
  return rate;
}

UpdateRule OptimizerImpl::rule() const {
  if (kind != OptimizerKind::sgd) return UpdateRule::adam;
  return settings.momentum == 0 ? UpdateRule::sgd : UpdateRule::sgd_with_momentum;
}

UpdateConstants OptimizerImpl::constants(double batch_size) const {
  return {.rescale = settings.rescale_grad / batch_size,
          .clip = settings.clip_gradient == 0 ? std::numeric_limits<double>::infinity() : settings.clip_gradient,
          .beta1 = kind == OptimizerKind::sgd ? settings.momentum : settings.beta1,
          .beta2 = settings.beta2};
}

RateFormula OptimizerImpl::rate_formula() const {
  return {kind != OptimizerKind::sgd, kind == OptimizerKind::adamw, settings.beta1, settings.beta2,
          settings.epsilon};
}

}  // namespace detail

namespace optimizer {

using detail::OptimizerKind;
using detail::OptimizerSettings;

double Optimizer::learning_rate() const { return impl_->rate_at(num_update()); }
double Optimizer::wd() const { return impl_->settings.wd; }
std::int64_t Optimizer::num_update() const { return impl_->current_settings().num_update; }

void Optimizer::set_learning_rate(double learning_rate) const {
  if (impl_->schedule) {
    detail::fail(ErrorKind::state,
                 "set_learning_rate: the optimizer's lr_scheduler sets the rate; make one without a schedule");
  }
  impl_->change_settings([&](OptimizerSettings& settings) { settings.learning_rate = learning_rate; });
}

void Optimizer::set_wd(double wd) const {
  impl_->change_settings([&](OptimizerSettings& settings) { settings.wd = wd; });
}

SGD::SGD(const SGDOptions& options)
    : Optimizer(detail::make_optimizer(OptimizerKind::sgd, 0.01, options, {.momentum = options.momentum})) {}

Adam::Adam(const AdamOptions& options) : Optimizer(detail::make_adam(OptimizerKind::adam, options)) {}
AdamW::AdamW(const AdamOptions& options) : Optimizer(detail::make_adam(OptimizerKind::adamw, options)) {}

}  // namespace optimizer
}  // namespace ndrt
