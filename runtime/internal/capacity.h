#pragma once

// Which values a dtype can hold. A float may be rounded, or truncated to an integer, but must not overflow. An
// integer must stay what it is.

#include <ndrt/runtime/array_view.h>

#include <cmath>

namespace ndrt::detail {

class Capacity {
 public:
  explicit Capacity(DType dtype);

  template <class T>
  NDRT_INLINE bool holds(T element) const {
    if constexpr (std::is_integral_v<T>) {
      const auto bits = static_cast<std::uint64_t>(element);
      const bool is_negative = std::is_signed_v<T> && static_cast<std::int64_t>(bits) < 0;
      const std::uint64_t size = is_negative ? 0 - bits : bits;
      // Nothing may stand more than `digits_` places above the lowest bit that is set.
      const bool is_exact = (size == 0) | ((size >> 1 >> (digits_ - 1)) < (size & (0 - size)));
      return is_exact & (size <= (is_negative ? most_negative_ : most_positive_));
    } else {
      const auto x = convert<double>(element);
      return ((x > above_) & (x < below_)) | (has_infinities_ & (x - x != 0));
    }
  }

  /// Whether it holds every integer from 0 to `end`.
  template <class T>
  bool holds_up_to(T end) const {
    return holds(end) && std::abs(static_cast<double>(end)) < std::ldexp(1.0, digits_);
  }

  /// Whether no element of `source` needs to be looked at.
  bool holds_all(DType source) const;

 private:
  double above_;
  double below_;
  std::uint64_t most_negative_ = UINT64_MAX;
  std::uint64_t most_positive_ = UINT64_MAX;
  int digits_ = 64;
  bool has_infinities_ = true;
};

bool number_fits(const ArrayView& number, DType dtype);

/// Throws unless `number_fits`.
void check_fits(const ArrayView& number, DType dtype);

/// Throws unless `dtype` holds each element of a dense view on the host. Here an integer may round to a float.
void check_readable_as(const ArrayView& values, DType dtype);

}  // namespace ndrt::detail
