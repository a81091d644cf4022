// Attributes written as text, as MXNet's files and the C API have them.

#include <charconv>

#include "ops/internal/fields.h"

namespace ndrt::detail {
namespace {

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

std::optional<Attr> parse_attr(std::string_view text, AttrType type) {
  text = trimmed(text);
  if (auto entry = parse_entry(text)) return entry;
  if (is_tuple(type)) {
    if (const auto tuple = parse_list<Attr::Tuple>(text, parse_entry)) return Attr(*tuple);
  }
  if (text == "True" || text == "true") return true;
  if (text == "False" || text == "false") return false;
  if (text == "cpu" || text == "cpu(0)") return cpu();
  if (text == "gpu") return gpu();
  if (const auto shape = parse_list<Shape>(text, parse_number<std::int64_t>)) return *shape;
  if (const auto id = parse_number<int>(between(text, "gpu(", ')').value_or(""))) return gpu(*id);
  return std::nullopt;
}

}  // namespace ndrt::detail
