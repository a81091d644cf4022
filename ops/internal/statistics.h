#pragma once

#include <ndrt/runtime/ndarray.h>

#include "ops/internal/math.h"

namespace ndrt::detail {

/// The first four describe the finite elements, and are NaN if there are none.
struct Statistics {
  double lowest;
  double highest;
  double mean;
  double deviation;
  double non_finite;
};

/// Makes one pass on the array's device, and waits. An error that a kernel reported stays pending.
NDRT_API Statistics statistics_of(const NDArray& array);

struct Moments {
  double count;  ///< Of the finite elements. The other members describe only those.
  double lowest;
  double highest;
  double mean;
  double squared_deviations;
};

/// The reducer that writes the five numbers of Statistics.
template <class T>
struct Describe {
  using In = T;
  using Out = double;
  using State = Moments;

  NDRT_INLINE State identity() const { return {0, math::kInfinity<double>, -math::kInfinity<double>, 0, 0}; }

  NDRT_INLINE State lift(Compute<T> element, std::int64_t) const {
    const auto x = static_cast<double>(element);
    return x - x == 0 ? State{1, x, x, x, 0} : identity();
  }

  /// Chan's update, which does not cancel as a sum of squares would.
  NDRT_INLINE State combine(const State& a, const State& b) const {
    const double count = a.count + b.count;
    const double share = b.count / larger(count, 1.0);
    const double gap = b.mean - a.mean;
    return {count, smaller(a.lowest, b.lowest), larger(a.highest, b.highest), a.mean + gap * share,
            a.squared_deviations + b.squared_deviations + gap * (gap * a.count * share)};
  }

  NDRT_INLINE void finish(double* out, const State& state, std::int64_t count) const {
    const double described[] = {state.lowest, state.highest, state.mean,
                                std::sqrt(state.squared_deviations / state.count)};
    for (int i = 0; i < 4; ++i) out[i] = state.count > 0 ? described[i] : math::kNaN<double>;
    out[4] = static_cast<double>(count) - state.count;
  }
};

}  // namespace ndrt::detail
