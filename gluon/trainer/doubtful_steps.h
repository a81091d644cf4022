#pragma once

// A step on spoiled gradients is void: it changes nothing. Only the GPU knows that in time, so the host counts
// every step, and takes a void one back when it learns of it. Until then the GPU corrects the rates of later steps.

#include <map>
#include <vector>

#include "ops/internal/optimizer.h"
#include "runtime/internal/checks.h"

namespace ndrt::detail {

struct TrainerImpl;

/// A trainer's steps whose verdicts the host has not seen. The trainer's lock guards it.
class DoubtfulSteps {
 public:
  bool empty() const { return steps_.empty(); }
  /// How far num_update has been taken back. Ranks learn of a void step at different times, but the sum is the
  /// same.
  std::int64_t taken_back() const { return taken_back_; }
  /// See DoubtfulRates.
  const NDArray& history() const { return history_; }

  /// Takes back the steps that are known to have been void.
  void settle(TrainerImpl& trainer);
  /// The same, once all are known.
  void wait_and_settle(TrainerImpl& trainer);

  /// For the step that would be number `num_update`, at `rate`. It first queues a verdict on `gradients`, if they
  /// may be spoiled. That step has updated nothing until `count` says so.
  DoubtfulRates begin_step(TrainerImpl& trainer, Arrays gradients, std::int64_t num_update, double rate);
  /// The step that was just judged has added `advance` to num_update.
  void count(std::int64_t advance) { steps_.back().advance = advance; }

 private:
  struct Step {
    Verdict verdict;
    std::int64_t advance = 0;
  };

  void judge(TrainerImpl& trainer, Arrays gradients, Context context);

  std::vector<Step> steps_;
  NDArray history_;
  std::map<std::int64_t, double> scheduled_rates_;  ///< By num_update, for the latest steps.
  std::int64_t taken_back_ = 0;
  bool has_warned_ = false;
};

}  // namespace ndrt::detail
