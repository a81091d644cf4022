#pragma once

// How both devices turn a row of emissions into the classes that the search tries.

#include <ndrt/runtime/array_view.h>

#include "ops/internal/math.h"

namespace ndrt::detail::beam {

/// As in the loss, a value this low masks its class.
inline constexpr float kMasked = -1e30F;

struct alignas(8) Emission {
  std::int32_t label;
  float log_probability;
};

enum class Health : std::int32_t { sound, impossible, not_a_number };

/// Makes log-probabilities of one row.
struct Softmax {
  /// What is taken from each value before its exponential is summed.
  static NDRT_INLINE float shift_for(float highest) { return highest > kMasked ? highest : 0; }

  NDRT_INLINE Softmax(float highest, float sum)
      : shift(shift_for(highest)),
        log_sum(std::log(sum)),
        health(sum != sum          ? Health::not_a_number
               : highest > kMasked ? Health::sound
                                   : Health::impossible) {}

  NDRT_INLINE float operator()(float value) const {
    return value > kMasked ? (value - shift) - log_sum : -math::kInfinity<float>;
  }

  float shift;
  float log_sum;
  Health health;
};

struct FrameRule {
  /// Of a sum of probabilities. It allows for bfloat16.
  static constexpr float kTolerance = 0.01F;

  static NDRT_INLINE bool are_probabilities(float lowest, float sum) {
    return lowest >= 0 && std::abs(sum - 1) < kTolerance;
  }

  std::int32_t classes;
  std::int32_t blank;
  float floor;  ///< Finite, so that a masked class never passes.
  bool detects_probabilities;
};

/// One utterance's (T, C) emissions, of any floating type.
struct Rows {
  /// Calls `visitor` with a typed pointer to a frame's first class.
  template <class Visitor>
  NDRT_INLINE auto with_row(std::int64_t frame, const Visitor& visitor) const {
    const std::int64_t offset = first + frame * frame_stride;
    if (dtype == DType::float32) return visitor(static_cast<const float*>(data) + offset);
    if (dtype == DType::float16) return visitor(static_cast<const float16*>(data) + offset);
    if (dtype == DType::bfloat16) return visitor(static_cast<const bfloat16*>(data) + offset);
    return visitor(static_cast<const double*>(data) + offset);
  }

  /// For a view of (T, C) or, with `first` set later, of (T, N, C).
  static Rows of(const ArrayView& view) {
    return {address(view), 0, view.strides()[0], view.strides()[view.ndim() - 1], view.shape()[0], view.dtype()};
  }

  const void* data;
  std::int64_t first;
  std::int64_t frame_stride;
  std::int64_t class_stride;
  std::int64_t frames;
  DType dtype;
};

}  // namespace ndrt::detail::beam
