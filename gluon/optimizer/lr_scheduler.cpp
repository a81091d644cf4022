#include <ndrt/gluon/lr_scheduler.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/internal/fail.h"

namespace ndrt::lr_scheduler {
namespace {

using detail::fail;
using Curve = LRScheduler::Curve;

void check_rate(const char* name, double rate) {
  if (!(rate >= 0 && std::isfinite(rate)))
    fail(ErrorKind::value, "lr_scheduler: expected a finite {} of 0 or more, got {}", name, rate);
}

void check_factor(double factor) {
  if (!(factor >= 0 && factor <= 1))
    fail(ErrorKind::value, "lr_scheduler: expected a factor from 0 to 1, got {}", factor);
}

/// The first drops are taken one by one, which gives MXNet's rates to the last bit. A power bounds the time.
double lowered(double rate, double factor, std::int64_t drops) {
  const std::int64_t singly = std::min<std::int64_t>(drops, 100);
  for (std::int64_t i = 0; i < singly; ++i) rate *= factor;
  return rate * std::pow(factor, drops - singly);
}

Curve factor_curve(std::int64_t step, const FactorOptions& options) {
  if (step < 1) fail(ErrorKind::value, "lr_scheduler: expected a step of 1 or more, got {}", step);
  check_factor(options.factor);
  check_rate("stop_factor_lr", options.stop_factor_lr);
  return [step, options](std::int64_t num_update, double base_lr) {
    const std::int64_t drops = (num_update - 1) / step;
    return drops <= 0 ? base_lr : std::max(lowered(base_lr, options.factor, drops), options.stop_factor_lr);
  };
}

Curve multi_factor_curve(const std::vector<std::int64_t>& steps, double factor) {
  if (steps.empty() || steps[0] < 1 || std::ranges::adjacent_find(steps, std::greater_equal()) != steps.end())
    fail(ErrorKind::value, "lr_scheduler: expected rising steps from 1 on, got [{}]", fmt::join(steps, ", "));
  check_factor(factor);
  return [steps, factor](std::int64_t num_update, double base_lr) {
    return lowered(base_lr, factor, std::ranges::lower_bound(steps, num_update) - steps.begin());
  };
}

/// `height` takes the share of the way from the warm-up to `max_update`, and falls from 1 to 0.
template <class Height>
Curve falling_curve(std::int64_t max_update, double final_lr, const Warmup& warmup, Height height) {
  if (max_update < 1 || max_update <= warmup.steps) {
    fail(ErrorKind::value, "lr_scheduler: expected a max_update above 0 and above the {} warm-up steps, got {}",
         warmup.steps, max_update);
  }
  check_rate("final_lr", final_lr);
  return [=, first = warmup.steps](std::int64_t num_update, double base_lr) {
    const auto done = static_cast<double>(std::min(num_update, max_update) - first);
    return final_lr + (base_lr - final_lr) * height(done / static_cast<double>(max_update - first));
  };
}

}  // namespace

LRScheduler::LRScheduler(Curve curve, double base_lr, const Warmup& warmup)
    : curve_(std::move(curve)), base_lr_(base_lr), warmup_(warmup) {
  check_rate("base_lr", base_lr);
  check_rate("warmup_begin_lr", warmup.begin_lr);
  if (warmup.steps < 0)
    fail(ErrorKind::value, "lr_scheduler: expected 0 or more warm-up steps, got {}", warmup.steps);
  if (warmup.begin_lr > base_lr)
    fail(ErrorKind::value, "lr_scheduler: the warm-up begins at {}, above the base_lr of {}", warmup.begin_lr,
         base_lr);
}

double LRScheduler::operator()(std::int64_t num_update) const {
  if (num_update < 0)
    fail(ErrorKind::value, "lr_scheduler: expected a num_update of 0 or more, got {}", num_update);
  if (num_update >= warmup_.steps) return curve_ ? curve_(num_update, base_lr_) : base_lr_;
  if (warmup_.mode == WarmupMode::constant) return warmup_.begin_lr;
  return warmup_.begin_lr +
         (base_lr_ - warmup_.begin_lr) * static_cast<double>(num_update) / static_cast<double>(warmup_.steps);
}

FactorScheduler::FactorScheduler(std::int64_t step, const FactorOptions& options)
    : LRScheduler(factor_curve(step, options), options.base_lr, options.warmup) {}

MultiFactorScheduler::MultiFactorScheduler(const std::vector<std::int64_t>& steps,
                                           const MultiFactorOptions& options)
    : LRScheduler(multi_factor_curve(steps, options.factor), options.base_lr, options.warmup) {}

PolyScheduler::PolyScheduler(std::int64_t max_update, const PolyOptions& options)
    : LRScheduler(falling_curve(max_update, options.final_lr, options.warmup,
                                [power = options.pwr](double share) { return std::pow(1 - share, power); }),
                  options.base_lr, options.warmup) {
  check_rate("pwr", options.pwr);
}

CosineScheduler::CosineScheduler(std::int64_t max_update, const CosineOptions& options)
    : LRScheduler(falling_curve(max_update, options.final_lr, options.warmup,
                                [](double share) { return (1 + std::cos(std::numbers::pi * share)) / 2; }),
                  options.base_lr, options.warmup) {}

}  // namespace ndrt::lr_scheduler
