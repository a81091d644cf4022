#include <ndrt/ops/autograd.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/core/tape.h"
#include "params/src/parameter_impl.h"
#include "runtime/src/array_impl.h"
#include "runtime/src/fail.h"
#include "runtime/src/layout.h"

namespace ndrt::inline v1 {
namespace detail {

std::vector<Context> resolve(const Contexts& requested) {
  std::vector<Context> contexts;
  for (const Context context : requested) {
    if (std::ranges::count(contexts, context) == 0) contexts.push_back(context);
  }
  if (contexts.empty()) contexts.push_back(Context::current());
  return contexts;
}

bool ParameterImpl::shape_is_known() const { return rank_is_known && std::ranges::count(shape, 0) == 0; }

std::optional<Shape> ParameterImpl::merged_shape(const Shape& other) const {
  if (!rank_is_known) return other;
  if (other.size() != shape.size()) return std::nullopt;
  Shape merged = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (merged[axis] == 0 && copies.empty()) merged[axis] = other[axis];
    if (merged[axis] != other[axis] && other[axis] != 0) return std::nullopt;
  }
  return merged;
}

void ParameterImpl::refine_shape(const Shape& other) {
  checked_size(other);
  const std::optional<Shape> merged = merged_shape(other);
  if (!merged) {
    fail(ErrorKind::value, "parameter '{}' has shape {}, which cannot become {}: only an extent of 0 can change",
         name, shape, other);
  }
  shape = *merged;
  rank_is_known = true;
  if (is_deferred() && shape_is_known()) draw_values(deferred_initializer);
}

void ParameterImpl::initialize(const init::Initializer& chosen, const Contexts& requested, bool force_reinit) {
  if (!copies.empty() && !force_reinit) {
    return warn(fmt::format("parameter '{}' is initialized already; set force_reinit to draw it again", name));
  }
  const init::Initializer initializer = chosen ? chosen : init::Uniform();
  contexts = resolve(requested);
  copies.clear();
  if (shape_is_known()) return draw_values(initializer);
  if (!allow_deferred_init) {
    fail(
        ErrorKind::value,
        "cannot initialize '{}': its shape {} is not fully known; give the whole shape, or set allow_deferred_init",
        name, rank_is_known ? to_string(shape) : "None");
  }
  deferred_initializer = initializer;
}

void ParameterImpl::draw_values(const init::Initializer& initializer) {
  const NDArray first = empty(shape, contexts[0], dtype);
  initializer(name, first);
  spread(first);
}

void ParameterImpl::adopt(const NDArray& values) {
  shape = values.shape();
  rank_is_known = true;
  const NDArray first = empty(shape, contexts[0], dtype);
  values.detach().copyto(first);
  spread(first);
}

void ParameterImpl::spread(const NDArray& first) {
  copies = {first};
  for (std::size_t i = 1; i < contexts.size(); ++i) copies.push_back(first.copyto(contexts[i]));
  for (const NDArray& copy : copies) {
    storage_of(copy).holds_parameter = true;
    copy.attach_grad(effective_grad_req());
  }
  deferred_initializer = {};
}

void ParameterImpl::move_to(const Contexts& requested) {
  if (!is_deferred()) require_values();
  contexts = resolve(requested);
  if (!copies.empty()) adopt(mean_of_copies());
}

void ParameterImpl::cast_to(DType wanted) {
  if (wanted == dtype) return;
  const NDArray values = copies.empty() ? NDArray() : mean_of_copies();
  dtype = wanted;
  if (values.defined()) adopt(values);
}

void ParameterImpl::require_values() const {
  if (is_deferred()) {
    fail(ErrorKind::deferred,
         "parameter '{}' has no values yet, since its shape {} is not fully known; run its block once, call "
         "set_shape or set_data, or load it",
         name, rank_is_known ? to_string(shape) : "None");
  }
  if (copies.empty()) fail(ErrorKind::state, "parameter '{}' has no values yet; call initialize, or load it", name);
}

NDArray ParameterImpl::mean_of_copies() const {
  require_values();
  if (copies.size() == 1) return copies[0].detach();
  // On the host, which still works during exit, and in float64, so that equal copies keep their bits.
  const auto widened_copy = [](const NDArray& copy) {
    return copy.detach().as_in_context(cpu()).astype(DType::float64);
  };
  const NDArray total = widened_copy(copies[0]);
  for (std::size_t i = 1; i < copies.size(); ++i) total += widened_copy(copies[i]);
  return (total / copies.size()).astype(dtype);
}

}  // namespace detail

using detail::fail;
using detail::ParameterImpl;

namespace {

/// One that is not finite would make the weights NaN at the next step.
double checked_factor(const Parameter& parameter, const char* attribute, double factor) {
  if (std::isfinite(factor)) return factor;
  fail(ErrorKind::value, "parameter '{}': expected a finite {}, got {}", parameter.name(), attribute, factor);
}

}  // namespace

Parameter::Parameter(std::string name, const Shape& shape, const ParameterOptions& options)
    : impl_(std::make_shared<ParameterImpl>(
          ParameterImpl{.name = std::move(name),
                        .shape = shape,
                        .dtype = options.dtype.value_or(DType::float32),
                        .grad_req = options.grad_req.value_or(GradReq::write),
                        .own_initializer = options.init,
                        .allow_deferred_init = options.allow_deferred_init.value_or(false),
                        .differentiable = options.differentiable.value_or(true)})) {
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    fail(ErrorKind::value, "parameter '{}': expected extents of 0 (unknown) or more, got {}", impl_->name, shape);
  }
  set_lr_mult(options.lr_mult.value_or(1));
  set_wd_mult(options.wd_mult.value_or(1));
}

