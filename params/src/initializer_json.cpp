// Makes an initializer from its name or its JSON form.

#include <ndrt/params/initializer.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "runtime/src/fail.h"

namespace ndrt::inline v1::init {
namespace {

using detail::fail;
using Json = nlohmann::json;

/// Hands out each argument once, so that those left over are unknown.
class Arguments {
 public:
  explicit Arguments(Json given) : given_(std::move(given)) {}

  Json take(const char* name, Json fallback) {
    if (given_.contains(name)) fallback = std::move(given_[name]);
    given_.erase(name);
    return fallback;
  }
  double number(const char* name, double fallback) { return take(name, fallback).get<double>(); }
  std::string text(const char* name, const char* fallback) { return take(name, fallback).get<std::string>(); }

  void check_all_taken(std::string_view initializer) const {
    if (given_.empty()) return;
    fail(ErrorKind::value, "initializer '{}' has no argument '{}'", initializer, given_.begin().key());
  }

 private:
  Json given_;
};

void flatten(const Json& value, const Shape& shape, std::size_t axis, std::vector<double>& numbers) {
  if (axis == shape.size()) return numbers.push_back(value.get<double>());
  if (!value.is_array() || std::ssize(value) != shape[axis]) {
    fail(ErrorKind::value, "Constant: expected lists of one length on axis {} of its value", axis);
  }
  for (const Json& entry : value) flatten(entry, shape, axis + 1, numbers);
}

Initializer constant_of(const Json& value) {
  if (value.is_null()) fail(ErrorKind::value, "Constant needs a value");
  if (value.is_number_integer()) return Constant(value.get<std::int64_t>());
  if (!value.is_array()) return Constant(value.get<double>());
  Shape shape;
  for (const Json* list = &value; list->is_array(); list = &list->at(0)) shape.push_back(std::ssize(*list));
  std::vector<double> numbers;
  flatten(value, shape, 0, numbers);
  return Constant(array(numbers, shape, cpu()));
}

Initializer make(const std::string& name, Arguments& given) {
  if (name == "zero" || name == "zeros") return Zero();
  if (name == "one" || name == "ones") return One();
  if (name == "bilinear") return Bilinear();
  if (name == "constant") return constant_of(given.take("value", nullptr));
  if (name == "uniform") return Uniform(given.number("scale", 0.07));
  if (name == "normal") return Normal(given.number("sigma", 0.01));
  if (name == "lstmbias") return LSTMBias(given.number("forget_bias", 1));
  if (name == "orthogonal") return Orthogonal(given.number("scale", 1.414), given.text("rand_type", "uniform"));
  if (name == "msraprelu") return MSRAPrelu(given.text("factor_type", "avg"), given.number("slope", 0.25));
  if (name == "xavier") {
    return Xavier(given.text("rnd_type", "uniform"), given.text("factor_type", "avg"),
                  given.number("magnitude", 3));
  }
  fail(ErrorKind::value,
       "there is no initializer '{}'; there are bilinear, constant, lstmbias, msraprelu, normal, ones, orthogonal, "
       "uniform, xavier and zeros",
       name);
}

}  // namespace

Initializer create(std::string_view text) try {
  Json form = text.starts_with('[') ? Json::parse(text) : Json::array({text, Json::object()});
  if (form.size() != 2 || !form[0].is_string() || !form[1].is_object()) {
    fail(ErrorKind::value, R"(expected an initializer such as ["uniform", {{"scale": 0.1}}], got {:.200})", text);
  }
  auto name = form[0].get<std::string>();
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  Arguments given(std::move(form[1]));
  Initializer initializer = make(name, given);
  given.check_all_taken(name);
  return initializer;
} catch (const Json::exception& error) {
  fail(ErrorKind::value, "cannot read the initializer {:.200}: {}", text, error.what());
}

}  // namespace ndrt::inline v1::init
