#pragma once

#include <ndrt/gluon/trainer.h>

#include <mutex>
#include <utility>

#include "gluon/distributed/group.h"
#include "gluon/internal/optimizer_impl.h"
#include "gluon/trainer/doubtful_steps.h"
#include "params/internal/parameter_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/storage.h"

namespace ndrt::detail {

/// What the optimizer remembers of a parameter. The arrays are made when they are first needed, and follow the
/// parameter's first copy: that one is updated, and the others are filled from it, so all keep the same bits.
struct ParameterState {
  std::int64_t updates = 0;  ///< Since the optimizer's begin_num_update.
  NDArray master;
  NDArray mean;  ///< SGD's momentum too.
  NDArray variance;
};

struct Trainee {
  Parameter parameter;
  ParameterState state;
  std::uint64_t in_doubt = 0;  ///< Those of the trainer's doubtful steps that `state.updates` counts.
  // The weight as it was when all ranks last had the same.
  std::weak_ptr<Storage> agreed_storage;
  std::uint64_t agreed_version = 0;
  bool has_agreed = false;
};

struct TrainerImpl : std::enable_shared_from_this<TrainerImpl> {
  TrainerImpl(const optimizer::Optimizer& chosen, Group* ranks) : optimizer(chosen), group(ranks) {}

  optimizer::Optimizer optimizer;
  Group* group;  ///< Null when training alone.
  std::vector<Trainee> trainees;
  DoubtfulSteps doubtful_steps;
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
