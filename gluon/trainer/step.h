#pragma once

#include <ndrt/ops/autograd.h>

#include <optional>

#include "gluon/distributed/exchange.h"
#include "gluon/trainer/prepared_update.h"

namespace ndrt::detail {

struct StepRequest {
  const char* call;  ///< For errors.
  bool sums_gradients = false;
  bool updates = false;
  double batch_size = 0;
  bool allow_stale = true;
};

/// One call on a trainer. Whatever can be refused, or can run out of memory, comes before anything changes.
class Step {
 public:
  Step(TrainerImpl& trainer, const StepRequest& request);

  /// `first` runs before all else. If it throws on one rank, every rank throws.
  void run(const std::function<void()>& first = [] {});

 private:
  void take_snapshots();
  void check_gradients() const;
  void check_batch_size(bool is_large_enough, double batch_size) const;
  /// Checks the request, and selects the parameters that have a fresh gradient on this rank.
  void select_parameters();
  double ask_schedule();
  /// Makes all that the request needs for the selected parameters.
  void prepare();
  void sum_gradients();

  // With other ranks: see step_with_ranks.cpp.

  void prepare_with_ranks(const std::function<void()>& first);
  std::string describe_settings(std::int64_t num_update, double next_rate) const;
  std::string describe_selection() const;
  void broadcast_late_weights(const std::vector<const StepParameter*>& changed);

  TrainerImpl& trainer_;
  StepRequest request_;
  ChangingTrainer held_;
  std::unique_lock<std::recursive_mutex> group_held_;
  autograd::Pause pause_;

  std::vector<StepParameter> parameters_;
  std::vector<const StepParameter*> selected_;
  double batch_size_;          ///< Of all ranks, after the handshake.
  std::vector<NDArray> sums_;  ///< Each selected gradient's, over this rank's contexts.
  std::optional<Exchange> allreduce_;
  std::optional<PreparedUpdate> update_;
};

}  // namespace ndrt::detail
