#include <ndrt/ops/autograd.h>

#include <algorithm>
#include <cmath>

#include "ops/internal/tape.h"
#include "params/internal/narrowing.h"
#include "params/internal/parameter_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {

using detail::change_one;
using detail::fail;
using detail::ParameterImpl;
using detail::Snapshot;
using detail::snapshot_of;

namespace {

/// A factor that is not finite would make the weights NaN at the next step.
double checked_factor(const std::string& name, const char* attribute, double factor) {
  if (std::isfinite(factor)) return factor;
  fail(ErrorKind::value, "parameter '{}': expected a finite {}, got {}", name, attribute, factor);
}

std::shared_ptr<detail::ParameterCell> make_cell(std::string name, const std::optional<Shape>& shape,
                                                 const ParameterOptions& options) {
  if (shape && std::ranges::any_of(*shape, [](std::int64_t extent) { return extent < 0; }))
    fail(ErrorKind::value, "parameter '{}': expected extents of 0 (unknown) or more, got {}", name, *shape);
  Snapshot state = std::make_shared<ParameterImpl>(
      ParameterImpl{.name = name,
                    .shape = shape.value_or(Shape{}),
                    .rank_is_known = shape.has_value(),
                    .dtype = options.dtype.value_or(DType::float32),
                    .grad_req = options.grad_req.value_or(GradReq::write),
                    .own_initializer = options.init,
                    .lr_mult = checked_factor(name, "lr_mult", options.lr_mult.value_or(1)),
                    .wd_mult = checked_factor(name, "wd_mult", options.wd_mult.value_or(1)),
                    .allow_deferred_init = options.allow_deferred_init.value_or(false),
                    .differentiable = options.differentiable.value_or(true)});
  return std::make_shared<detail::ParameterCell>(detail::ParameterCell{std::move(name), std::move(state)});
}

NDArray copy_on(const ParameterImpl& state, Context context) {
  state.require_values();
  for (const NDArray& copy : state.copies) {
    if (copy.context() == context) return copy;
  }
  fail(ErrorKind::state, "parameter '{}' is not on {}, only on {}; initialize it there, or call reset_ctx",
       state.name, context, fmt::join(state.contexts, " and "));
}

void change_gradients(const std::vector<NDArray>& copies, GradReq before, GradReq after) {
  try {
    for (const NDArray& copy : copies) {
      // Between write and add the leaf stays, since a graph that is being recorded may point to it.
      if (before != GradReq::null && after != GradReq::null && copy.grad().defined()) {
        detail::history_of(copy)->node->grad_req = after;
      } else {
        copy.attach_grad(after);
      }
    }
  } catch (...) {
    // There was no memory for a gradient.
    for (const NDArray& copy : copies) {
      if (before == GradReq::null) copy.attach_grad(GradReq::null);
    }
    throw;
  }
}

}  // namespace

Parameter::Parameter(std::string name, const Shape& shape, const ParameterOptions& options)
    : cell_(make_cell(std::move(name), shape, options)) {}

Parameter::Parameter(std::string name, std::nullopt_t, const ParameterOptions& options)
    : cell_(make_cell(std::move(name), std::nullopt, options)) {}

Parameter Parameter::constant(std::string name, const NDArray& value) {
  detail::refuse_if_recorded(value, "a constant");
  const NDArray kept = value.detach().copy();
  const Parameter parameter(std::move(name), value.shape(),
                            {.dtype = value.dtype(), .init = init::Constant(kept), .differentiable = false});
  change_one(parameter, [&](ParameterImpl& state) {
    state.is_constant = true;
    state.constant_value = kept;
  });
  return parameter;
}

const std::string& Parameter::name() const { return cell_->name; }
Shape Parameter::shape() const { return snapshot_of(*this)->shape; }
bool Parameter::has_known_rank() const { return snapshot_of(*this)->rank_is_known; }
DType Parameter::dtype() const { return snapshot_of(*this)->dtype; }
GradReq Parameter::grad_req() const { return snapshot_of(*this)->effective_grad_req(); }
double Parameter::lr_mult() const { return snapshot_of(*this)->lr_mult; }
double Parameter::wd_mult() const { return snapshot_of(*this)->wd_mult; }
bool Parameter::is_initialized() const { return !snapshot_of(*this)->copies.empty(); }

