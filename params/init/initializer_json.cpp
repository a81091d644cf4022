// An initializer's name and JSON form: `["uniform", {"scale": 0.1}]`.

#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "params/internal/initializer_records.h"
#include "params/internal/text.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

/// Copying or printing a tree recurses, so nothing here does either. Parsing and destroying one do not.
using Json = nlohmann::json;

/// The tree takes up to 60 times the text's memory.
constexpr std::size_t kMostBytes = 4 << 20;

/// A number, or nested lists of them, as Python's json module writes it.
std::string values_to_json(const NDArray& values) {
  if (values.ndim() > 0) {
    std::vector<std::string> entries;
    for (std::int64_t i = 0; i < values.shape()[0]; ++i) entries.push_back(values_to_json(values[i]));
    return fmt::format("[{}]", fmt::join(entries, ", "));
  }
  if (values.dtype() == DType::uint64) return fmt::to_string(values.item<std::uint64_t>());
  if (!is_floating(values.dtype())) return fmt::to_string(values.item<std::int64_t>());
  const auto number = values.item<double>();
  if (!std::isfinite(number)) fail(ErrorKind::value, "dumps: JSON cannot hold {}", number);
  return fmt::to_string(number);
}

Json parse(std::string_view text) {
  if (text.size() > kMostBytes)
    fail(ErrorKind::value, "cannot read the initializer {:.200}: it is over {}", text, describe_bytes(kMostBytes));
  // The parser would take it for the end.
  if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos)
    fail(ErrorKind::value, "cannot read the initializer {:.200}: it has a NUL at byte {}", text.substr(0, nul),
         nul);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    fail(ErrorKind::value, "cannot read the initializer {:.200}: {:.300}", text, error.what());
  }
}

bool is_int64(const Json& value) {
  return value.is_number_integer() &&
         (!value.is_number_unsigned() || std::in_range<std::int64_t>(value.get<std::uint64_t>()));
}

/// No field takes a list or an object, so those become None, which the field's own error refuses.
Attr attr_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>();
  if (is_int64(value)) return value.get<std::int64_t>();
  return value.is_number() ? Attr(value.get<double>()) : Attr();
}

init::Initializer constant_of(const Json& arguments) {
  const char* const wanted = "Constant takes one argument, value: a number, or lists of them";
  if (arguments.size() != 1 || !arguments.contains("value")) throw Error(ErrorKind::value, wanted);
  Shape shape;
  std::vector<const Json*> level{&arguments.at("value")};
  while (!level.empty() && level[0]->is_array()) {
    std::vector<const Json*> next;
    for (const Json* list : level) {
      if (!list->is_array() || list->size() != level[0]->size())
        fail(ErrorKind::value, "Constant: expected lists of one length on axis {} of its value", shape.size());
      for (const Json& entry : *list) next.push_back(&entry);
    }
    shape.push_back(static_cast<std::int64_t>(level[0]->size()));
    level = std::move(next);
  }
  if (level.empty() || !std::ranges::all_of(level, &Json::is_number)) throw Error(ErrorKind::value, wanted);
  std::vector<double> numbers;
  for (const Json* entry : level) numbers.push_back(entry->get<double>());
  if (!shape.empty()) return init::Constant(array(numbers, shape, cpu()));
  return is_int64(*level[0]) ? init::Constant(level[0]->get<std::int64_t>()) : init::Constant(numbers[0]);
}

/// `arguments` is an object, or null for none.
init::Initializer make(const std::string& name, const Json& arguments) {
  if (name == "constant") return constant_of(arguments);
  std::vector<std::string> names{"constant"};
  for (const InitializerDef* record : list_initializers()) {
    names.push_back(lower_case(record->name));
    if (name != names.back() && (record->alias == nullptr || name != record->alias)) continue;
    Attrs attrs;
    for (const auto& argument : arguments.items()) attrs.push_back({argument.key(), attr_of(argument.value())});
    return make_initializer(*record, attrs);
  }
  fail(ErrorKind::value, "there is no initializer '{:.200}'; there are {}", name, fmt::join(names, ", "));
}

}  // namespace

std::string to_json(const InitializerDef& record, const void* options) {
  std::vector<std::string> arguments;
  for (const Field& field : record.options.fields) {
    std::string value = to_string(field.get(field, options));
    std::ranges::replace(value, '\'', '"');  // Text is one of the field's choices, so it needs no escapes.
    arguments.push_back(fmt::format(R"("{}": {})", field.name, value));
  }
  return fmt::format(R"(["{}", {{{}}}])", lower_case(record.name), fmt::join(arguments, ", "));
}

std::string constant_to_json(const NDArray& value) {
  return fmt::format(R"(["constant", {{"value": {}}}])", values_to_json(value.detach().as_in_context(cpu())));
}

}  // namespace ndrt::detail

namespace ndrt::init {

Initializer create(std::string_view text) {
  using namespace detail;
  if (!text.starts_with('[')) return make(lower_case(text), Json());
  const Json form = parse(text);
  if (form.size() != 2 || !form[0].is_string() || !form[1].is_object())
    fail(ErrorKind::value, R"(expected an initializer such as ["uniform", {{"scale": 0.1}}], got {:.200})", text);
  return make(lower_case(form[0].get<std::string>()), form[1]);
}

}  // namespace ndrt::init
