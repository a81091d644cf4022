
#include "ops/internal/tape.h"
#include "params/internal/narrowing.h"
#include "params/internal/parameter_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace {

using detail::fail;
using detail::ParameterImpl;
using detail::Sharing;

void check_agreement(const ParameterImpl& existing, const ParameterOptions& options) {
  const auto check = [&](const char* attribute, const auto& stored, const auto& given) {
    if (given && *given != stored) {
      fail(ErrorKind::value, "parameter '{}' exists already, with another {}", existing.name, attribute);
    }
  };
  check("dtype", existing.dtype, options.dtype);
  check("grad_req", existing.grad_req, options.grad_req);
  check("lr_mult", existing.lr_mult, options.lr_mult);
  check("wd_mult", existing.wd_mult, options.wd_mult);
  check("allow_deferred_init", existing.allow_deferred_init, options.allow_deferred_init);
  check("differentiable", existing.differentiable, options.differentiable);
}

}  // namespace

ParameterDict::ParameterDict(std::string prefix) : state_(std::make_shared<State>(State{std::move(prefix)})) {}

ParameterDict::ParameterDict(std::string prefix, const ParameterDict& shared)
    : state_(std::make_shared<State>(State{std::move(prefix), {shared.state_}})) {}

Parameter ParameterDict::operator[](std::string_view full_name) const {
  const auto found = state_->positions.find(full_name);
  if (found != state_->positions.end()) return state_->parameters[found->second];
  const std::string prefixed = state_->prefix + std::string(full_name);
  std::vector<std::string_view> names;
  for (const Parameter& parameter : state_->parameters) names.push_back(parameter.name());
  fail(ErrorKind::not_found, "there is no parameter '{}'{}", full_name,
       detail::suggest(contains(prefixed) ? prefixed : full_name, names));
}

std::optional<Parameter> Sharing::find(const ParameterDict& dict, std::string_view full_name) {
  std::vector<const ParameterDict::State*> states{dict.state_.get()};
  for (std::size_t i = 0; i < states.size(); ++i) {
    const ParameterDict::State& state = *states[i];
    const auto found = state.positions.find(full_name);
    if (found != state.positions.end()) return state.parameters[found->second];
    for (const auto& shared : state.shared) states.push_back(shared.get());
  }
  return std::nullopt;
}

ParameterDict Sharing::of_both(const ParameterDict& first, const ParameterDict& second) {
  const ParameterDict both(first.prefix(), first);
  both.state_->shared.push_back(second.state_);
  return both;
}

void ParameterDict::check_can_add(const Parameter& parameter) const {
  if (contains(parameter.name()) && (*this)[parameter.name()] != parameter) {
    fail(ErrorKind::value, "two different parameters are named '{}'", parameter.name());
  }
}

Parameter ParameterDict::add(const Parameter& parameter) {
  check_can_add(parameter);
  if (contains(parameter.name())) return parameter;
  state_->parameters.push_back(parameter);
  try {
    state_->positions.emplace(parameter.name(), state_->parameters.size() - 1);
  } catch (...) {
    state_->parameters.pop_back();
    throw;
  }
  return parameter;
}

Parameter ParameterDict::find_or_make(std::string_view name, const Shape* shape, const ParameterOptions& options) {
  const std::string full_name = state_->prefix + std::string(name);
  const std::optional<Parameter> existing = Sharing::find(*this, full_name);
  if (!existing)
    return add(shape != nullptr ? Parameter(full_name, *shape, options)
                                : Parameter(full_name, std::nullopt, options));
  detail::change_one(*existing, [&](ParameterImpl& state) {
    check_agreement(state, options);
    if (!state.own_initializer) state.own_initializer = options.init;
    if (shape != nullptr) state.refine_shape(*shape);
  });
  return add(*existing);
}

Parameter ParameterDict::get(std::string_view name, const Shape& shape, const ParameterOptions& options) {
  return find_or_make(name, &shape, options);
}

Parameter ParameterDict::get(std::string_view name, std::nullopt_t, const ParameterOptions& options) {
  return find_or_make(name, nullptr, options);
}

Parameter ParameterDict::get_constant(std::string_view name, const NDArray& value) {
  const std::string full_name = state_->prefix + std::string(name);
  const std::optional<Parameter> existing = Sharing::find(*this, full_name);
  if (!existing) return add(Parameter::constant(full_name, value));
  if (!detail::snapshot_of(*existing)->is_constant || existing->shape() != value.shape()) {
    fail(ErrorKind::value, "'{}' exists already, and is not a constant of shape {}", full_name, value.shape());
  }
  detail::refuse_if_recorded(value, "a constant");
  const NDArray stored = detail::snapshot_of(*existing)->constant_value;
  if (!detail::have_same_values(stored, value.detach().as_in_context(cpu()).astype(stored.dtype())))
    fail(ErrorKind::value, "constant '{}' exists already, with other values", full_name);
  return add(*existing);
}

void ParameterDict::update(const ParameterDict& other) {
  for (const Parameter& parameter : other) check_can_add(parameter);
  for (const Parameter& parameter : other) add(parameter);
}

void ParameterDict::initialize(const init::Initializer& initializer, const Contexts& contexts,
                               const InitializeOptions& options) const {
  detail::change_all(state_->parameters, [&](ParameterImpl& state) {
    state.initialize(state.own_initializer ? state.own_initializer : initializer, contexts, options.force_reinit);
  });
}

void ParameterDict::zero_grad() const {
  for (const Parameter& parameter : state_->parameters) parameter.zero_grad();
}

void ParameterDict::reset_ctx(const Contexts& contexts) const {
  detail::change_all(state_->parameters, [&](ParameterImpl& state) { state.move_to(contexts); });
}

void ParameterDict::cast(DType dtype) const {
  detail::change_all(state_->parameters, [&](ParameterImpl& state) { state.cast_to(dtype); });
}

}  // namespace ndrt
