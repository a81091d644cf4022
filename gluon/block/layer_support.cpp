// What the built-in layers share.

#include "gluon/internal/block_state.h"
#include "params/internal/parameter_impl.h"
#include "params/internal/sharing.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {

void add_parameter(const gluon::Block& block, const std::string& name, const Shape& shape,
                   ParameterOptions options) {
  ParameterDict params = block.params();
  // A parameter that is shared keeps its own setting.
  if (!Sharing::find(params, params.prefix() + name)) options.allow_deferred_init = true;
  block.register_parameter(name, params.get(name, shape, options));
}

NDArray data_for_input(const gluon::Block& block, const Parameter& parameter, const NDArray& x,
                       std::int64_t features) {
  const std::int64_t expected = parameter.shape().back();
  if (expected == 0 && features > 0 && snapshot_of(parameter)->is_deferred()) {
    Shape shape = parameter.shape();
    shape.back() = features;
    parameter.set_shape(shape);
  } else if (expected != 0 && expected != features) {
    fail(ErrorKind::value, "{} '{}': expected {} input features, got {} from an input of shape {}",
         block.type_name(), block.name(), expected, features, x.shape());
  }
  return parameter.data(x.context());
}

void check_size(const gluon::Block& block, const char* argument, std::int64_t value, std::int64_t lowest) {
  if (value >= lowest) return;
  fail(ErrorKind::value, "{}: expected {} to be {} or more, got {}", block.type_name(), argument, lowest, value);
}

void check_rate(const gluon::Block& block, const char* argument, double value) {
  if (value >= 0 && value <= 1) return;
  fail(ErrorKind::value, "{}: expected a {} from 0 to 1, got {}", block.type_name(), argument, value);
}

bool is_first_choice(std::string_view type_name, const char* argument, std::string_view value, const char* first,
                     const char* second) {
  if (value == first || value == second) return value == first;
  fail(ErrorKind::value, "{}: expected {} '{}' or '{}', got '{}'", type_name, argument, first, second, value);
}

std::string describe_mapping(std::int64_t inputs, std::int64_t outputs) {
  return fmt::format("{} -> {}", inputs == 0 ? "None" : fmt::to_string(inputs), outputs);
}

std::string float_text(double value) {
  const std::string text = fmt::to_string(value);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

}  // namespace ndrt::detail
