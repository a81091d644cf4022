#pragma once

#include <functional>

#include "gluon/internal/optimizer_records.h"

namespace ndrt::detail {

/// Sums of counts stay clear of overflow.
inline constexpr std::int64_t kMostUpdates = std::int64_t{1} << 60;

/// The numbers that decide an update. A trainer's file holds them all.
class OptimizerSettings {
 public:
  /// From an options struct, or the defaults if `options` is null. Throws for a setting that is out of its range.
  explicit OptimizerSettings(const OptimizerDef& record, const void* options = nullptr);

  const OptimizerDef& record() const { return *record_; }
  const void* options() const { return options_.get(); }
  CommonOptions common() const { return record_->common(options()); }

  Attr get(const Field& field) const { return field.get(field, options_.get()); }
  /// If it throws, nothing has changed.
  void set(const Field& field, const Attr& value);
  /// Takes the values of `other`, which has the same record. It allocates nothing.
  void copy_from(const OptimizerSettings& other);

  const Field& field_named(std::string_view name) const;

  void set_num_update(std::int64_t count);
  std::int64_t num_update = 0;

 private:
  const OptimizerDef* record_;
  std::shared_ptr<void> options_;  ///< Changed in place, since a step on another thread may be reading it.
};

struct OptimizerImpl {
  static OptimizerImpl& of(const optimizer::Optimizer& optimizer) { return *optimizer.impl_; }

  /// The schedule's rate, or the constant one.
  double rate_at(std::int64_t num_update) const;

  OptimizerSettings settings;
  std::shared_ptr<const lr_scheduler::LRScheduler> schedule = nullptr;
  /// Takes num_update back for each step that is by now known to have been skipped. See PendingSteps.
  std::function<void()> settle_steps = [] {};
};

}  // namespace ndrt::detail
