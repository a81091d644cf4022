#include "gluon/internal/layer.h"

#include <algorithm>

#include "params/internal/parameter_impl.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {

Parameter ParameterDef::make(ParameterDict params, const init::Initializer& initializer) const {
  ParameterOptions options{.dtype = dtype, .init = initializer};
  if (!trained) options.grad_req = GradReq::null;
  if (state || !differentiable) options.differentiable = false;
  // A parameter that is shared keeps its own setting.
  if (!Sharing::find(params, params.prefix() + name)) options.allow_deferred_init = true;
  return params.get(name, shape, options);
}

NDArray data_or_placeholder(const Parameter& parameter, Context context) {
  const Snapshot state = snapshot_of(parameter);
  if (!state->is_deferred()) return parameter.data(context);
  Shape shape = state->rank_is_known ? state->shape : kUnknownShape;
  std::ranges::replace(shape, 0, kUnknownExtent);
  return placeholder(shape, context, state->dtype);
}

Layer::Layer(const LayerDef& record, std::shared_ptr<const void> options)
    : record_(&record), options_(std::move(options)) {
  try {
    record.declare(options_.get(), declared_);
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", record.name, error.what());
  }
}

void Layer::bind(const std::string& type_name, const std::string& name, const NamedParameters& registered) {
  type_name_ = type_name;
  title_ = fmt::format("{} '{}'", type_name, name);
  const std::map<std::string, std::optional<Parameter>> by_name(registered.begin(), registered.end());
  for (const ParameterDef& def : declared_.parameters) {
    parameters_.push_back(def.present ? by_name.at(def.name) : std::nullopt);
    if (def.present && def.stays_float32)
      change_one(parameter(parameters_.size() - 1), [](ParameterImpl& state) { state.stays_float32 = true; });
  }
}

const Parameter& Layer::parameter(std::size_t position) const {
  const std::optional<Parameter>& parameter = parameters_.at(position);
  if (!parameter) fail(ErrorKind::state, "{} has no {}", title_, declared_.parameters[position].name);
  return *parameter;
}

LayerResult Layer::run(ArraySpan inputs) const {
  const auto is_deferred = [](const auto& parameter) {
    return parameter && snapshot_of(*parameter)->is_deferred();
  };
  try {
    // A trace would keep the ops of an attempt that fails.
    if (run_mode().tracer == nullptr || std::ranges::none_of(parameters_, is_deferred)) return run_on(inputs, {});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::deferred) throw;
  }
  std::vector<NDArray> arrays;
  {
    const PlaceholderScope query;
    for (const auto& parameter : parameters_)
      arrays.push_back(parameter ? data_or_placeholder(*parameter, inputs[0].context()) : NDArray());
    run_on(inputs, arrays);
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      if (parameters_[i] && is_placeholder(arrays[i])) parameter(i).set_shape(arrays[i].shape());
    }
  }
  return run_on(inputs, {});
}

LayerResult Layer::run_on(ArraySpan inputs, ArraySpan parameters) const {
  const std::vector<InputDef>& defs = declared_.inputs;
  if (inputs.size() > defs.size())
    fail(ErrorKind::type, "{}: expected at most {} inputs, got {}", title_, defs.size(), inputs.size());
  for (std::size_t i = 0; i < defs.size(); ++i) {
    if (!defs[i].optional && (i >= inputs.size() || !inputs[i].defined()))
      fail(ErrorKind::type, "{}: input '{}' is missing; it must be an NDArray", title_, defs[i].name);
  }
  return record_->forward(options_.get(), {*this, inputs, parameters});
}

std::string Layer::describe(const std::string& activation) const {
  std::string arguments = record_->describe(options_.get(), *this);
  const std::string& last = activation.empty() ? declared_.no_activation : activation;
  if (!last.empty()) arguments += ", " + last;
  return arguments.empty() ? type_name_ : fmt::format("{}({})", type_name_, arguments);
}

const Shape& LayerCall::shape(std::size_t i) const { return view_of(inputs_[i]).shape(); }

NDArray LayerCall::parameter(std::size_t position) const {
  if (!parameters_.empty()) return parameters_[position];
  const std::optional<Parameter>& parameter = layer_.parameters_[position];
  if (!parameter) return {};
  const Context context = inputs_[0].context();
  // Indices may stay on the host.
  const bool goes_to_parameter =
      declared().inputs[0].index && !context.is_gpu() && std::ranges::count(parameter->list_ctx(), context) == 0;
  return goes_to_parameter ? parameter->data() : parameter->data(context);
}

void LayerCall::check_features(std::size_t position, std::size_t axis, std::int64_t features) const {
  const std::int64_t expected = parameters_.empty() ? snapshot_of(layer_.parameter(position))->shape[axis] : 0;
  if (expected == 0 || expected == features) return;
  fail(ErrorKind::value, "{}: expected {} input features, got {} from an input of shape {}", title(), expected,
       features, shape(0));
}

std::string Layer::describe_mapping(std::int64_t outputs) const {
  const std::int64_t inputs = parameter(0).shape()[1];
  return fmt::format("{} -> {}", inputs == 0 ? "None" : fmt::to_string(inputs), outputs);
}

void check_size(const char* argument, std::int64_t value, std::int64_t lowest) {
  if (value < lowest) fail(ErrorKind::value, "expected {} to be {} or more, got {}", argument, lowest, value);
}

void check_rate(const char* argument, double value) {
  if (!(value >= 0 && value <= 1)) fail(ErrorKind::value, "expected a {} from 0 to 1, got {}", argument, value);
}

void check_choice(const char* argument, std::string_view value, const char* first, const char* second) {
  if (value == first || value == second) return;
  fail(ErrorKind::value, "expected {} '{}' or '{}', got '{}'", argument, first, second, value);
}

std::string float_text(double value) {
  const std::string text = fmt::to_string(value);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

Attr initializer_text(const init::Initializer& initializer) {
  if (!initializer) return {};
  const std::string json = initializer.dumps();
  return json == init::Zero().dumps() ? "zeros" : json == init::One().dumps() ? "ones" : json;
}

}  // namespace ndrt::detail
