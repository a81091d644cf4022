#include <ndrt/ops/autograd.h>
#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "gluon/trainer/trainer_impl.h"
#include "ops/internal/conversions.h"
#include "ops/internal/tape.h"
#include "params/internal/narrowing.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/reentry.h"

namespace ndrt {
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

/// A trainee, with its parameter as it was when the call last looked.
struct Member {
  Trainee* trainee;
  Snapshot parameter;

  bool has_news() const { return is_trained(*parameter) && std::ranges::any_of(parameter->copies, is_fresh); }

  void note_agreement() const {
    const std::shared_ptr<Storage>& storage = ArrayImpl::of(parameter->copies[0]).storage;
    trainee->has_agreed = true;
    trainee->agreed_storage = storage;
    trainee->agreed_version = storage->version;
  }

  bool may_differ_between_ranks() const {
    if (parameter->copies.empty()) return false;
    const std::shared_ptr<Storage>& storage = ArrayImpl::of(parameter->copies[0]).storage;
    return trainee->agreed_version != storage->version || trainee->agreed_storage.lock() != storage;
  }
};

/// The sum of the fresh gradients, on the first context. It is a new array, unless there is nothing to add.
NDArray sum_over_contexts(const ParameterImpl& parameter) {
  const NDArray& first = leaf_of(parameter.copies[0])->grad;
  if (parameter.copies.size() == 1 && is_fresh(parameter.copies[0])) return first;
  const NDArray total = zeros(first.shape(), first.context(), widened(first.dtype()));
  for (const NDArray& copy : parameter.copies) {
    if (is_fresh(copy)) total += leaf_of(copy)->grad.as_in_context(first.context());
  }
  return with_dtype(total, first.dtype());
}

/// What update_weights takes, for the parameters whose first copies are on one context.
struct Launch {
  Context context;
  std::vector<NDArray> arrays;
  std::vector<RateTerms> terms;
  std::vector<UpdateRates> rates;
};

/// One call on a trainer. Whatever can be refused, or can run out of memory, comes before anything changes.
class Round {
 public:
  Round(TrainerImpl& trainer, const char* call)
      : trainer_(trainer),
        optimizer_(OptimizerImpl::of(trainer.optimizer)),
        call_(call),
        held_(trainer, call),
        group_held_(Group::lock(trainer.group)) {
    trainer.doubtful_steps.settle(trainer);
  }

  void look_at_parameters() {
    members_.resize(trainer_.trainees.size());
    for (std::size_t i = 0; i < members_.size(); ++i)
      members_[i] = {&trainer_.trainees[i], snapshot_of(trainer_.trainees[i].parameter)};
  }

  /// Runs `check`, and finds the parameters that have a fresh gradient on any context of any rank. Weights that
  /// were set since the ranks last agreed become those of rank 0.
  template <class Check>
  void begin(double batch_size, const Check& check) {
    if (trainer_.group == nullptr) {
      look_at_parameters();
      check();
      batch_size_ = batch_size;
      for (const Member& member : members_) {
        if (member.has_news()) due_.push_back(&member);
      }
      return;
    }
    NDArray ballot;
    trainer_.group->meet(call_, [&] {
      const double next_rate = optimizer_.rate_at(agreed_num_update() + 1);
      look_at_parameters();
      check();
      std::vector<double> own{trainer_.leaves_out_batch ? 0 : batch_size};
      for (const Member& member : members_) {
        own.push_back(member.has_news() ? 1 : 0);
        own.push_back(member.may_differ_between_ranks() ? 1 : 0);
      }
      ballot = array(own, cpu());
      return agenda(next_rate);
    });
    trainer_.group->sum(ballot);
    const auto* const votes = ballot.data<double>();
    batch_size_ = votes[0];
    std::vector<const Member*> differing;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      if (votes[1 + 2 * i] > 0) due_.push_back(&members_[i]);
      if (votes[2 + 2 * i] > 0) differing.push_back(&members_[i]);
    }
    const bool has_late_weights =
        std::ranges::any_of(differing, [](const Member* member) { return !member->trainee->has_agreed; });
    if (due_.empty() || !has_late_weights) return broadcast_weights(differing);
    broadcast_late_weights(differing, batch_size);
  }

