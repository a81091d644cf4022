#include <ndrt/ops/autograd.h>
#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "ops/copy/conversions.h"
#include "ops/core/tape.h"
#include "params/src/training/trainer_impl.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1 {
namespace detail {
namespace {

/// Null if the copy has no gradient.
Node* leaf_of(const NDArray& copy) {
  const History* history = history_of(copy);
  return history == nullptr ? nullptr : history->node.get();
}

bool is_fresh(const NDArray& copy) { return leaf_of(copy) != nullptr && leaf_of(copy)->grad_is_fresh; }
bool is_trained(const ParameterImpl& parameter) { return parameter.effective_grad_req() != GradReq::null; }

void fill_from_first(const std::vector<NDArray>& copies) {
  for (std::size_t i = 1; i < copies.size(); ++i) copies[0].copyto(copies[i]);
}

void note_agreement(Trainee& trainee) {
  const std::shared_ptr<Storage>& storage = ArrayImpl::of(trainee.impl().copies[0]).storage;
  trainee.agreed_storage = storage;
  trainee.agreed_version = storage->version;
}

bool may_differ_between_ranks(const Trainee& trainee) {
  if (trainee.impl().copies.empty()) return false;
  const std::shared_ptr<Storage>& storage = ArrayImpl::of(trainee.impl().copies[0]).storage;
  return trainee.agreed_version != storage->version || trainee.agreed_storage.lock() != storage;
}

/// Leaves the sum of the fresh gradients in the first copy's. Stale ones count as zeros.
void sum_over_contexts(const ParameterImpl& parameter) {
  const NDArray& first = leaf_of(parameter.copies[0])->grad;
  if (!is_fresh(parameter.copies[0])) NDArray{first} = 0;
  if (parameter.copies.size() == 1) return;
  const NDArray total = widened(first);
  for (std::size_t i = 1; i < parameter.copies.size(); ++i) {
    if (is_fresh(parameter.copies[i])) total += leaf_of(parameter.copies[i])->grad.as_in_context(first.context());
  }
  if (total.dtype() != first.dtype()) total.copyto(first);
}

/// One call on a trainer. Whatever can be refused is refused before anything changes.
class Round {
 public:
  Round(TrainerImpl& trainer, const char* call)
      : trainer_(trainer), optimizer_(OptimizerImpl::of(trainer.optimizer)), call_(call), held_(trainer.mutex) {
    if (trainer.group != nullptr) group_held_ = trainer.group->lock();
  }

  /// Runs `check`, and finds the parameters that have a fresh gradient on any context of any rank. Weights that
  /// were set since the ranks last agreed become those of rank 0.
  template <class Check>
  void begin(double batch_size, const Check& check) {
    std::vector<Trainee>& trainees = trainer_.trainees;
    const auto has_news = [](const Trainee& trainee) {
      return std::ranges::any_of(trainee.impl().copies, is_fresh);
    };
    if (trainer_.group == nullptr) {
      check();
      batch_size_ = batch_size;
      for (Trainee& trainee : trainees) {
        if (has_news(trainee)) due_.push_back(&trainee);
      }
      return;
    }
    trainer_.group->meet(call_, [&] {
      check();
      return agenda();
    });
    std::vector<double> votes{batch_size};
    for (const Trainee& trainee : trainees) {
      votes.push_back(has_news(trainee) ? 1 : 0);
      votes.push_back(may_differ_between_ranks(trainee) ? 1 : 0);
    }
    votes = trainer_.group->sum(votes);
    batch_size_ = votes[0];
    std::vector<Trainee*> differing;
    for (std::size_t i = 0; i < trainees.size(); ++i) {
      if (votes[1 + 2 * i] > 0) due_.push_back(&trainees[i]);
      if (votes[2 + 2 * i] > 0) differing.push_back(&trainees[i]);
    }
    broadcast_weights(differing);
  }

  void check_gradients(bool allow_stale) const {
    std::optional<Context> checked;
    for (const Trainee& trainee : trainer_.trainees) {
      const ParameterImpl& parameter = trainee.impl();
      // A layer that has never run has not made its parameters yet.
      if (!is_trained(parameter) || (allow_stale && parameter.is_deferred())) continue;
      parameter.require_values();
      for (const NDArray& copy : parameter.copies) {
        if (leaf_of(copy) == nullptr) {
          fail(ErrorKind::state,
               "{}: the data of parameter '{}' was given a null grad_req; set the parameter's own", call_,
               parameter.name);
        }
        if (!allow_stale && !is_fresh(copy)) refuse_stale(parameter, copy.context());
        if (std::exchange(checked, copy.context()) != copy.context())
          DeviceCall(copy.context()).refuse_in_capture("step a trainer, whose rates each launch would repeat,");
      }
    }
  }

