#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <variant>

namespace ndrt {

/// Python's `start:stop:step`. `Slice{}` is the whole axis, and `Slice{.step = -1}` reverses it.
struct Slice {
  std::optional<std::int64_t> start = std::nullopt;
  std::optional<std::int64_t> stop = std::nullopt;
  std::int64_t step = 1;
};

struct Ellipsis {};
struct NewAxis {};

/// Python's `...` and `None` in a subscript.
inline constexpr Ellipsis ellipsis;
inline constexpr NewAxis newaxis;

/// One entry of a subscript: `x[{0, Slice{1, 3}, ellipsis, newaxis}]`.
class Index {
 public:
  using Entry = std::variant<std::int64_t, Slice, Ellipsis, NewAxis>;

  template <std::integral Integer>
  Index(Integer position) : entry_(static_cast<std::int64_t>(position)) {}
  Index(const Slice& slice) : entry_(slice) {}
  Index(Ellipsis) : entry_(Ellipsis{}) {}
  Index(NewAxis) : entry_(NewAxis{}) {}

  const Entry& entry() const { return entry_; }

 private:
  Entry entry_;
};

}  // namespace ndrt
