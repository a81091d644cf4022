#pragma once

// The loss for an embedder that owns all the memory, as PyTorch and warp-ctc's callers do.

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

}  // namespace ndrt::detail::ctc
