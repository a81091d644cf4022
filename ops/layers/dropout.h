#pragma once

// Dropout keeps what `random::bernoulli` would draw as 1. The gradient draws the same mask again, from the counter.

#include "ops/random/distributions.h"

namespace ndrt::detail {

/// One call of the kernel, forward or backward.
struct DropoutMask {
  static constexpr int kPerBlock = 4;

  /// The forward's draw, which it stores in `saved` unless that is null. The backward reads it from there.
  NDRT_INLINE Draw own_draw() const { return is_backward ? *saved : draw; }
  NDRT_INLINE void save() const {
    if (!is_backward && saved != nullptr) *saved = draw;
  }
  NDRT_INLINE bool keeps(std::uint32_t word) const { return keeps_all | (word < threshold); }

  Draw draw;
  Draw* saved;
  bool is_backward;
  bool keeps_all;
  std::uint32_t threshold;
  std::int64_t size;
};

template <class Real>
struct ScaleKept {
  Real scale;

  NDRT_INLINE Real operator()(Real x, bool is_kept) const { return math::select(is_kept, x * scale, Real{0}); }
};

/// The arrays of a call. If `mask` is set, the mask is written there and then applied with any strides. Otherwise
/// `in` and `out` are of the mask's shape, and `in` is dense or is turned in tiles.
struct DropoutJob {
  DropoutMask draws;
  double scale;
  const ArrayView& in;
  const ArrayView& out;
  const ArrayView* mask;
};

/// Whether the GPU turns `x` through tiles in one pass: it is a transposed matrix, or a batch of those.
bool is_turned_in_tiles(const ArrayView& x);

void dropout_on_gpu(const DropoutJob& job, StreamHandle stream);

}  // namespace ndrt::detail
