#pragma once

#include "ops/internal/epilogue.h"

namespace ndrt::detail {

/// An Epilogue as a formula for both devices. It has no branch, so a loop over it vectorises.
template <class Real>
struct EpilogueFormula {
  EpilogueFormula() = default;
  explicit EpilogueFormula(const Epilogue& epilogue)
      : slope(static_cast<Real>(epilogue.slope)),
        lowest(static_cast<Real>(epilogue.lowest)),
        highest(static_cast<Real>(epilogue.highest)) {}

  /// With a channel's entry of Epilogue::slopes.
  NDRT_INLINE Real operator()(Real x, Real channel_slope) const {
    const Real bent = x * channel_slope;
    // `larger` and `smaller` give their second argument if it is NaN.
    return smaller(highest, larger(lowest, x < 0 ? bent : x));
  }
  NDRT_INLINE Real operator()(Real x) const { return (*this)(x, slope); }

  Real slope = 1;
  Real lowest = -std::numeric_limits<Real>::infinity();
  Real highest = std::numeric_limits<Real>::infinity();
};

}  // namespace ndrt::detail
