#pragma once

#include <ndrt/ops/joining.h>
#include <ndrt/runtime/detail/bits.h>

namespace ndrt::detail {

template <class Int>
struct PadAxis {
  Int extent;  ///< Without the margins.
  Int before;
  Int padded;  ///< With them.
  PadMode mode;

  /// The position in the data that `position` of the result copies, or -1 for the constant.
  NDRT_INLINE Int source(Int position) const {
    Int at = position - before;
    if (mode == PadMode::constant) return at >= 0 && at < extent ? at : -1;
    if (mode == PadMode::edge) return smaller(larger(at, Int{0}), extent - 1);
    const Int period = 2 * extent - 2;
    at = at < 0 ? -at : at;
    if (at > period) at %= period;
    return smaller(at, period - at);
  }

  /// Calls `visit` with each position of the result that copies position `at` of the data, in order.
  template <class Visit>
  NDRT_INLINE void for_each_copy(Int at, const Visit& visit) const {
    Int position = at + before;
    Int end = position + 1;
    Int step = 1;
    Int steps = 2;  // Two in a row add up to this.
    if (mode == PadMode::edge) {
      if (at == 0) position = 0;
      if (at == extent - 1) end = padded;
    } else if (mode == PadMode::reflect) {
      const Int period = 2 * extent - 2;
      const bool is_end = at == 0 || at == extent - 1;
      steps = is_end ? 2 * period : period;
      step = is_end ? period : period - 2 * at;
      for (; position >= steps - step; step = steps - step) position -= steps - step;
      end = padded;
    }
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (; position < end; position += step, step = steps - step) visit(position);
  }
};

/// The axes of a padding, fastest first, merged where they can be. One without margins has the mode `constant`.
struct PadPlan {
  /// What the GPU's tuned kernel and the gradient's kernels take.
  static constexpr int kFewAxes = 4;
  static constexpr std::int64_t kMostElements = 1 << 29;

  PadPlan(const Shape& shape, const Shape& data_strides, const Shape& widths, PadMode mode);

  bool is_small() const { return rank <= kFewAxes && size < kMostElements; }

  /// The offset in the data for position `index` of the result's axes from `first` on. Returns false for the
  /// constant.
  NDRT_INLINE bool locate(std::int64_t index, int first, std::int64_t& offset) const {
    offset = 0;
    for (int axis = first; axis < rank; ++axis) {
      const std::int64_t rest = axis + 1 < rank ? index / axes[axis].padded : 0;
      const std::int64_t source = axes[axis].source(index - rest * axes[axis].padded);
      if (source < 0) return false;
      offset += source * strides[axis];
      index = rest;
    }
    return true;
  }

  int rank = 0;           ///< At least 2. Further axes have an extent of 1.
  std::int64_t size = 1;  ///< Of the result.
  PadAxis<std::int64_t> axes[kMaxRank / 2];
  std::int64_t strides[kMaxRank / 2];
};

/// `constant` points to an element of the result's dtype.
void pad_on_gpu(const KernelCall& call, const PadPlan& plan, const void* constant);
void unpad_on_gpu(const KernelCall& call, const PadPlan& plan);

}  // namespace ndrt::detail