void Parameter::set_init(const init::Initializer& initializer) const {
  change_one(*this, [&](ParameterImpl& state) { state.own_initializer = initializer; });
}

void Parameter::set_lr_mult(double factor) const {
  change_one(*this, [&](ParameterImpl& state) { state.lr_mult = checked_factor(name(), "lr_mult", factor); });
}

void Parameter::set_wd_mult(double factor) const {
  change_one(*this, [&](ParameterImpl& state) { state.wd_mult = checked_factor(name(), "wd_mult", factor); });
}

void Parameter::set_shape(const Shape& shape) const {
  change_one(*this, [&](ParameterImpl& state) { state.refine_shape(shape); });
}

void Parameter::set_grad_req(GradReq grad_req) const {
  change_one(*this, [&](ParameterImpl& state) {
    if (state.is_constant && grad_req != GradReq::null)
      detail::warn(fmt::format("constant '{}' has no gradient, so its grad_req stays null", name()));
    const GradReq before = state.effective_grad_req();
    state.grad_req = grad_req;
    if (state.effective_grad_req() != before) change_gradients(state.copies, before, grad_req);
  });
}

void Parameter::initialize(const init::Initializer& initializer, const Contexts& contexts,
                           const InitializeOptions& options) const {
  change_one(*this, [&](ParameterImpl& state) {
    state.initialize(initializer ? initializer : state.own_initializer, contexts, options.force_reinit);
  });
}

NDArray Parameter::data() const {
  const Snapshot state = snapshot_of(*this);
  return state->copies.size() == 1 ? state->copies[0] : copy_on(*state, Context::current());
}

NDArray Parameter::data(Context context) const { return copy_on(*snapshot_of(*this), context); }

NDArray Parameter::grad() const { return grad(data().context()); }

NDArray Parameter::grad(Context context) const {
  NDArray gradient = data(context).grad();
  if (!gradient.defined())
    fail(ErrorKind::state, "parameter '{}' has no gradient, since its grad_req is null", name());
  return gradient;
}

std::vector<NDArray> Parameter::list_data() const {
  const Snapshot state = snapshot_of(*this);
  state->require_values();
  return state->copies;
}

std::vector<NDArray> Parameter::list_grad() const {
  std::vector<NDArray> gradients = list_data();
  for (NDArray& entry : gradients) entry = grad(entry.context());
  return gradients;
}

std::vector<Context> Parameter::list_ctx() const {
  const Snapshot state = snapshot_of(*this);
  if (!state->is_deferred()) state->require_values();
  return state->contexts;
}

void Parameter::set_data(const NDArray& values) const {
  const Snapshot state = snapshot_of(*this);
  if (!state->is_deferred()) state->require_values();
  if (state->merged_shape(values.shape()) != values.shape()) {
    fail(ErrorKind::value, "set_data: parameter '{}' has shape {}, but the values have {}", name(), shape(),
         values.shape());
  }
  detail::refuse_if_recorded(values, "a parameter's values");
  detail::require_fit(values, state->dtype, name());
  if (state->is_deferred()) return change_one(*this, [&](ParameterImpl& next) { next.adopt(values); });
  const autograd::Pause pause;
  // The values may be a view of one of the copies, so the others are filled from the first.
  for (const NDArray& copy : state->copies)
    (&copy == state->copies.data() ? values : state->copies[0]).copyto(copy);
}

void Parameter::zero_grad() const {
  const Snapshot state = snapshot_of(*this);
  for (const NDArray& copy : state->copies) {
    if (copy.grad().defined()) copy.grad() = 0;
  }
}

void Parameter::reset_ctx(const Contexts& contexts) const {
  change_one(*this, [&](ParameterImpl& state) { state.move_to(contexts); });
}

void Parameter::cast(DType dtype) const {
  change_one(*this, [&](ParameterImpl& state) { state.cast_to(dtype); });
}

}  // namespace ndrt