  void check_gradients(bool allow_stale) const {
    std::optional<Context> checked;
    for (const Member& member : members_) {
      const ParameterImpl& parameter = *member.parameter;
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
    Group::on_all_ranks(trainer_.group, call_, [&] {
      plan_update(options.ignore_stale_grad);
      return trainer_.group == nullptr ? std::string() : names_of_due();
    });
  }

  void sum_gradients() const {
    std::vector<NDArray> sums;
    sums.reserve(due_.size());
    for (const Member* member : due_) sums.push_back(sum_over_contexts(*member->parameter));
    if (trainer_.group != nullptr && !sums.empty()) distributed::allreduce(sums);
    for (std::size_t i = 0; i < due_.size(); ++i) {
      for (const NDArray& copy : due_[i]->parameter->copies) {
        const NDArray& grad = leaf_of(copy)->grad;
        if (&ArrayImpl::of(grad) != &ArrayImpl::of(sums[i])) sums[i].copyto(grad);
      }
    }
  }

  void update() {
    const bool is_judged = leave_rates_to_device();
    const Inside updating(trainer_.is_updating);
    trainer_.leaves_out_batch = false;
    for (const Launch& launch : launches_)
      update_weights(launch.arrays, {optimizer_.rule(), optimizer_.constants(batch_size_), launch.rates});
    if (is_judged) trainer_.doubtful_steps.count(num_update_ - optimizer_.settings.num_update);
    optimizer_.settings.num_update = num_update_;
    for (std::size_t i = 0; i < due_.size(); ++i) {
      due_[i]->trainee->in_doubt |= is_judged ? 1 : 0;
      due_[i]->trainee->state = std::move(next_states_[i]);
      for (const NDArray& copy : due_[i]->parameter->copies) leaf_of(copy)->grad_is_fresh = false;
      if (trainer_.group != nullptr) due_[i]->note_agreement();
    }
    for (const Member* member : due_) fill_from_first(member->parameter->copies);
  }

 private:
  /// Only if this step or an earlier one may be void. Returns whether this one may.
  bool leave_rates_to_device() {
    DoubtfulSteps& steps = trainer_.doubtful_steps;
    std::vector<NDArray> gradients;
    gradients.reserve(due_.size());
    for (const Member* member : due_) gradients.push_back(lend(leaf_of(member->parameter->copies[0])->grad));
    const DoubtfulRates doubt = steps.begin_step(trainer_, gradients, num_update_, rate_);
    if (steps.empty()) return false;
    for (Launch& launch : launches_) {
      for (RateTerms& terms : launch.terms) terms.in_doubt <<= doubt.is_judged ? 1 : 0;
      launch.arrays.push_back(decide_rates(steps.history().as_in_context(launch.context), doubt, launch.terms));
    }
    return doubt.is_judged;
  }

  std::int64_t agreed_num_update() const {
    return optimizer_.settings.num_update + trainer_.doubtful_steps.taken_back();
  }

  [[noreturn]] void refuse_stale(const ParameterImpl& parameter, Context context) const {
    fail(
        ErrorKind::state,
        "{}: no backward has written the gradient of parameter '{}' on {} since the last step, so the loss did not "
        "use it; if that is meant, pass ignore_stale_grad, or set its grad_req to null",
        call_, parameter.name, context);
  }

  /// All that must be the same for the ranks to keep the same weights.
  std::string agenda(double next_rate) const {
    const OptimizerSettings& settings = optimizer_.settings;
    std::string text = fmt::format("the optimizer {}\nnum_update {}\nmulti_precision {}\n", optimizer_.name(),
                                   agreed_num_update(), settings.multi_precision);
    for (const auto& [name, member] : kRealSettings) text += fmt::format("{} {}\n", name, settings.*member);
    text += fmt::format("a next learning rate of {}\n", next_rate);
    for (const Member& member : members_) {
      const ParameterImpl& parameter = *member.parameter;
      const char* place = parameter.copies.empty() ? "no values" : parameter.contexts[0].is_gpu() ? "GPU" : "CPU";
      text += fmt::format("parameter {:?} (shape {}, {}, {}, {}, lr_mult {}, wd_mult {})\n", parameter.name,
                          parameter.shape, parameter.dtype, place, is_trained(parameter) ? "trained" : "frozen",
                          parameter.lr_mult, parameter.wd_mult);
    }
    return text;
  }

  static void broadcast_weights(const std::vector<const Member*>& members) {
    if (members.empty()) return;
    std::vector<NDArray> weights;
    for (const Member* member : members) weights.push_back(member->parameter->copies[0]);
    distributed::broadcast(weights);
    for (const Member* member : members) {
      fill_from_first(member->parameter->copies);
      member->note_agreement();
    }
  }

  /// For weights that got their values after the trainer was made, as deferred ones do. A rank that drew other
  /// values has computed the gradients of another model, so its batch is left out.
  void broadcast_late_weights(const std::vector<const Member*>& members, double batch_size) {
    std::vector<NDArray> drawn;
    Group::on_all_ranks(trainer_.group, call_, [&] {
      for (const Member* member : members) drawn.push_back(member->parameter->copies[0].copy());
      return "";
    });
    broadcast_weights(members);
    NDArray total;
    Group::on_all_ranks(trainer_.group, call_, [&] {
      for (std::size_t i = 0; i < members.size() && trainer_.group->rank() != 0; ++i)
        trainer_.leaves_out_batch |= sum(drawn[i] != members[i]->parameter->copies[0]).item<std::int64_t>() > 0;
      for (const Member* member : due_) {
        if (trainer_.leaves_out_batch) member->trainee->parameter.zero_grad();
      }
      total = array({trainer_.leaves_out_batch ? 0 : batch_size}, cpu());
      return "";
    });
    trainer_.group->sum(total);
    batch_size_ = total.item<double>();
  }

  /// The state that the update will write: with the arrays that the rule needs, which follow a `cast` or a
  /// `reset_ctx`.
  ParameterState next_state(const Member& member) const {
    ParameterState state = member.trainee->state;
    ++state.updates;
    const NDArray& weight = member.parameter->copies[0];
    const DType dtype = widened(weight.dtype());
    const auto prepare = [&](NDArray& array, bool needed) {
      if (!needed) {
        array = NDArray();
      } else if (!array.defined() || array.shape() != weight.shape()) {
        // The update takes the weight in place of a master that does not round to it.
        array = zeros(weight.shape(), weight.context(), dtype);
      } else if (array.dtype() != dtype || array.context() != weight.context()) {
        require_fit(array, dtype, member.parameter->name);
        array = with_dtype(array, dtype).as_in_context(weight.context());
      }
    };
    const bool is_half = dtype != weight.dtype();
    prepare(state.master, is_half && optimizer_.settings.multi_precision);
    prepare(state.mean, optimizer_.rule() != UpdateRule::sgd);
    prepare(state.variance, optimizer_.rule() == UpdateRule::adam);
    if (is_half && !optimizer_.settings.multi_precision && !std::exchange(trainer_.has_warned_of_precision, true)) {
      warn(fmt::format("parameter '{}' is {}, which loses small updates; set the optimizer's multi_precision",
                       member.parameter->name, weight.dtype()));
    }
    return state;
  }

  Launch& launch_on(Context context) {
    const auto found = std::ranges::find(launches_, context, &Launch::context);
    if (found != launches_.end()) return *found;
    Launch& launch = launches_.emplace_back(Launch{context});
    launch.arrays.reserve(due_.size() * kArraysPerUpdate + 1);
    launch.terms.reserve(due_.size());
    launch.rates.reserve(due_.size());
    return launch;
  }

  std::string names_of_due() const {
    std::string text;
    for (const Member* member : due_) text += fmt::format("an update of {:?}\n", member->parameter->name);
    return text;
  }

  std::int64_t next_num_update() const {
    const OptimizerSettings& settings = optimizer_.settings;
    std::int64_t most = settings.num_update;
    for (const Member* member : due_)
      most = std::max(most, settings.begin_num_update + member->trainee->state.updates + 1);
    return most;
  }

  /// A schedule is the user's code, and may freeze or change parameters.
  double ask_schedule(bool allow_stale) {
    const bool has_schedule = optimizer_.schedule != nullptr;
    const double rate = optimizer_.rate_at(next_num_update());
    if (!has_schedule) return rate;
    look_at_parameters();
    check_gradients(allow_stale);
    // With other ranks, the news may be theirs.
    std::erase_if(due_, [&](const Member* member) {
      return trainer_.group == nullptr ? !member->has_news()
                                       : !is_trained(*member->parameter) || member->parameter->copies.empty();
    });
    return rate;
  }

  void plan_update(bool allow_stale) {
    const OptimizerSettings& settings = optimizer_.settings;
    rate_ = due_.empty() ? 0 : ask_schedule(allow_stale);
    num_update_ = next_num_update();
    next_states_.reserve(due_.size());
    for (const Member* member : due_) {
      const ParameterImpl& parameter = *member->parameter;
      const ParameterState& state = next_states_.emplace_back(next_state(*member));
      const NDArray& weight = parameter.copies[0];
      Launch& launch = launch_on(weight.context());
      for (const NDArray* array :
           {&weight, &std::as_const(leaf_of(weight)->grad), &state.master, &state.mean, &state.variance}) {
        launch.arrays.push_back(lend(*array));
      }
      launch.terms.push_back({parameter.lr_mult, settings.wd * parameter.wd_mult,
                              settings.begin_num_update + state.updates, member->trainee->in_doubt});
      launch.rates.push_back(optimizer_.rate_formula()(rate_, launch.terms.back()));
    }
  }

  TrainerImpl& trainer_;
  OptimizerImpl& optimizer_;
  const char* call_;
  ChangingTrainer held_;
  std::unique_lock<std::recursive_mutex> group_held_;
  autograd::Pause pause_;

  std::vector<Member> members_;
  std::vector<const Member*> due_;
  double batch_size_ = 0;
  std::int64_t num_update_ = 0;
  double rate_ = 0;
  std::vector<ParameterState> next_states_;  ///< One for each that is due.
  std::vector<Launch> launches_;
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
  Round round(*impl_, "Trainer");
  round.begin(0, [&] {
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
    round.look_at_parameters();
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
}  // namespace ndrt
