#pragma once

// Formatters for those who use fmt: fmt::print("{} on {}", x.shape(), x.context()).

#include <fmt/format.h>
#include <ndrt/runtime/ndarray.h>

#include <string_view>

namespace ndrt::inline v1::detail {

struct TextFormatter : fmt::formatter<std::string_view> {
  template <class T, class FormatContext>
  auto format(const T& value, FormatContext& context) const {
    return fmt::formatter<std::string_view>::format(to_string(value), context);
  }
};

}  // namespace ndrt::inline v1::detail

namespace ndrt::inline v1 {
class Parameter;
class ParameterDict;
}  // namespace ndrt::inline v1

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
