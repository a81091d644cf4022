#pragma once

#include <ndrt/runtime/detail/inline_vector.h>

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

namespace ndrt {

inline constexpr int kMaxRank = 16;

namespace detail {
[[noreturn]] NDRT_API void throw_no_such_axis(std::int64_t axis, std::size_t rank);
}  // namespace detail

/// Extents or strides, outermost first. Used like a std::vector<int64_t> of at most kMaxRank entries.
class Shape : public detail::InlineVector<std::int64_t, kMaxRank> {
 public:
  using InlineVector::InlineVector;
  template <std::integral Integer>
  Shape(const std::vector<Integer>& entries) : InlineVector(entries.begin(), entries.end()) {}
  template <std::integral Integer, std::size_t Size>
  Shape(std::span<Integer, Size> entries) : InlineVector(entries.begin(), entries.end()) {}

  /// A negative axis counts from the end. An axis out of range throws.
  constexpr std::int64_t& operator[](std::integral auto axis) { return begin()[checked(axis)]; }
  constexpr const std::int64_t& operator[](std::integral auto axis) const { return begin()[checked(axis)]; }
  constexpr std::int64_t& back() { return (*this)[-1]; }
  constexpr const std::int64_t& back() const { return (*this)[-1]; }

 private:
  template <std::integral Integer>
  constexpr std::size_t checked(Integer axis) const {
    const auto given = static_cast<std::int64_t>(axis);
    const auto place = static_cast<std::size_t>(given) + (std::is_signed_v<Integer> && given < 0 ? size() : 0);
#ifndef __CUDA_ARCH__
    if (place >= size()) detail::throw_no_such_axis(given, size());
#endif
    return place;
  }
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

}  // namespace ndrt
