#pragma once

#include <ndrt/gluon/optimizer.h>

#include "ops/internal/updates/update.h"

namespace ndrt::detail {

/// The array by which a file of an optimizer's states is known, whether or not it is a whole checkpoint.
inline constexpr const char* kVersionName = "trainer:version";

/// An array that an optimizer keeps for each parameter, which starts at 0.
struct StateDef {
  const char* name = nullptr;    ///< Its tag in a trainer's file.
  bool optional = false;         ///< Only some settings use it. These come last.
  bool may_be_infinite = false;  ///< Training can go on from an infinity here, so a save does not refuse one.
};

/// What the trainer reads of any optimizer's options.
struct CommonOptions {
  double learning_rate;
  double wd;
  bool multi_precision;
  std::int64_t begin_num_update;
  RuleSettings settings;
};

/// One optimizer. gluon/optimizer/records.cpp has them all.
struct OptimizerDef {
  const char* name = nullptr;
  const char* doc = "";
  double default_rate = 0;
  /// Its own arguments, in MXNet's order: numbers and flags, with learning_rate among them. A real one must be
  /// finite and not negative, unless its name starts with "clip_": that is a limit, which may be infinite, and for
  /// which 0 means none.
  OptionsDef options;
  std::vector<const char*> fractions;  ///< The arguments that must also be below 1.
  std::vector<StateDef> states;

  // records.cpp fills in the rest.

  /// All that can be set, and that a trainer's file holds: its own arguments, and those that every optimizer takes.
  std::vector<Field> settings;
  CommonOptions (*common)(const void* options) = nullptr;
};

NDRT_API const std::vector<OptimizerDef>& list_optimizers();
/// In any letter case. The error lists the optimizers.
NDRT_API const OptimizerDef& find_optimizer(std::string_view name);

NDRT_API CommonOptions common_options_of(const optimizer::Optimizer& optimizer);

/// The rate that an optimizer starts from. It warns if `learning_rate` replaces a base rate that was chosen.
NDRT_API double choose_base_rate(std::optional<double> learning_rate, double base_lr);

}  // namespace ndrt::detail
