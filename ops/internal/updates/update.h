#pragma once

// Applies an optimizer's rule to weights. These are ops, but are not in the registry and are never recorded.

#include <ndrt/ops/op.h>

#include <variant>

#include "ops/internal/updates/adam_rules.h"
#include "ops/internal/updates/rules.h"

namespace ndrt::detail {

/// Each has its kernels.
using AnyRule = std::variant<SgdRule, SignumRule, RmsPropRule, AdaGradRule, AdaDeltaRule, FtrlRule, FtmlRule,
                             AdamRule, AdamaxRule, NadamRule, LambRule>;

inline constexpr std::size_t kMostStates = 3;

/// A rule, with the settings that all of them have.
struct RuleSettings {
  AnyRule rule;
  double rescale = 1;
  double limit = math::kInfinity<double>;  ///< Of each element of the gradient.
};

/// MXNet takes it, so Python does. It is no setting.
inline constexpr Field kLazyUpdateField = {
    .name = "lazy_update",
    .doc = "Ignored: it concerns only sparse arrays.",
    .set = [](const Field&, void*, const Attr&) {},
    .get = [](const Field&, const void*) { return Attr(true); },
    .type = AttrType::boolean,
};

/// The first so many.
NDRT_API int states_in_use(const AnyRule& rule);
/// See UpdateRule::kDependsOnOrder.
NDRT_API bool depends_on_order(const AnyRule& rule);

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
  RuleSettings settings;
  const StepRates* rates = nullptr;
  std::span<const RateTerms> terms;  ///< One for each parameter.
  std::span<const int> positions;    ///< The same, if the rule depends on the order.
  int parameters = 1;                ///< All that the step updates, on any context.
};

/// One step of many parameters in few launches. `arrays` are each parameter's in turn, floating and on one context,
/// and then the skip history if any step is pending.
void update_weights(Arrays arrays, const Update& update);

/// What Update says of a parameter, for one alone.
struct SingleUpdate {
  RuleSettings settings;
  double lr = 0;
  double wd = 0;
  std::int64_t t = 1;
  int position = 0;
  int parameters = 1;
};

/// Updates a weight in place. `arrays` are the weight, its gradient and the states in use, which it checks.
NDRT_API void update_weight(Arrays arrays, const SingleUpdate& update);

}  // namespace ndrt::detail
