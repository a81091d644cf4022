#pragma once

// The kernel that lists each frame's labels, with a warp to a frame.

#include "decoding/search/gpu_kernels.h"

namespace ndrt::detail::beam {

inline constexpr int kLanes = 32;
inline constexpr unsigned kAllLanes = ~0U;
inline constexpr int kMostThreads = 256;

struct Arguments {
  __device__ Emission* frame_of(std::int64_t sample, std::int64_t frame) const {
    return lists + (sample * job.longest + frame) * (job.most_labels + 1);
  }

  GpuJob job;
  Rows rows;
  std::int64_t samples;
  const std::int64_t* frames;
  GpuResult* results;
  std::int32_t* labels;
  /// A frame's first entry has the number of its labels, or minus its Health, and the blank's log-probability. The
  /// labels follow in ascending order.
  Emission* lists;
  Node* nodes;
  std::int64_t nodes_per_sample;
  Prefix* beams;
};

template <class T, class Combine>
__device__ T across_warp(T value, const Combine& combine) {
  for (int distance = kLanes / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  return value;
}

template <class T>
__device__ void list_labels(const T* row, std::int64_t stride, const GpuJob& job, Emission* list) {
  const FrameRule rule = job.frame_rule;
  const int lane = threadIdx.x % kLanes;
  const auto add = [](float a, float b) { return a + b; };
  const auto least = [](auto a, auto b) { return smaller(a, b); };
  bool are_probabilities = false;
  const auto value = [&](int label) {
    const auto stored = static_cast<float>(row[label * stride]);
    return are_probabilities ? logf(stored) : stored;
  };
  if (rule.detects_probabilities && value(0) >= 0 && value(0) <= 1) {
    float lowest = 0;
    float sum = 0;
    for (int label = lane; label < rule.classes; label += kLanes) {
      lowest = fminf(lowest, value(label));
      sum += value(label);
    }
    are_probabilities = FrameRule::are_probabilities(across_warp(lowest, least), across_warp(sum, add));
  }

  float own_highest = -math::kInfinity<float>;
  int own_best = rule.classes;
#pragma unroll 4
  for (int label = lane; label < rule.classes; label += kLanes) {
    const float own = value(label);
    own_best = own > own_highest ? label : own_best;
    own_highest = fmaxf(own_highest, own);
  }
  const float highest = across_warp(own_highest, [](float a, float b) { return fmaxf(a, b); });
  const int best = across_warp(own_highest == highest ? own_best : rule.classes, least);
  float sum = 0;
#pragma unroll 4
  for (int label = lane; label < rule.classes; label += kLanes)
    sum += math::exp_nonpositive(value(label) - Softmax::shift_for(highest));
  const Softmax softmax(highest, across_warp(sum, add));
  if (softmax.health != Health::sound) {
    if (lane == 0) list[0] = {-static_cast<int>(softmax.health), 0};
    return;
  }

  const auto emitted = [&](int label) {
    const float own = softmax(value(label));
    return own >= rule.floor || label == best ? own : -math::kInfinity<float>;
  };
  int count = 0;
  for (int label = lane; label - lane < rule.classes; label += kLanes) {
    const float own = label < rule.classes && label != rule.blank ? emitted(label) : -math::kInfinity<float>;
    const bool passes = own > -math::kInfinity<float>;
    const unsigned passing = __ballot_sync(kAllLanes, passes);
    const int place = count + __popc(passing & ((1U << lane) - 1));
    if (passes && place < job.most_labels) list[1 + place] = {label, own};
    count += __popc(passing);
  }
  if (lane == 0) list[0] = {smaller(count, job.most_labels), emitted(rule.blank)};
}

static __global__ void __launch_bounds__(kMostThreads)
    list_labels_kernel(const __grid_constant__ Arguments arguments) {
  const std::int64_t frame = std::int64_t{blockIdx.x} * (kMostThreads / kLanes) + threadIdx.x / kLanes;
  for (std::int64_t sample = blockIdx.y; sample < arguments.samples; sample += gridDim.y) {
    if (frame >= arguments.frames[sample]) continue;
    Rows rows = arguments.rows;
    rows.first = arguments.frames[arguments.samples + sample];
    rows.with_row(frame, [&](const auto* row) {
      list_labels(row, rows.class_stride, arguments.job, arguments.frame_of(sample, frame));
    });
  }
}

}  // namespace ndrt::detail::beam
