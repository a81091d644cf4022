#pragma once

#include "ops/ctc/gpu_buffers.cuh"

namespace ndrt::detail::ctc {

/// 2^(exponent - top), for an exponent that is not above `top`. From sm_90 on it takes two instructions.
template <class Real>
__device__ __forceinline__ Real share_of(int exponent, int top) {
  using E = math::Encoding<Real>;
  return bit_cast<Real>(static_cast<typename E::Bits>(__viaddmax_s32(exponent, E::kBias - top, 0))
                        << E::kFractionBits);
}

/// Position::advance, arranged so that the neighbour, which is the last to arrive, joins the label's sum last.
template <class Real>
__device__ __forceinline__ Scaled<Real> advance(Position<Real>& state, Scaled<Real> neighbour, bool differs,
                                                Position<Real> emitted) {
  const Scaled<Real> blank = state.blank;
  const Scaled<Real> label = state.label;
  const int blank_top = larger(blank.exponent, neighbour.exponent);
  const Real own = blank.mantissa * share_of<Real>(blank.exponent, blank_top);
  const Real added = neighbour.mantissa * share_of<Real>(neighbour.exponent, blank_top);
  state.blank = {fma(own, emitted.blank.mantissa, added * emitted.blank.mantissa),
                 larger(blank_top + emitted.blank.exponent, kZeroExponent)};

  const int skipping = differs ? neighbour.exponent : 2 * kZeroExponent;
  const int top = larger(larger(label.exponent, blank.exponent), skipping);
  const Real staying = fma(blank.mantissa, share_of<Real>(blank.exponent, top),
                           label.mantissa * share_of<Real>(label.exponent, top));
  const Scaled<Real> arrived{fma(neighbour.mantissa, share_of<Real>(skipping, top), staying), top};
  state.label = arrived * emitted.label;
  return arrived;
}

/// Takes a warp's tile of positions through one chunk. A position's neighbour is in the lane below or, `FromAbove`,
/// in the lane above. The lane that has none reads `inbox`, which is nullptr for a walk's only tile: that lane's
/// states are zero then. At each step it calls `emissions(step)` for a pair of the blank's and the label's, and
/// `observe(step, label state before, what reached it)`.
template <bool FromAbove, class Real, class Crossings, class Emissions, class Observe>
__device__ __forceinline__ void walk_chunk(int lane, Position<Real>& state, bool differs, Crossings inbox,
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
    if constexpr (!std::is_null_pointer_v<Crossings>) neighbour = choose(is_first, inbox[step], neighbour);
    observe(step, before, advance(state, neighbour, differs, emissions(step)));
  }
}

}  // namespace ndrt::detail::ctc
