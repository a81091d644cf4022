#pragma once

#include "ops/ctc/gpu_buffers.cuh"

namespace ndrt::detail::ctc {

/// Takes a warp's tile of positions through one chunk. A position's neighbour is in the lane below or, `FromAbove`,
/// in the lane above; the lane that has none reads `inbox`. At each step it calls `emissions(step)` for a pair of
/// the blank's and the label's, and `observe(step, label state before, what reached it)`.
template <bool FromAbove, class Real, class Emissions, class Observe>
__device__ __forceinline__ void walk_chunk(int lane, Position<Real>& state, bool differs, const Scaled<Real>* inbox,
                                           const Emissions& emissions, const Observe& observe) {
  const bool is_first = lane == (FromAbove ? kWarpSize - 1 : 0);
  const auto shift = [](auto value) {
    return FromAbove ? __shfl_down_sync(kWholeWarp, value, 1) : __shfl_up_sync(kWholeWarp, value, 1);
  };
#pragma unroll
  for (int step = 0; step < kChunk; ++step) {
    const Scaled<Real> before = state.label;
    Scaled<Real> neighbour;
    neighbour.exponent = shift(before.exponent);
    neighbour.mantissa = shift(before.mantissa);
    const Position<Real> emitted = emissions(step);
    observe(step, before,
            state.advance(choose(is_first, inbox[step], neighbour), differs, emitted.blank, emitted.label));
  }
}

}  // namespace ndrt::detail::ctc
