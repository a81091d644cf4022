#pragma once

// Formatters for those who use fmt: fmt::print("{} on {}", x.shape(), x.context()). They take a width and an
// alignment. An array also takes a number's format, such as {:.2f}, which applies to each element.

#include <fmt/format.h>
#include <ndrt/runtime/ndarray.h>

#include <algorithm>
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
      if (*letter == '.') throw fmt::format_error("of ndrt's types, only an array takes a precision");
    }
    return end;
  }

  template <class T, class FormatContext>
  auto format(const T& value, FormatContext& context) const {
    return fmt::formatter<std::string_view>::format(to_string(value), context);
  }
};

/// `array` with each element formatted by `spec`. Of a 0-d array it gives the number alone.
NDRT_API std::string format_each(const NDArray& array, std::string_view spec);

struct ArrayFormatter : TextFormatter {
  template <class ParseContext>
  constexpr auto parse(ParseContext& context) {
    const auto begin = context.begin();
    const auto end = std::find(begin, context.end(), '}');
    const bool has_fill = end - begin > 1 && (begin[1] == '<' || begin[1] == '>' || begin[1] == '^');
    const std::string_view spec(begin, end);
    if (spec.find_first_of(".eEfFgG", has_fill ? 1 : 0) == std::string_view::npos)
      return TextFormatter::parse(context);
    if (spec.find('{') != std::string_view::npos) throw fmt::format_error("write an array's precision as digits");
    number_spec = spec;
    return fmt::formatter<double>().parse(context);
  }

  template <class FormatContext>
  auto format(const NDArray& array, FormatContext& context) const {
    if (number_spec.empty()) return TextFormatter::format(array, context);
    return fmt::format_to(context.out(), "{}", format_each(array, number_spec));
  }

  std::string_view number_spec;
};

}  // namespace ndrt::detail

namespace ndrt {
class Parameter;
class ParameterDict;
namespace gluon {
class Block;
}  // namespace gluon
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
struct fmt::formatter<ndrt::NDArray> : ndrt::detail::ArrayFormatter {};
template <>
struct fmt::formatter<ndrt::Selection> : ndrt::detail::ArrayFormatter {};
template <>
struct fmt::formatter<ndrt::Operand> : ndrt::detail::ArrayFormatter {};
template <>
struct fmt::formatter<ndrt::Parameter> : ndrt::detail::TextFormatter {};
template <>
struct fmt::formatter<ndrt::ParameterDict> : ndrt::detail::TextFormatter {};
template <std::derived_from<ndrt::gluon::Block> Block>
struct fmt::formatter<Block> : ndrt::detail::TextFormatter {};
