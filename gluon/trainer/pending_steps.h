#pragma once

// A step on spoiled gradients is skipped: it changes nothing. Only the GPU knows that in time, so the host counts
// every step, and takes a skipped one back when it learns of it. Until then the step is pending, and the update
// kernel corrects the rates of later steps from the skip history.

#include <map>
#include <vector>

#include "ops/internal/updates/update.h"
#include "runtime/internal/checks.h"

namespace ndrt::detail {

struct TrainerImpl;

/// The trainer's lock guards it.
class PendingSteps {
 public:
  bool empty() const { return steps_.empty(); }
  /// How far num_update has been taken back. Ranks learn of a skipped step at different times, but the sum of the
  /// two is the same on all.
  std::int64_t taken_back() const { return taken_back_; }
  /// See StepRates.
  const NDArray& skip_history() const { return skip_history_; }

  /// Drops the steps whose outcome is known, and takes back those that were skipped.
  void settle(TrainerImpl& trainer);
  /// The same, once every outcome is known.
  void wait_and_settle(TrainerImpl& trainer);

  /// For the step that would be number `num_update`, at `rate`. If `gradients` may be spoiled, it queues a check
  /// of them, and the step becomes pending.
  StepRates begin_step(TrainerImpl& trainer, Arrays gradients, std::int64_t num_update, double rate);
  /// For a step that the host takes itself, in place of begin_step. If `gradients` may be spoiled, it waits to see.
  bool must_skip(TrainerImpl& trainer, Arrays gradients);
  /// The step that has just become pending has added `advance` to num_update.
  void count(std::int64_t advance) { steps_.back().advance = advance; }

 private:
  struct Pending {
    CombinedCheck check;
    std::int64_t advance = 0;
  };

  void add(TrainerImpl& trainer, Arrays gradients, Context context);

  std::vector<Pending> steps_;
  NDArray skip_history_;
  std::map<std::int64_t, double> scheduled_rates_;  ///< By num_update, for the latest steps.
  std::int64_t taken_back_ = 0;
  bool has_warned_ = false;
};

}  // namespace ndrt::detail
