#pragma once

// The loss for an embedder that owns all the memory, as PyTorch, XLA and warp-ctc's callers do.

#include "ops/internal/ctc/schema.h"

namespace ndrt::detail::ctc {

/// Enough for an Arena to serve one call, with labels and lengths that must be uploaded.
NDRT_API std::int64_t scratch_bytes(const Shape& data, DType dtype, std::int64_t max_label_length, bool on_gpu,
                                    bool has_gradient, int threads);

struct SavedArray {
  Shape shape;
  DType dtype;
};

/// What ctc_loss saves for backward. It throws for a shape that ctc_loss would refuse.
NDRT_API SavedArray saved_array(const Shape& data, DType dtype, std::int64_t max_label_length);

/// `inputs` are ctc_loss's. `outputs` are the loss; or that and the gradient; or that and the array of Saved.
NDRT_API void forward_into(Arrays inputs, const Attributes& options, Arrays outputs);

/// `inputs` are the data, the loss's gradient, and the array of Saved.
NDRT_API void backward_into(Arrays inputs, const Attributes& options, const NDArray& grad);

/// As scratch_bytes, for forward_padded_into.
NDRT_API std::int64_t padded_scratch_bytes(const Shape& data, DType dtype, std::int64_t max_label_length,
                                           bool on_gpu, bool has_gradient, int threads);

/// As forward_into, with Optax's paddings in place of the lengths: (samples, frames) and (samples, length), 1 at
/// each entry that is left out. Any frames may be. `outputs` are the loss, or that and the gradient.
NDRT_API void forward_padded_into(Arrays inputs, Attributes options, Arrays outputs);

}  // namespace ndrt::detail::ctc
