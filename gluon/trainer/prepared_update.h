#pragma once

#include "gluon/trainer/trainer_impl.h"

namespace ndrt::detail {

/// The number of the update that these parameters would have next: their most, and never below the optimizer's.
std::int64_t next_num_update(const TrainerImpl& trainer, std::span<const StepParameter* const> parameters);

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
  };

  ParameterState next_state(const StepParameter& parameter, const CommonOptions& options) const;
  Launch& launch_on(Context context);
  StepRates begin_step();

  TrainerImpl& trainer_;
  OptimizerSettings& settings_;
  std::span<const StepParameter* const> parameters_;
  double rate_;
  std::int64_t num_update_;
  std::vector<ParameterState> next_states_;  ///< One for each parameter.
  std::vector<Launch> launches_;
};

}  // namespace ndrt::detail
