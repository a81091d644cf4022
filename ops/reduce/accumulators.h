#pragma once

// Running results that do not leave the range of a double while the final one is within it. They have no branches,
// so that the host's loops over them vectorise.

#include "ops/internal/math.h"

namespace ndrt::detail {

/// A sum of doubles.
struct WideSum {
  static constexpr double kScale = 0x1p64;

  double plain;
  double shrunk;  ///< Divided by kScale. It is used if the other has overflowed.

  NDRT_INLINE static WideSum of(double x) { return {x, x * (1 / kScale)}; }
  NDRT_INLINE WideSum operator+(const WideSum& other) const { return {plain + other.plain, shrunk + other.shrunk}; }
  NDRT_INLINE double over(double divisor) const {
    return plain - plain == 0 ? plain / divisor : shrunk / divisor * kScale;
  }
  NDRT_INLINE explicit operator double() const { return over(1); }

  // For PlainFirst.
  static double plain_term(double x) { return x; }
  static bool can_trust(double total) { return total - total == 0; }
  static WideSum of_plain(double total) { return {total, 0}; }
};

/// A sum of the squares of doubles. As in Blue's algorithm (1978), tiny and huge ones are scaled and kept apart.
struct WideSquares {
  static constexpr double kScale = 0x1p600;

  double tiny;
  double plain;
  double huge;

  NDRT_INLINE static WideSquares of(double x) {
    const bool is_tiny = std::abs(x) < 0x1p-480;
    const bool is_huge = std::abs(x) > 0x1p480;
    const double grown = math::select(is_tiny, x, 0.0) * kScale;
    const double kept = math::select(is_tiny | is_huge, 0.0, x);
    const double shrunk = math::select(is_huge, x, 0.0) * (1 / kScale);
    return {grown * grown, kept * kept, shrunk * shrunk};
  }

  NDRT_INLINE WideSquares operator+(const WideSquares& other) const {
    return {tiny + other.tiny, plain + other.plain, huge + other.huge};
  }

  /// The sum is `squares` times the square of `unit`.
  struct Scaled {
    double squares;
    double unit;
  };

  NDRT_INLINE Scaled total() const {
    if (huge != 0) return {huge + plain / kScale / kScale, kScale};
    if (plain != 0) return {plain + tiny / kScale / kScale, 1};
    return {tiny, 1 / kScale};
  }

  // For PlainFirst.
  static double plain_term(double x) { return x * x; }
  static bool can_trust(double total) { return total > 0x1p-900 && total - total == 0; }
  static WideSquares of_plain(double total) { return {0, total, 0}; }
};

/// A product, with an exponent of its own.
struct WideProduct {
  static constexpr int kBitsPerStep = 600;

  double mantissa;  ///< From 2^-300 to 2^300, unless it is 0 or not finite.
  double steps;

  /// One of the two may have the product of four floats as its mantissa.
  NDRT_INLINE WideProduct operator*(const WideProduct& other) const {
    return WideProduct{mantissa * other.mantissa, steps + other.steps}.stepped();
  }

  NDRT_INLINE WideProduct stepped() const {
    const bool is_tiny = std::abs(mantissa) < 0x1p-300;
    const bool is_huge = std::abs(mantissa) > 0x1p300;
    return {mantissa * math::select(is_tiny, 0x1p600, math::select(is_huge, 0x1p-600, 1.0)),
            steps + math::select(is_tiny, -1.0, math::select(is_huge, 1.0, 0.0))};
  }

  NDRT_INLINE double value() const {
    const double unit = math::select(steps < 0, 0x1p-600, 0x1p600);
    const auto factor = [&](double step) { return math::select(std::abs(steps) >= step, unit, 1.0); };
    return mantissa * factor(1) * factor(2) * factor(3);
  }
};

}  // namespace ndrt::detail