  void begin_update(double batch_size, const gluon::StepOptions& options) {
    const auto refuse_batch_size = [&](double size) {
      fail(ErrorKind::value, "{}: expected a finite batch_size above 0, got {}", call_, size);
    };
    begin(batch_size, [&] {
      if (!(batch_size >= 0 && std::isfinite(batch_size))) refuse_batch_size(batch_size);
      check_gradients(options.ignore_stale_grad);
    });
    if (batch_size_ == 0) refuse_batch_size(0);
    num_update_ = optimizer_.settings.num_update;
    for (Trainee* trainee : due_) {
      prepare_state(*trainee);
      num_update_ = std::max(num_update_, next_update_of(*trainee));
    }
    if (!due_.empty()) rate_ = optimizer_.rate_at(num_update_);
  }

  void sum_gradients() const {
    std::vector<NDArray> sums;
    for (const Trainee* trainee : due_) {
      sum_over_contexts(trainee->impl());
      if (trainer_.group != nullptr) sums.push_back(leaf_of(trainee->impl().copies[0])->grad);
    }
    if (!sums.empty()) distributed::allreduce(sums);
    for (const Trainee* trainee : due_) {
      if (trainee->impl().copies.size() > 1) fill_from_first(trainee->parameter.list_grad());
    }
  }

  void update() {
    const auto context_of = [](const Trainee* trainee) { return trainee->impl().contexts[0]; };
    for (auto first = due_.begin(); first != due_.end();) {
      const Context context = context_of(*first);
      const auto last =
          std::partition(first, due_.end(), [&](const Trainee* trainee) { return context_of(trainee) == context; });
      update_on_one_context({first, last});
      first = last;
    }
    optimizer_.settings.num_update = num_update_;
  }

 private:
  [[noreturn]] void refuse_stale(const ParameterImpl& parameter, Context context) const {
    fail(
        ErrorKind::state,
        "{}: no backward has written the gradient of parameter '{}' on {} since the last step, so the loss did not "
        "use it; if that is meant, pass ignore_stale_grad, or set its grad_req to null",
        call_, parameter.name, context);
  }

  /// All that must be the same for the ranks to keep the same weights.
  std::string agenda() const {
    const OptimizerSettings& settings = optimizer_.settings;
    std::string text = fmt::format("the optimizer {}\nnum_update {}\nmulti_precision {}\n", optimizer_.name(),
                                   settings.num_update, settings.multi_precision);
    for (const auto& [name, member] : kRealSettings) text += fmt::format("{} {}\n", name, settings.*member);
    text += fmt::format("a next learning rate of {}\n", optimizer_.rate_at(settings.num_update + 1));
    for (const Trainee& trainee : trainer_.trainees) {
      const ParameterImpl& parameter = trainee.impl();
      const char* place = parameter.copies.empty() ? "no values" : parameter.contexts[0].is_gpu() ? "GPU" : "CPU";
      text += fmt::format("parameter {:?} (shape {}, {}, {}, {}, lr_mult {}, wd_mult {})\n", parameter.name,
                          parameter.shape, parameter.dtype, place, is_trained(parameter) ? "trained" : "frozen",
                          parameter.lr_mult, parameter.wd_mult);
    }
    return text;
  }

  static void broadcast_weights(const std::vector<Trainee*>& trainees) {
    if (trainees.empty()) return;
    std::vector<NDArray> weights;
    for (const Trainee* trainee : trainees) weights.push_back(trainee->impl().copies[0]);
    distributed::broadcast(weights);
    for (Trainee* trainee : trainees) {
      fill_from_first(trainee->impl().copies);
      note_agreement(*trainee);
    }
  }

  std::int64_t next_update_of(const Trainee& trainee) const {
    return optimizer_.settings.begin_num_update + trainee.state.updates + 1;
  }

