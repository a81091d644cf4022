#pragma once

#include <ndrt/gluon/trainer.h>

#include <algorithm>
#include <array>
#include <utility>

#include "gluon/distributed/group.h"
#include "gluon/internal/custom_rule.h"
#include "gluon/optimizer/optimizer_impl.h"
#include "gluon/trainer/pending_steps.h"
#include "ops/internal/tape.h"
#include "params/internal/parameter_impl.h"

namespace ndrt::detail {

/// What the optimizer remembers of a parameter. The arrays are made when they are first needed, and follow the
/// parameter's first copy: that one is updated, and the others are filled from it, so all keep the same bits.
struct ParameterState {
  std::int64_t updates = 0;                          ///< Since the optimizer's begin_num_update.
  std::array<NDArray, 1 + kMostStates> arrays = {};  ///< The master, then the states that the optimizer names.
};

/// What a trainer keeps for a parameter from step to step.
struct KeptParameter {
  Parameter parameter;
  std::size_t index = 0;  ///< Its place in the order of the updates.
  ParameterState state;
  std::uint64_t pending_steps = 0;  ///< The bits of the skip history whose steps `state.updates` counts.
  // The weight as it was when all ranks last had the same values.
  std::weak_ptr<Storage> synchronized_storage;
  std::uint64_t synchronized_version = 0;
  bool was_ever_synchronized = false;
};

/// Null if the copy has no gradient.
inline Node* leaf_of(const NDArray& copy) {
  const History* history = history_of(copy);
  return history == nullptr || history->node->op != nullptr ? nullptr : history->node.get();
}

/// Whether a backward has written the copy's gradient since the last update.
inline bool is_fresh(const NDArray& copy) { return leaf_of(copy) != nullptr && leaf_of(copy)->grad_is_fresh; }

/// A parameter as one step sees it.
struct StepParameter {
  KeptParameter* kept;
  Snapshot snapshot;

  bool is_trained() const { return snapshot->effective_grad_req() != GradReq::null; }
  bool has_fresh_gradient() const { return is_trained() && std::ranges::any_of(snapshot->copies, is_fresh); }

  void fill_copies_from_first() const {
    for (std::size_t i = 1; i < snapshot->copies.size(); ++i) snapshot->copies[0].copyto(snapshot->copies[i]);
  }

  void mark_synchronized() const {
    const std::shared_ptr<Storage>& storage = ArrayImpl::of(snapshot->copies[0]).storage;
    kept->was_ever_synchronized = true;
    kept->synchronized_storage = storage;
    kept->synchronized_version = storage->version;
  }

  bool has_changed_since_synchronized() const {
    if (snapshot->copies.empty()) return false;
    const std::shared_ptr<Storage>& storage = ArrayImpl::of(snapshot->copies[0]).storage;
    return kept->synchronized_version != storage->version || kept->synchronized_storage.lock() != storage;
  }
};

struct TrainerImpl : std::enable_shared_from_this<TrainerImpl> {
  TrainerImpl(const optimizer::Optimizer& chosen, Group* ranks) : optimizer(chosen), group(ranks) {}

  static TrainerImpl& of(const gluon::Trainer& trainer) { return *trainer.impl_; }

  OptimizerSettings& settings() const { return OptimizerImpl::of(optimizer).settings; }
  std::string optimizer_name() const { return custom_rule ? custom_rule->name : settings().record().name; }

  optimizer::Optimizer optimizer;
  Group* group;  ///< Null when training alone.
  std::vector<KeptParameter> parameters;
  std::optional<CustomRule> custom_rule;
  PendingSteps pending_steps;
  bool has_warned_of_precision = false;
  /// A schedule may save a checkpoint. So may a signal handler of Python's, which runs inside the schedule.
  std::recursive_mutex mutex;
  bool is_changing = false;
  std::atomic<bool> is_updating = false;  ///< Some weights may have had the step, and others not.
  bool leaves_out_batch = false;          ///< This rank's gradients were dropped, and the update has yet to come.
};

/// Holds a trainer for a call that changes it, and refuses one that is made from inside another.
class ChangingTrainer {
 public:
  ChangingTrainer(TrainerImpl& trainer, const char* call) : trainer_(trainer), held_(trainer.mutex) {
    if (std::exchange(trainer.is_changing, true))
      fail(ErrorKind::state, "{}: the trainer is in the middle of a step, from which it can only be saved", call);
  }
  ~ChangingTrainer() { trainer_.is_changing = false; }
  ChangingTrainer(const ChangingTrainer&) = delete;
  ChangingTrainer& operator=(const ChangingTrainer&) = delete;

 private:
  TrainerImpl& trainer_;
  std::lock_guard<std::recursive_mutex> held_;
};

}  // namespace ndrt::detail
