// An optimizer's settings, and the handle to those.

#include <algorithm>

#include "gluon/optimizer/optimizer_impl.h"
#include "params/internal/text.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

void check_count(std::int64_t count) {
  if (count < 0 || count > kMostUpdates)
    fail(ErrorKind::value, "optimizer: expected a number of updates from 0 to 2^60, got {}", count);
}

/// What a setting keeps for `value`, which has the field's type.
Attr checked(const OptimizerDef& record, std::string_view name, const Attr& value) {
  if (name == "begin_num_update") check_count(std::get<std::int64_t>(value.value()));
  if (name == "learning_rate" && std::holds_alternative<std::monostate>(value.value())) return record.default_rate;
  const auto* real = std::get_if<double>(&value.value());
  if (real == nullptr) return value;
  if (name.starts_with("clip_") && *real >= 0) return *real == 0 ? Attr() : value;
  const bool is_fraction = std::ranges::count(record.fractions, name) > 0;
  // A negative scale climbs the gradient.
  if (!std::isfinite(*real) || (*real < 0 && name != "rescale_grad") || (is_fraction && *real >= 1)) {
    fail(ErrorKind::value, "optimizer: expected {} to be {}, got {}", name,
         is_fraction ? "0 or more and below 1" : "finite and not negative", *real);
  }
  return value;
}

}  // namespace

const OptimizerDef& find_optimizer(std::string_view name) {
  std::vector<std::string_view> names;
  for (const OptimizerDef& record : list_optimizers()) {
    if (lower_case(names.emplace_back(record.name)) == lower_case(name)) return record;
  }
  fail(ErrorKind::value, "ndrt lacks the optimizer '{}': it has {}", printable(name), fmt::join(names, ", "));
}

OptimizerSettings::OptimizerSettings(const OptimizerDef& record, const void* options)
    : record_(&record), options_(record.options.create(options)) {
  for (const Field& field : record.settings)
    field.set(field, options_.get(), checked(record, field.name, get(field)));
  num_update = common().begin_num_update;
}

const Field& OptimizerSettings::field_named(std::string_view name) const {
  const auto found = std::ranges::find(record_->settings, name, &Field::name);
  if (found == record_->settings.end()) fail(ErrorKind::not_found, "{} has no setting '{}'", record_->name, name);
  return *found;
}

void OptimizerSettings::set(const Field& field, const Attr& value) {
  const std::shared_ptr<void> converted = record_->options.create(nullptr);
  try {
    field.set(field, converted.get(), value);
  } catch (const Error& error) {
    fail(error.kind(), "optimizer: {} cannot be {}", field.name, to_string(value));
  }
  field.set(field, options_.get(), checked(*record_, field.name, field.get(field, converted.get())));
}

void OptimizerSettings::copy_from(const OptimizerSettings& other) {
  for (const Field& field : record_->settings) field.set(field, options_.get(), other.get(field));
  num_update = other.num_update;
}

void OptimizerSettings::set_num_update(std::int64_t count) {
  check_count(count);
  num_update = count;
}

CommonOptions common_options_of(const optimizer::Optimizer& optimizer) {
  return OptimizerImpl::of(optimizer).settings.common();
}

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
