#pragma once

// One call of the window engine, as its kernels get it, and the folds that they share.

#include <ndrt/runtime/execution.h>

#include "ops/engine/windows/window_axis.h"

namespace ndrt::detail {

enum class Fold {
  sum,     ///< With the axes' weights and divisors.
  power,   ///< The root of the sum of squares or cubes.
  max,     ///< NaN wins. As in MXNet, a window without taps gives the lowest finite value.
  argmax,  ///< As `max`, and it writes where the first such tap is.
  unpool,  ///< The sum of the taps whose written position is the output's own: the gradient of `argmax`.
};

/// A position counts through the spatial axes in row-major order. This one, and all above it, stand for none.
inline constexpr std::uint32_t kNoPosition = 1U << 31;

/// The CPU keeps the positions in a smaller image in 16 bits, since they are held until backward.
inline constexpr std::uint32_t kNoShortPosition = 0xffff;

inline constexpr int kWindowAxes = 3;

/// Strides count elements.
struct WindowArray {
  std::byte* data;
  std::int64_t sample;
  std::int64_t channel;
  std::int64_t steps[kWindowAxes];
};

/// An op with fewer spatial axes uses the last ones.
struct WindowJob {
  Fold fold;
  int power;
  DType dtype;
  std::int64_t samples;
  std::int64_t channels;
  WindowAxis axes[kWindowAxes];
  WindowArray in;
  WindowArray out;
  std::uint32_t* positions;        ///< With the strides of `out` for `argmax`, and of `in` for `unpool`.
  std::uint16_t* short_positions;  ///< In their place.
  double lowest;                   ///< The lowest finite value of the op's result.

  std::int64_t input_positions() const {
    return std::int64_t{axes[0].inputs()} * axes[1].inputs() * axes[2].inputs();
  }
  std::int64_t output_positions() const {
    return std::int64_t{axes[0].outputs()} * axes[1].outputs() * axes[2].outputs();
  }
  bool divides() const { return axes[0].divides() || axes[1].divides() || axes[2].divides(); }
};

template <Fold Kind>
inline constexpr bool kFindsMax = Kind == Fold::max || Kind == Fold::argmax;

template <class Real, Fold Kind>
NDRT_INLINE Real start_of_fold(const WindowJob& job, bool has_taps) {
  return !kFindsMax<Kind> ? 0 : has_taps ? -math::kInfinity<Real> : static_cast<Real>(job.lowest);
}

// The next four also take the CPU's vectors.

template <class Real>
NDRT_INLINE Real larger_or_nan(const Real& best, const Real& x) {
  return x != x ? x : x > best ? x : best;
}

/// Whether `x` replaces `best`, which comes before it.
template <class Real>
NDRT_INLINE auto beats(const Real& x, const Real& best) {
  return ((x <= best) == 0) & (best == best);
}

/// For two taps in either order.
template <class Real, class Position>
NDRT_INLINE auto beats(const Real& x, const Position& position, const Real& best, const Position& best_position) {
  return beats(x, best) | ((beats(best, x) == 0) & (position < best_position));
}

template <class Real>
NDRT_INLINE Real raised(const Real& x, int power) {
  return power == 2 ? x * x : x * x * x;
}

template <class Real>
NDRT_INLINE Real root(Real x, int power) {
  return power == 2 ? std::sqrt(x) : std::cbrt(x);
}

/// The input is dense along its channels or its last axis, and is float32 or float64.
void run_windows_on_cpu(const WindowJob& job);
/// Both arrays are dense.
void unpool_on_cpu(const WindowJob& job);
void run_windows_on_gpu(const WindowJob& job, StreamHandle stream);

}  // namespace ndrt::detail
