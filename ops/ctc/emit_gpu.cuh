#pragma once

// The emissions of a frame that has few classes. Every kernel that emits such a frame does so here, so that its
// normaliser has the same bits in all of them.

#include "ops/ctc/gpu_buffers.cuh"

namespace ndrt::detail::ctc {

inline constexpr int kNarrowClasses = 128;
/// The lanes that share a narrow frame.
inline constexpr int kFrameLanes = 8;

/// Where a frame's emissions go, by slot.
template <class Real>
struct FrameEmissions {
  __device__ Scaled<Real>& operator[](int slot) const { return first[slot * stride]; }

  Scaled<Real>* first;
  int stride = 1;
};

/// The whole warp must call it.
template <class T, class Combine>
__device__ T combine_in_frame(T value, Combine combine) {
#pragma unroll
  for (int distance = kFrameLanes / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  return value;
}

/// Fills a row of the table for a frame past its sample's `frames`, if that is in the sample's last chunk.
template <class Real>
__device__ void emit_idle_frame(const Problem<Real>& problem, FrameEmissions<Real> emissions, int frame,
                                int frames) {
  if (frame >= round_up(frames, kChunk)) return;
  const int blank_slot = problem.sizes.blank_slot(problem.targets.blank());
#pragma unroll 1
  for (int slot = threadIdx.x; slot < problem.sizes.slots; slot += blockDim.x)
    emissions[slot] = slot == blank_slot ? Scaled<Real>::one() : Scaled<Real>::zero();
}

/// Fills `emissions`, and writes the gradient's softmax term or saves the normaliser for backward. blockDim.x is
/// kFrameLanes, and the whole warp must call it, with any frames. `label_of(position)` may be -1.
template <class T, class Real, class LabelOf>
__device__ void emit_narrow_frame(const Problem<Real>& problem, FrameEmissions<Real> emissions, int sample,
                                  int frame, int frames, int length, const LabelOf& label_of) {
  constexpr int kItems = kNarrowClasses / kFrameLanes;
  constexpr int kGroup = 4;
  const Sizes& sizes = problem.sizes;
  const int lane = threadIdx.x;
  // Groups of items past the last class are skipped by a branch that the whole warp takes.
  const auto for_each_item = [&](const auto& visit) {
#pragma unroll
    for (int first = 0; first < kItems; first += kGroup) {
      if (first * kFrameLanes >= sizes.classes) break;
#pragma unroll
      for (int k = first; k < first + kGroup; ++k) visit(k);
    }
  };
  const T* logits = problem.data.template row<T>(frame, sample);
  const int readable = frame < frames ? sizes.classes - lane : 0;
  const T* in = logits + lane * problem.data.stride();
  T loaded[kItems];
  for_each_item([&](int k) {
    loaded[k] = k * kFrameLanes < readable ? *in : static_cast<T>(-math::kInfinity<Real>);
    in += kFrameLanes * problem.data.stride();
  });

  const SoftmaxRule<Real> rule = frame_rule<Real>();
  Real highest = -math::kInfinity<Real>;
  for_each_item([&](int k) { highest = fmax(highest, static_cast<Real>(loaded[k])); });
  const Real shift = rule.shift_for(combine_in_frame(highest, [](Real a, Real b) { return fmax(a, b); }));
  Real weights[kItems];
  Real total = 0;
  for_each_item([&](int k) { total += weights[k] = rule.weight(loaded[k], shift); });
  const Real scale = rule.scale_for(combine_in_frame(total, [](Real a, Real b) { return a + b; }));

  if (problem.writes_gradient()) {
    const Real factor = scale * problem.gradient(length).softmax_weight();
    const int writable = frame < sizes.frames ? sizes.classes - lane : 0;
    T* out = problem.grad.template row<T>(frame, sample) + lane * problem.grad.stride();
    for_each_item([&](int k) {
      if (k * kFrameLanes < writable) *out = static_cast<T>(weights[k] * factor);
      out += kFrameLanes * problem.grad.stride();
    });
  }
  if (frame >= frames) return emit_idle_frame(problem, emissions, frame, frames);
  const Normaliser<Real> normaliser = problem.input_rule({shift, scale});
  if (problem.mode == Mode::recorded && lane == 0) problem.saved.set_normaliser(sample, frame, normaliser);
  if (sizes.slots_are_classes()) {
    for_each_item([&](int k) {
      const Scaled<Real> emitted = emission<Real>(loaded[k], normaliser);
      if (k * kFrameLanes < readable) emissions[lane + k * kFrameLanes] = emitted;
    });
    return;
  }
#pragma unroll 1
  for (int slot = lane; slot < sizes.slots; slot += kFrameLanes) {
    const int label = slot == 0 ? problem.targets.blank() : larger(label_of(slot - 1), 0);
    emissions[slot] = emission<Real>(logits[label * problem.data.stride()], normaliser);
  }
}

}  // namespace ndrt::detail::ctc
