#pragma once

// The window engine runs the pools and the resizes. Each output folds a box of the input, whose elements are its
// *taps*. Along each axis the box's ends are linear in the output's position, rounded down. The outputs that have
// a given input as a tap are again such a box, so a gradient is the same gather with its axes transposed.

#include <ndrt/runtime/detail/gpu_plan.h>

namespace ndrt::detail {

struct Span {
  int first;
  int count;
};

/// Position i has the taps from (i * slope + begin) / unit up to (i * slope + end) / unit, within [0, extent).
struct Spans {
  NDRT_INLINE Span operator[](int i) const {
    const std::int64_t at = std::int64_t{i} * slope;
    const int first = clipped(at + begin);
    return {first, clipped(at + end) - first};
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
  NDRT_INLINE int clipped(std::int64_t scaled) const {
    if (scaled > INT32_MAX) return clipped_slowly(scaled, unit.value(), extent);
    auto position = static_cast<std::uint32_t>(larger<std::int64_t>(scaled, 0));
    unit.peel(position);
    return smaller(static_cast<int>(position), extent);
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

  /// If not, each weight is 1.
  NDRT_INLINE bool has_weights() const {
    return weighting_ == Weighting::linear || (weighting_ == Weighting::counted && is_transposed_);
  }

  template <class Real>
  NDRT_INLINE Real weight(int output, int tap) const {
    if (!has_weights()) return 1;
    if (weighting_ == Weighting::counted) return inverse<Real>(original_[tap].count);
    const std::int64_t unit = original_.unit.value();
    const std::int64_t at = std::int64_t{is_transposed_ ? tap : output} * original_.slope + original_.begin;
    const auto gap = static_cast<int>(smaller(larger<std::int64_t>(at, 0), (original_.extent - 1) * unit) -
                                      (is_transposed_ ? output : tap) * unit);
    const Real distance = static_cast<Real>(gap < 0 ? -gap : gap);
    return 1 - (sizeof(Real) == 4 ? distance * per_unit_ : distance / static_cast<Real>(unit));
  }

  /// Of an output's weighted sum.
  NDRT_INLINE int divisor(int output) const {
    return weighting_ == Weighting::counted && !is_transposed_ ? larger(original_[output].count, 1) : divisor_;
  }
  bool divides() const { return divisor_ != 1 || (weighting_ == Weighting::counted && !is_transposed_); }

  /// Whether there is one output, which takes every input with a weight of 1.
  bool is_whole() const { return outputs_ == 1 && spans_[0].count == inputs() && !has_weights(); }

 private:
  enum class Weighting : std::uint8_t { uniform, counted, linear };

  template <class Real>
  NDRT_INLINE static Real inverse(int count) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Real) == 4) return __frcp_rn(static_cast<float>(count));
#endif
    return 1 / static_cast<Real>(count);
  }

  Spans spans_;
  Spans original_;  ///< Before any transposing. For an average, they hold the positions that it counts.
  int outputs_ = 1;
  int divisor_ = 1;
  float per_unit_ = 1;
  Weighting weighting_ = Weighting::uniform;
  bool is_transposed_ = false;
};

}  // namespace ndrt::detail
