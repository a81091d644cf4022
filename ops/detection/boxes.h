#pragma once

// What the detection ops share. They round as MXNet's CPU does, since a last bit can decide which box is kept.

#include <ndrt/ops/detection.h>
#include <ndrt/ops/op.h>

#include "ops/internal/math.h"

namespace ndrt::detail {

/// A product that no compiler fuses with a sum. A loop of them does not vectorise.
template <class Real>
NDRT_INLINE Real rounded_product(Real a, Real b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Real) == 4) {
    return __fmul_rn(a, b);
  } else {
    return __dmul_rn(a, b);
  }
#else
  const volatile Real product = a * b;
  return product;
#endif
}

/// MXNet keeps an attribute as a float32, also for float64 data.
inline float as_attribute(double value) { return static_cast<float>(value); }

template <class Real>
struct Box {
  Real left;
  Real top;
  Real right;
  Real bottom;

  static NDRT_INLINE Box at(const Real* corners) { return {corners[0], corners[1], corners[2], corners[3]}; }

  NDRT_INLINE Real width() const { return right - left; }
  NDRT_INLINE Real height() const { return bottom - top; }
  NDRT_INLINE Real x() const { return (left + right) / 2; }
  NDRT_INLINE Real y() const { return (top + bottom) / 2; }

  NDRT_INLINE Real area_shared_with(const Box& other) const {
    const Real across = larger(smaller(right, other.right) - larger(left, other.left), Real(0));
    const Real down = larger(smaller(bottom, other.bottom) - larger(top, other.top), Real(0));
#ifdef __CUDA_ARCH__
    return rounded_product(across, down);
#else
    // GCC does not fuse a product that is also divided, as this one is.
    return across * down;
#endif
  }

  /// Writes the corners, within [0, 1] if they are to be clipped.
  NDRT_INLINE void store(Real* corners, bool clip) const {
    const Real all[] = {left, top, right, bottom};
    for (int i = 0; i < 4; ++i) corners[i] = clip ? larger(smaller(all[i], Real(1)), Real(0)) : all[i];
  }
};

/// Calls `visitor(Real{})` for float32 or float64. Dispatch widens the half types.
template <class Visitor>
void visit_real(DType dtype, const Visitor& visitor) {
  dtype == DType::float64 ? visitor(double{}) : visitor(float{});
}

/// Has dispatch convert the first `count` inputs to the float32 or float64 in which they are computed together.
/// Returns the dtype of the results.
DType convert_to_real(Inference& call, std::size_t count);

std::vector<const OpDef*> multibox_ops();
std::vector<const OpDef*> region_ops();
const OpDef& box_nms_op();
const OpDef& multibox_target_op();

}  // namespace ndrt::detail