Parameter::Parameter(std::string name, std::nullopt_t, const ParameterOptions& options)
    : Parameter(std::move(name), Shape{}, options) {
  impl_->rank_is_known = false;
}

Parameter Parameter::constant(std::string name, const NDArray& value) {
  const Parameter parameter(
      std::move(name), value.shape(),
      {.dtype = value.dtype(), .init = init::Constant(value.detach().copy()), .differentiable = false});
  parameter.impl_->is_constant = true;
  return parameter;
}

const std::string& Parameter::name() const { return impl_->name; }
const Shape& Parameter::shape() const { return impl_->shape; }
bool Parameter::has_known_rank() const { return impl_->rank_is_known; }
DType Parameter::dtype() const { return impl_->dtype; }
GradReq Parameter::grad_req() const { return impl_->effective_grad_req(); }
double Parameter::lr_mult() const { return impl_->lr_mult; }
double Parameter::wd_mult() const { return impl_->wd_mult; }
bool Parameter::is_initialized() const { return !impl_->copies.empty(); }

void Parameter::set_init(const init::Initializer& initializer) const { impl_->own_initializer = initializer; }
void Parameter::set_lr_mult(double factor) const { impl_->lr_mult = checked_factor(*this, "lr_mult", factor); }
void Parameter::set_wd_mult(double factor) const { impl_->wd_mult = checked_factor(*this, "wd_mult", factor); }

void Parameter::set_shape(const Shape& shape) const {
  detail::change_one(*this, [&](ParameterImpl& state) { state.refine_shape(shape); });
}

void Parameter::set_grad_req(GradReq grad_req) const {
  if (impl_->is_constant && grad_req != GradReq::null) {
    detail::warn(fmt::format("constant '{}' has no gradient, so its grad_req stays null", name()));
  }
  const GradReq before = this->grad_req();
  const GradReq asked_before = std::exchange(impl_->grad_req, grad_req);
  if (this->grad_req() == before) return;
  try {
    for (const NDArray& copy : impl_->copies) {
      // Between write and add the leaf stays, since a graph that is being recorded may point to it.
      if (before != GradReq::null && grad_req != GradReq::null && copy.grad().defined()) {
        detail::history_of(copy)->node->grad_req = grad_req;
      } else {
        copy.attach_grad(grad_req);
      }
    }
  } catch (...) {
    // There was no memory for a gradient.
    impl_->grad_req = asked_before;
    for (const NDArray& copy : impl_->copies) {
      if (before == GradReq::null) copy.attach_grad(GradReq::null);
    }
    throw;
  }
}

void Parameter::initialize(const init::Initializer& initializer, const Contexts& contexts,
                           const InitializeOptions& options) const {
  detail::change_one(*this, [&](ParameterImpl& state) {
    state.initialize(initializer ? initializer : state.own_initializer, contexts, options.force_reinit);
  });
}

NDArray Parameter::data() const { return impl_->copies.size() == 1 ? impl_->copies[0] : data(Context::current()); }

NDArray Parameter::data(Context context) const {
  impl_->require_values();
  for (const NDArray& copy : impl_->copies) {
    if (copy.context() == context) return copy;
  }
  fail(ErrorKind::state, "parameter '{}' is not on {}, only on {}; initialize it there, or call reset_ctx", name(),
       context, fmt::join(impl_->contexts, " and "));
}

NDArray Parameter::grad() const { return grad(data().context()); }

NDArray Parameter::grad(Context context) const {
  NDArray gradient = data(context).grad();
  if (!gradient.defined())
    fail(ErrorKind::state, "parameter '{}' has no gradient, since its grad_req is null", name());
  return gradient;
}

std::vector<NDArray> Parameter::list_data() const {
  impl_->require_values();
  return impl_->copies;
}

std::vector<NDArray> Parameter::list_grad() const {
  std::vector<NDArray> gradients = list_data();
  for (NDArray& entry : gradients) entry = grad(entry.context());
  return gradients;
}

std::vector<Context> Parameter::list_ctx() const {
  if (!impl_->is_deferred()) impl_->require_values();
  return impl_->contexts;
}

void Parameter::set_data(const NDArray& values) const {
  if (!impl_->is_deferred()) impl_->require_values();
  if (impl_->merged_shape(values.shape()) != values.shape()) {
    fail(ErrorKind::value, "set_data: parameter '{}' has shape {}, but the values have {}", name(), shape(),
         values.shape());
  }
  if (impl_->is_deferred()) return detail::change_one(*this, [&](ParameterImpl& state) { state.adopt(values); });
  const autograd::Pause pause;
  // The values may be a view of one of the copies, so the others are filled from the first.
  for (const NDArray& copy : impl_->copies)
    (&copy == impl_->copies.data() ? values : impl_->copies[0]).copyto(copy);
}

void Parameter::zero_grad() const {
  for (const NDArray& copy : impl_->copies) {
    if (copy.grad().defined()) copy.grad() = 0;
  }
}

void Parameter::reset_ctx(const Contexts& contexts) const {
  detail::change_one(*this, [&](ParameterImpl& state) { state.move_to(contexts); });
}

void Parameter::cast(DType dtype) const {
  detail::change_one(*this, [&](ParameterImpl& state) { state.cast_to(dtype); });
}

}  // namespace ndrt::inline v1
