#pragma once

// The softmax of one frame.

#include "ops/internal/math.h"

namespace ndrt::detail {

/// A row's softmax is exp(x - shift) * scale.
template <class Real>
struct alignas(2 * sizeof(Real)) Normaliser {
  Real shift;
  Real scale;
};

template <class Real>
struct SoftmaxRule {
  /// A row with nothing above this has no probability anywhere: its scale is `scale_if_masked`.
  Real floor = -math::kInfinity<Real>;
  Real scale_if_masked = math::kNaN<Real>;

  NDRT_INLINE Real shift_for(Real highest) const { return highest > floor ? highest : Real{0}; }
  NDRT_INLINE Real weight(Real x, Real shift) const { return math::exp_nonpositive(x - shift); }

  template <class Sum>
  NDRT_INLINE Real scale_for(Sum total) const {
    return total == 0 ? scale_if_masked : static_cast<Real>(math::reciprocal(total));
  }
};

}  // namespace ndrt::detail
