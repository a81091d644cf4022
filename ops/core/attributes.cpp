#include <ndrt/ops/attributes.h>

#include <charconv>

#include "ops/internal/fields.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/capacity.h"
#include "runtime/internal/fail.h"

namespace ndrt {

std::string to_string(const Attr& attr) {
  return std::visit(
      []<class T>(const T& value) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "None";
        } else if constexpr (std::is_same_v<T, bool>) {
          return value ? "True" : "False";
        } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, DType>) {
          return fmt::format("'{}'", value);
        } else if constexpr (std::is_same_v<T, Attr::Tuple>) {
          std::vector<std::string> entries;
          for (const Attr& entry : value) entries.push_back(to_string(entry));
          return fmt::format("({}{})", fmt::join(entries, ", "), entries.size() == 1 ? "," : "");
        } else {
          return fmt::format("{}", value);
        }
      },
      attr.value());
}

namespace detail {
namespace {

template <class T>
const T& expect(const Attr& attr, const char* expectation) {
  const T* value = std::get_if<T>(&attr.value());
  if (value == nullptr) fail(ErrorKind::type, "expected {}, got {}", expectation, to_string(attr));
  return *value;
}

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(' ') - first + 1);
}

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  text = trimmed(text);
  if (std::is_integral_v<Number> && text.ends_with('L')) text.remove_suffix(1);  // As Python 2 wrote them.
  Number number{};
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  return problem == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<std::string_view> between(std::string_view text, std::string_view opening, char closing) {
  if (text.size() <= opening.size() || !text.starts_with(opening) || !text.ends_with(closing)) return std::nullopt;
  return text.substr(opening.size(), text.size() - opening.size() - 1);
}

std::optional<Attr> parse_entry(std::string_view text) {
  if (trimmed(text) == "None") return Attr();
  if (const auto whole = parse_number<std::int64_t>(text)) return Attr(*whole);
  if (const auto real = parse_number<double>(text)) return Attr(*real);
  return std::nullopt;
}

template <class List, class Entry>
std::optional<List> parse_list(std::string_view text, std::optional<Entry> (*parse)(std::string_view)) {
  std::optional<std::string_view> inside = between(text, "(", ')');
  if (!inside) inside = between(text, "[", ']');
  if (!inside) return std::nullopt;
  List values;
  for (std::string_view rest = *inside; !trimmed(rest).empty();) {
    const std::size_t comma = std::min(rest.find(','), rest.size());
    const std::optional<Entry> value = parse(rest.substr(0, comma));
    if (!value) return std::nullopt;
    values.push_back(*value);
    rest.remove_prefix(std::min(comma + 1, rest.size()));
  }
  return values;
}

}  // namespace

// As MXNet's files and the C API write attributes.
std::optional<Attr> parse_attr(std::string_view text, AttrType type) {
  text = trimmed(text);
  if (auto entry = parse_entry(text)) return entry;
  if (is_tuple(type)) {
    if (const auto tuple = parse_list<Attr::Tuple>(text, parse_entry)) return Attr(*tuple);
  }
  if (text == "True" || text == "true") return true;
  if (text == "False" || text == "false") return false;
  if (text == "cpu") return cpu();
  if (text == "gpu") return gpu();
  if (const auto shape = parse_list<Shape>(text, parse_number<std::int64_t>)) return *shape;
  if (const auto id = parse_number<int>(between(text, "cpu(", ')').value_or(""))) return cpu(*id);
  if (const auto id = parse_number<int>(between(text, "gpu(", ')').value_or(""))) return gpu(*id);
  return std::nullopt;
}

void name_an_array_for_a_longer_list(std::size_t capacity) {
  fail(ErrorKind::value, "a record's list of more than {} entries must be given as a named array", capacity);
}

Attr::Tuple entries_of(const Attr& attr) {
  if (const auto* tuple = std::get_if<Attr::Tuple>(&attr.value())) return *tuple;
  if (const auto* shape = std::get_if<Shape>(&attr.value())) return {shape->begin(), shape->end()};
  return std::holds_alternative<std::monostate>(attr.value()) ? Attr::Tuple() : Attr::Tuple(1, attr);
}

void assign(bool& value, const Attr& attr) {
  const auto* number = std::get_if<std::int64_t>(&attr.value());
  value = number != nullptr && (*number == 0 || *number == 1) ? *number == 1 : expect<bool>(attr, "true or false");
}

void assign(std::int64_t& value, const Attr& attr) { value = expect<std::int64_t>(attr, "an integer"); }

void assign(double& value, const Attr& attr) {
  const auto* whole = std::get_if<std::int64_t>(&attr.value());
  if (whole != nullptr && !Capacity(DType::float64).holds(*whole)) {
    fail(ErrorKind::value, "it is kept as a float64, which skips integers from 2^53 on and would round {}", *whole);
  }
  value = whole != nullptr ? static_cast<double>(*whole) : expect<double>(attr, "a number");
}

void assign(std::string& value, const Attr& attr) { value = expect<std::string>(attr, "a string"); }

void assign(Shape& value, const Attr& attr) {
  if (const auto* single = std::get_if<std::int64_t>(&attr.value())) {
    value = {*single};
  } else if (const auto* shape = std::get_if<Shape>(&attr.value())) {
    value = *shape;
  } else {
    value = {};
    for (const Attr& entry : entries_of(attr)) value.push_back(expect<std::int64_t>(entry, "a list of integers"));
  }
}

// As in MXNet, None leaves a dtype or a context at its default.

void assign(DType& value, const Attr& attr) {
  if (std::holds_alternative<std::monostate>(attr.value())) return;
  const auto* name = std::get_if<std::string>(&attr.value());
  value = name != nullptr ? parse_dtype(*name) : expect<DType>(attr, "a dtype");
}

void assign(Context& value, const Attr& attr) {
  if (!std::holds_alternative<std::monostate>(attr.value())) value = expect<Context>(attr, "a context");
}

void assign(Attr& number, const Attr& attr) {
  if (const bool* flag = std::get_if<bool>(&attr.value())) return assign(number, Attr(*flag ? 1 : 0));
  if (!std::holds_alternative<std::int64_t>(attr.value())) expect<double>(attr, "a number");
  number = attr;
}

Operand to_operand(const Attr& number) {
  const auto* whole = std::get_if<std::int64_t>(&number.value());
  return whole != nullptr ? Operand(*whole) : Operand(std::get<double>(number.value()));
}

Attr to_number_attr(const Operand& number, const char* op) {
  if (!view_of(number).is_number()) fail(ErrorKind::type, "{}: expected a number, got an array", op);
  const bool is_whole = !is_floating(number.dtype()) && number_fits(view_of(number), DType::int64);
  return is_whole ? Attr(number.item<std::int64_t>()) : Attr(number.item<double>());
}

int find_choice(const Field& field, const Attr& attr) {
  const auto* name = std::get_if<std::string>(&attr.value());
  for (std::size_t i = 0; name != nullptr && i < field.choices.size(); ++i) {
    if (*name == field.choices[i]) return static_cast<int>(i);
  }
  fail(ErrorKind::value, "expected one of '{}', got {}", fmt::join(field.choices, "', '"), to_string(attr));
}

}  // namespace detail
}  // namespace ndrt
