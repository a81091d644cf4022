#pragma once

// One step of many parameters in one launch. It is an op, but is not in the registry and is never recorded.

#include "gluon/internal/optimizer_records.h"

namespace ndrt::detail {

/// What a parameter's rates depend on, beside the optimizer's settings.
struct RateTerms {
  double lr_mult = 1;
  double wd = 0;                    ///< With its multiplier.
  std::int64_t t = 1;               ///< The number of this update, if no pending step is skipped.
  std::uint64_t pending_steps = 0;  ///< The bits of the skip history whose steps `t` counts.

  bool operator==(const RateTerms&) const = default;
};

/// How to read the skip history: a uint64 on the device with a bit for each step on gradients that might have been
/// spoiled, the latest lowest, which is 1 if that step was skipped. See PendingSteps.
struct StepRates {
  static constexpr int kMostPendingSteps = 64;

  std::uint64_t own_bit = 0;       ///< 1 if this step is the history's latest.
  std::uint64_t earlier_bits = 0;  ///< The pending steps before this one.
  /// This step's learning rate, by how many of the earlier steps were skipped.
  double learning_rates[kMostPendingSteps] = {};
};

/// Where a parameter's arrays come among the inputs. The optimizer's states follow. The master and each state are
/// undefined if they are not in use, and are float32 for a half type.
enum UpdateInput { kWeight, kGradient, kMaster, kFirstState };

struct Update {
  const OptimizerDef* optimizer = nullptr;
  const void* options = nullptr;  ///< The optimizer's.
  double batch_size = 1;
  const StepRates* rates = nullptr;
  std::span<const RateTerms> terms;  ///< One for each parameter.
};

/// `arrays` are each parameter's in turn, floating and on one context, and then the skip history if any step is
/// pending.
void update_weights(Arrays arrays, const Update& update);

}  // namespace ndrt::detail
