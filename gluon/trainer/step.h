#pragma once

#include <ndrt/ops/autograd.h>

#include "gluon/distributed/exchange.h"
#include "gluon/trainer/trainer_impl.h"

namespace ndrt::detail {

/// The number of the update that these parameters would have next: their most, and never below the optimizer's.
std::int64_t next_num_update(const TrainerImpl& trainer, std::span<const StepParameter* const> parameters);

/// Those of the parameters' first copies.
std::vector<NDArray> gradients_of(std::span<const StepParameter* const> parameters);

/// An update that has its rates and all of its memory, but has changed nothing yet.
class PreparedUpdate {
 public:
  /// `parameters` must outlive it.
  PreparedUpdate(TrainerImpl& trainer, std::span<const StepParameter* const> parameters, double rate);

  void apply(double batch_size);

 private:
  /// What update_weights takes, for the parameters whose first copies are on one context.
  struct Launch {
    Context context;
    std::vector<NDArray> arrays;
    std::vector<RateTerms> terms;
    std::vector<int> positions;
  };

  ParameterState next_state(const StepParameter& parameter) const;
  Launch& launch_on(Context context);
  StepRates begin_step();

  TrainerImpl& trainer_;
  OptimizerSettings& settings_;
  CommonOptions options_;  ///< A copy, since another thread may change a setting.
  std::span<const StepParameter* const> parameters_;
  double rate_;
  std::int64_t num_update_;
  std::vector<ParameterState> next_states_;  ///< One for each parameter.
  std::vector<Launch> launches_;
};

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
  void apply_custom_rule(const CustomRule& rule);

  // With other ranks: see step_with_ranks.cpp.

  void prepare_with_ranks(const std::function<void()>& first);
  std::string describe_settings(std::int64_t num_update, double next_rate) const;
  std::string describe_selection() const;
  static void broadcast_weights(const std::vector<const StepParameter*>& parameters);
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