  /// Makes the arrays that the rule needs, and has them follow a `cast` or a `reset_ctx`.
  void prepare_state(Trainee& trainee) const {
    const NDArray& weight = trainee.impl().copies[0];
    const DType dtype = widened(weight.dtype());
    const auto prepare = [&](NDArray& array, bool needed) {
      if (!needed) {
        array = NDArray();
      } else if (!array.defined() || array.shape() != weight.shape()) {
        // The update takes the weight in place of a master that does not round to it.
        array = zeros(weight.shape(), weight.context(), dtype);
      } else if (array.dtype() != dtype || array.context() != weight.context()) {
        array = with_dtype(array, dtype).as_in_context(weight.context());
      }
    };
    const bool is_half = dtype != weight.dtype();
    prepare(trainee.state.master, is_half && optimizer_.settings.multi_precision);
    prepare(trainee.state.mean, optimizer_.rule() != UpdateRule::sgd);
    prepare(trainee.state.variance, optimizer_.rule() == UpdateRule::adam);
    if (is_half && !optimizer_.settings.multi_precision && !std::exchange(trainer_.has_warned_of_precision, true)) {
      warn(fmt::format("parameter '{}' is {}, which loses small updates; set the optimizer's multi_precision",
                       trainee.parameter.name(), weight.dtype()));
    }
  }

  void update_on_one_context(std::span<Trainee*> trainees) const {
    std::vector<NDArray> arrays;
    std::vector<UpdateRates> rates;
    arrays.reserve(trainees.size() * kArraysPerUpdate);
    rates.reserve(trainees.size());
    for (const Trainee* trainee : trainees) {
      const ParameterImpl& parameter = trainee->impl();
      const ParameterState& state = trainee->state;
      const NDArray& weight = parameter.copies[0];
      for (const NDArray* array :
           {&weight, &std::as_const(leaf_of(weight)->grad), &state.master, &state.mean, &state.variance}) {
        arrays.push_back(lend(*array));
      }
      rates.push_back(optimizer_.rates(rate_ * parameter.lr_mult, optimizer_.settings.wd * parameter.wd_mult,
                                       next_update_of(*trainee)));
    }
    update_weights(arrays, {optimizer_.rule(), optimizer_.constants(batch_size_), rates});
    for (Trainee* trainee : trainees) {
      ++trainee->state.updates;
      fill_from_first(trainee->impl().copies);
      for (const NDArray& copy : trainee->impl().copies) leaf_of(copy)->grad_is_fresh = false;
      if (trainer_.group != nullptr) note_agreement(*trainee);
    }
  }

  TrainerImpl& trainer_;
  OptimizerImpl& optimizer_;
  const char* call_;
  std::lock_guard<std::mutex> held_;
  std::unique_lock<std::recursive_mutex> group_held_;
  autograd::Pause pause_;

  std::vector<Trainee*> due_;
  double batch_size_ = 0;
  std::int64_t num_update_ = 0;
  double rate_ = 0;
};

}  // namespace
}  // namespace detail

namespace gluon {

using detail::Round;

Trainer::Trainer(const ParameterDict& parameters, const optimizer::Optimizer& optimizer,
                 const TrainerOptions& options)
    : Trainer(std::vector<Parameter>(parameters.begin(), parameters.end()), optimizer, options) {}

Trainer::Trainer(const std::vector<Parameter>& parameters, const optimizer::Optimizer& optimizer,
                 const TrainerOptions& options)
    : impl_(
          std::make_shared<detail::TrainerImpl>(optimizer, options.distributed ? detail::Group::get() : nullptr)) {
  Round(*impl_, "Trainer").begin(0, [&] {
    if (parameters.empty()) detail::fail(ErrorKind::value, "Trainer: expected at least one parameter");
    std::map<std::string_view, Parameter> seen;
    for (const Parameter& parameter : parameters) {
      const auto [found, is_new] = seen.emplace(parameter.name(), parameter);
      if (found->second != parameter) {
        detail::fail(ErrorKind::value, "Trainer: two different parameters are named '{}'; give them prefixes",
                     parameter.name());
      }
      if (is_new) impl_->trainees.push_back({parameter});
    }
  });
}

const optimizer::Optimizer& Trainer::optimizer() const { return impl_->optimizer; }

void Trainer::step(double batch_size, const StepOptions& options) const {
  Round round(*impl_, "step");
  round.begin_update(batch_size, options);
  round.sum_gradients();
  round.update();
}

void Trainer::allreduce_grads() const {
  Round round(*impl_, "allreduce_grads");
  round.begin(0, [&] { round.check_gradients(true); });
  round.sum_gradients();
}

void Trainer::update(double batch_size, const StepOptions& options) const {
  Round round(*impl_, "update");
  round.begin_update(batch_size, options);
  round.update();
}

}  // namespace gluon
}  // namespace ndrt::inline v1
