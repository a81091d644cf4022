#pragma once

// Moves between images and the matrix of their patches, which others call im2col and col2im.

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// Axis 0 is the batch, of which a box has all.
inline constexpr int kPatchAxes = 4;

/// A box of a convolution's output positions, and the images that their patches come from. The matrix is dense and
/// in the type that the images are computed in. It has a row for each channel and element of the kernel, and a
/// column for each position.
struct Unfolding {
  struct Axis {
    std::int64_t extent;        ///< Of the images.
    std::int64_t image_stride;  ///< In elements.
    std::int64_t positions;     ///< Of the box.
    std::int64_t origin;        ///< Where the box's first patch starts. It is negative in the padding.
    std::int64_t kernel = 1;
    std::int64_t stride = 1;
    std::int64_t dilate = 1;
  };

  NDRT_INLINE std::int64_t taps() const { return axes[1].kernel * axes[2].kernel * axes[3].kernel; }
  NDRT_INLINE std::int64_t columns() const {
    return axes[0].positions * axes[1].positions * axes[2].positions * axes[3].positions;
  }

  DType dtype;  ///< Of the images.
  void* images;
  std::int64_t channels;
  std::int64_t channel_stride;
  Axis axes[kPatchAxes];
};

/// What the patches are added to. Every element of the images is written, whether a patch covers it or not.
struct FoldStart {
  bool keeps_images = false;
  const void* bias = nullptr;  ///< One for each channel, in the images' dtype.
};

// A null matrix folds as zeros. The CPU's take no half types.
void unfold_on_cpu(const Unfolding& box, void* matrix);
void unfold_on_gpu(StreamHandle stream, const Unfolding& box, void* matrix);
void fold_on_cpu(const Unfolding& box, const void* matrix, FoldStart start);
void fold_on_gpu(StreamHandle stream, const Unfolding& box, const void* matrix, FoldStart start);

}  // namespace ndrt::detail
