#pragma once

// Formatters for those who use fmt: fmt::print("{} on {}", x.shape(), x.context()). They take a width and
// an alignment, but no precision. For that, format a number: fmt::print("{:.3}", sum(x).item<float>()).

#include <fmt/format.h>
#include <ndrt/runtime/ndarray.h>

#include <string_view>

namespace ndrt::detail {

struct TextFormatter : fmt::formatter<std::string_view> {
  /// A precision would cut the text short, and 198.33 would read "19".
  template <class ParseContext>
  constexpr auto parse(ParseContext& context) {
    const auto begin = context.begin();
    const auto end = fmt::formatter<std::string_view>::parse(context);
    const bool has_fill = end - begin > 1 && (begin[1] == '<' || begin[1] == '>' || begin[1] == '^');
    for (auto letter = begin + (has_fill ? 1 : 0); letter != end; ++letter) {
      if (*letter == '.') throw fmt::format_error("ndrt's types take no precision; format an array's item()");
    }
    return end;
  }

  template <class T, class FormatContext>
  auto format(const T& value, FormatContext& context) const {
    return fmt::formatter<std::string_view>::format(to_string(value), context);
  }
};

}  // namespace ndrt::detail

namespace ndrt {
class Parameter;
class ParameterDict;
}  // namespace ndrt

template <>
struct fmt::formatter<ndrt::DType> : ndrt::detail::TextFormatter {};
template <>
struct fmt::formatter<ndrt::Context> : ndrt::detail::TextFormatter {};
template <>
struct fmt::formatter<ndrt::Shape> : ndrt::detail::TextFormatter {};
template <>
struct fmt::formatter<ndrt::Axes> : ndrt::detail::TextFormatter {};
template <>
struct fmt::formatter<ndrt::NDArray> : ndrt::detail::TextFormatter {};
template <>
struct fmt::formatter<ndrt::Parameter> : ndrt::detail::TextFormatter {};
template <>
struct fmt::formatter<ndrt::ParameterDict> : ndrt::detail::TextFormatter {};
