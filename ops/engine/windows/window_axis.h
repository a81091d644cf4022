#pragma once

// The window engine runs the pools and the resizes. Each output folds a box of the input, whose elements are its
// *taps*. Along each axis the box's ends are linear in the output's position, rounded down. The outputs that have
// a given input as a tap are again such a box, so a gradient is the same gather with its axes transposed.

#include <ndrt/runtime/detail/gpu_plan.h>

#include "ops/internal/math.h"

namespace ndrt::detail {

struct Span {
  int first;
  int count;
};

/// Position i has the taps from (i * slope + begin) / unit up to (i * slope + end) / unit, within [0, extent).
struct Spans {
  /// `Index` may be int where `fits_int` says so.
  template <class Index = std::int64_t>
  NDRT_INLINE Span at(int i) const {
    const Index scaled = Index{i} * slope;
    const int first = clipped(scaled + static_cast<Index>(begin));
    return {first, clipped(scaled + static_cast<Index>(end)) - first};
  }
  NDRT_INLINE Span operator[](int i) const { return at(i); }

  bool fits_int(std::int64_t positions) const {
    return begin >= INT32_MIN && larger(positions * slope + larger<std::int64_t>(end, 0),
                                        std::int64_t{extent} * unit.value()) <= INT32_MAX;
  }

  /// No span is longer.
  int most_taps() const {
    return static_cast<int>(smaller<std::int64_t>(ceil_div(end - begin, unit.value()), extent));
  }

  std::int64_t begin = 0;
  std::int64_t end = 1;
  int slope = 1;
  int extent = 1;
  Divisor unit{1};

 private:
  NDRT_INLINE int clipped(int scaled) const {
    auto position = static_cast<std::uint32_t>(larger(scaled, 0));
    unit.peel(position);
    return smaller(static_cast<int>(position), extent);
  }
  NDRT_INLINE int clipped(std::int64_t scaled) const {
    return scaled > INT32_MAX ? clipped_slowly(scaled, unit.value(), extent)
                              : clipped(scaled < 0 ? 0 : static_cast<int>(scaled));
  }

  [[gnu::noinline]] NDRT_HOST_DEVICE static int clipped_slowly(std::int64_t scaled, std::int64_t by, int most) {
    return static_cast<int>(smaller<std::int64_t>(scaled / by, most));
  }
};

/// What a sum over a window is divided by.
enum class Averaging { none, over_taps, over_taps_and_padding };

/// How one axis of an output depends on that of the input. The default has one position in each.
class WindowAxis {
 public:
  /// Every extent, with its padding, is below 2^31.
  static WindowAxis sliding(int inputs, int outputs, int kernel, int stride, int pad, Averaging averaging);
  /// The means over windows that cover the input evenly.
  static WindowAxis adaptive(int inputs, int outputs);
  /// Each input, `scale` times.
  static WindowAxis repeating(int inputs, int scale);
  /// Linear interpolation. Both extents are below 2^30.
  static WindowAxis interpolating(int inputs, int outputs, bool aligns_corners);

  WindowAxis transposed() const;

  NDRT_INLINE int inputs() const { return spans_.extent; }
  NDRT_INLINE int outputs() const { return outputs_; }
  NDRT_INLINE const Spans& spans() const { return spans_; }

  /// Whether `Index` may be int in all that follows, and in the spans.
  bool fits_int() const {
    return spans_.fits_int(outputs_) && original_.fits_int(is_transposed_ ? inputs() : outputs_);
  }

  /// If not, each weight is 1.
  NDRT_INLINE bool has_weights() const { return weighting_ >= Weighting::linear; }

  template <class Real, class Index = std::int64_t>
  NDRT_INLINE Real weight(int output, int tap) const {
    if (!has_weights()) return 1;
    if (weighting_ == Weighting::shared) return math::reciprocal(static_cast<Real>(original_.at<Index>(tap).count));
    const auto unit = static_cast<Index>(original_.unit.value());
    const Index at = Index{is_transposed_ ? tap : output} * original_.slope + static_cast<Index>(original_.begin);
    const auto gap = static_cast<int>(smaller(larger<Index>(at, 0), (original_.extent - 1) * unit) -
                                      (is_transposed_ ? output : tap) * unit);
    const Real distance = std::abs(static_cast<Real>(gap));
    return 1 - (sizeof(Real) == 4 ? distance * per_unit_ : distance / static_cast<Real>(unit));
  }

  /// Of an output's weighted sum.
  template <class Index = std::int64_t>
  NDRT_INLINE int divisor(int output) const {
    return weighting_ == Weighting::counted ? larger(original_.at<Index>(output).count, 1) : divisor_;
  }
  bool divides() const { return divisor_ != 1 || weighting_ == Weighting::counted; }

  /// Whether there is one output, which takes every input with a weight of 1.
  bool is_whole() const { return outputs_ == 1 && spans_[0].count == inputs() && !has_weights(); }
  /// Whether it is one that `repeating` gives.
  bool repeats() const {
    const std::int64_t scale = spans_.unit.value();
    return spans_.slope == 1 && spans_.begin == 0 && spans_.end == scale && outputs_ == scale * inputs() &&
           !has_weights() && !divides();
  }
  /// Whether it has one position, which it passes on as it is.
  bool changes_nothing() const { return inputs() == 1 && is_whole() && !divides(); }

 private:
  /// `counted` divides each output by its own count. Transposed it is `shared`, which divides each tap by its own.
  enum class Weighting { uniform, counted, linear, shared };

  Spans spans_;
  Spans original_;  ///< Before any transposing. For an average, they hold the positions that it counts.
  int outputs_ = 1;
  int divisor_ = 1;
  float per_unit_ = 1;
  Weighting weighting_ = Weighting::uniform;
  bool is_transposed_ = false;
};

}  // namespace ndrt::detail
