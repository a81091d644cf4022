#pragma once

#include <ndrt/gluon/optimizer.h>

#include <array>
#include <functional>
#include <string>

#include "ops/internal/optimizer.h"

namespace ndrt::detail {

/// Sums of counts stay clear of overflow.
inline constexpr std::int64_t kMostUpdates = std::int64_t{1} << 60;

/// The numbers that decide an update. A trainer's file holds them all.
struct OptimizerSettings {
  double learning_rate = 0;  ///< Unused while there is a schedule.
  double momentum = 0;
  double beta1 = 0;
  double beta2 = 0;
  double epsilon = 0;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = 0;
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
  std::int64_t num_update = 0;

  /// Throws for the first that is out of its range.
  NDRT_API void check() const;
};

struct RealSetting {
  const char* name;
  double OptimizerSettings::* member;
};

inline constexpr std::array<RealSetting, 8> kRealSettings = {{
    {"learning_rate", &OptimizerSettings::learning_rate},
    {"momentum", &OptimizerSettings::momentum},
    {"beta1", &OptimizerSettings::beta1},
    {"beta2", &OptimizerSettings::beta2},
    {"epsilon", &OptimizerSettings::epsilon},
    {"wd", &OptimizerSettings::wd},
    {"rescale_grad", &OptimizerSettings::rescale_grad},
    {"clip_gradient", &OptimizerSettings::clip_gradient},
}};

enum class OptimizerKind { sgd, adam, adamw };

struct OptimizerImpl {
  static OptimizerImpl& of(const optimizer::Optimizer& optimizer) { return *optimizer.impl_; }

  OptimizerKind kind;
  OptimizerSettings settings;
  std::shared_ptr<const lr_scheduler::LRScheduler> schedule;  ///< Or null.
  std::function<void()> settle_steps = {};                    ///< Set by a trainer that has had a step in doubt.

  /// "sgd", "adam" or "adamw".
  std::string name() const;
  double rate_at(std::int64_t num_update) const;

  UpdateRule rule() const;
  UpdateConstants constants(double batch_size) const;
  RateFormula rate_formula() const;

  /// The settings, with num_update taken back for each step that is by now known to have been void.
  OptimizerSettings& current_settings() {
    if (settle_steps) settle_steps();
    return settings;
  }

  template <class Change>
  void change_settings(const Change& change) {
    OptimizerSettings changed = current_settings();
    change(changed);
    changed.check();
    settings = changed;
  }
};

/// The rate that an optimizer starts from. It warns if `learning_rate` replaces a base rate that was chosen.
NDRT_API double choose_base_rate(std::optional<double> learning_rate, double base_lr);

}  // namespace ndrt::detail
