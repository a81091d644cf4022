#include "gluon/trainer/step.h"

namespace ndrt::detail {

void set_indices(const gluon::Trainer& trainer, const std::vector<std::size_t>& indices) {
  std::vector<KeptParameter>& parameters = TrainerImpl::of(trainer).parameters;
  for (std::size_t i = 0; i < parameters.size(); ++i) parameters[i].index = indices.at(i);
}

void set_custom_rule(const gluon::Trainer& trainer, CustomRule rule) {
  TrainerImpl::of(trainer).custom_rule = std::move(rule);
}

}  // namespace ndrt::detail

namespace ndrt::gluon {

using detail::Step;

Trainer::Trainer(const ParameterDict& parameters, const optimizer::Optimizer& optimizer,
                 const TrainerOptions& options)
    : Trainer(std::vector<Parameter>(parameters.begin(), parameters.end()), optimizer, options) {
  // As in MXNet, a dict's parameters are updated in the order of their names.
  std::map<std::string_view, detail::KeptParameter*> by_name;
  for (detail::KeptParameter& kept : impl_->parameters) by_name.emplace(kept.parameter.name(), &kept);
  std::size_t index = 0;
  for (const auto& [name, kept] : by_name) kept->index = index++;
}

Trainer::Trainer(const std::vector<Parameter>& parameters, const optimizer::Optimizer& optimizer,
                 const TrainerOptions& options)
    : impl_(
          std::make_shared<detail::TrainerImpl>(optimizer, options.distributed ? detail::Group::get() : nullptr)) {
  // A step that neither sums nor updates still compares the ranks, and broadcasts the weights.
  Step(*impl_, {.call = "Trainer"}).run([&] {
    if (parameters.empty()) detail::fail(ErrorKind::value, "Trainer: expected at least one parameter");
    std::map<std::string_view, Parameter> seen;
    for (const Parameter& parameter : parameters) {
      const auto [found, is_new] = seen.emplace(parameter.name(), parameter);
      if (found->second != parameter) {
        detail::fail(ErrorKind::value, "Trainer: two different parameters are named '{}'; give them prefixes",
                     parameter.name());
      }
      if (is_new) impl_->parameters.push_back({parameter, impl_->parameters.size()});
    }
  });
}

const optimizer::Optimizer& Trainer::optimizer() const { return impl_->optimizer; }

void Trainer::step(double batch_size, const StepOptions& options) const {
  Step(*impl_, {.call = "step",
                .sums_gradients = true,
                .updates = true,
                .batch_size = batch_size,
                .allow_stale = options.ignore_stale_grad})
      .run();
}

void Trainer::allreduce_grads() const { Step(*impl_, {.call = "allreduce_grads", .sums_gradients = true}).run(); }

void Trainer::update(double batch_size, const StepOptions& options) const {
  Step(*impl_,
       {.call = "update", .updates = true, .batch_size = batch_size, .allow_stale = options.ignore_stale_grad})
      .run();
}

}  // namespace ndrt::gluon
