#pragma once

#include <ndrt/runtime/detail/inline_vector.h>

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace ndrt::inline v1 {

inline constexpr int kMaxRank = 16;

/// Extents or strides, outermost first. Used like a std::vector<int64_t> of at most kMaxRank entries.
class Shape : public detail::InlineVector<std::int64_t, kMaxRank> {
 public:
  using InlineVector::InlineVector;
};

/// One axis or a list of them. Negative axes count from the end.
class Axes : public Shape {
 public:
  using Shape::Shape;
  constexpr Axes() = default;
  template <std::integral Integer>
  constexpr Axes(Integer axis) : Shape{static_cast<std::int64_t>(axis)} {}
  constexpr Axes(const Shape& axes) : Shape(axes) {}
};

/// As Python writes a tuple: "(2, 3)", "(2,)", "()".
NDRT_API std::string to_string(const Shape& shape);
NDRT_API std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace ndrt::inline v1
