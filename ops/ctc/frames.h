#pragma once

#include <ndrt/runtime/array_view.h>

#include "ops/ctc/softmax_row.h"

namespace ndrt::detail::ctc {

/// An array of shape (frames, samples, classes) that is computed as Real. With float, the array may hold a half
/// type too. Its dtype is tested at run time, which spares both a converted copy and a kernel for each dtype.
template <class Real>
class Frames {
 public:
  Frames() = default;
  explicit Frames(const ArrayView& view)
      : data_(address(view)),
        strides_{view.strides()[0], view.strides()[1], view.strides()[2]},
        dtype_(view.dtype()) {}

  /// Frame t of sample n becomes the one at `order[n * frames + t]`. A null `order` changes nothing.
  void reorder(const int* order, int frames) {
    order_ = order;
    ordered_frames_ = order != nullptr ? frames : 0;
  }

  /// Between the classes of a frame.
  NDRT_INLINE std::int64_t stride() const { return strides_[2]; }

  template <class T>
  NDRT_INLINE T* row(std::int64_t frame, std::int64_t sample) const {
    // Kernels also ask for rows past the last, which they do not touch.
    if (static_cast<int>(frame) < ordered_frames_) frame = order_[sample * ordered_frames_ + frame];
    return static_cast<T*>(data_) + frame * strides_[0] + sample * strides_[1];
  }

  /// Calls `visitor(row<T>(frame, sample))` with the type that it holds.
  template <class Visitor>
  NDRT_INLINE auto with_row(std::int64_t frame, std::int64_t sample, const Visitor& visitor) const {
    if constexpr (std::is_same_v<Real, float>) {
      if (dtype_ == DType::bfloat16) return visitor(row<bfloat16>(frame, sample));
      if (dtype_ == DType::float16) return visitor(row<float16>(frame, sample));
    }
    return visitor(row<Real>(frame, sample));
  }

  NDRT_INLINE Real get(std::int64_t frame, std::int64_t sample, int label) const {
    return with_row(frame, sample, [&](const auto* row) -> Real { return row[label * stride()]; });
  }

  NDRT_INLINE void set(std::int64_t frame, std::int64_t sample, int label, Real value) const {
    with_row(frame, sample, [&]<class T>(T* row) { row[label * stride()] = static_cast<T>(value); });
  }

  /// Sets every `step`-th class of a frame, from `first` on.
  NDRT_INLINE void fill(std::int64_t frame, std::int64_t sample, int classes, Real value, int first = 0,
                        int step = 1) const {
    with_row(frame, sample, [&]<class T>(T* row) {
      for (int label = first; label < classes; label += step) row[label * stride()] = static_cast<T>(value);
    });
  }

 private:
  void* data_ = nullptr;
  std::int64_t strides_[3] = {};
  const int* order_ = nullptr;
  int ordered_frames_ = 0;
  DType dtype_ = DType::float32;
};

/// Calls `visitor(T{})` with the type of a floating `dtype`.
template <class Visitor>
decltype(auto) visit_stored(DType dtype, const Visitor& visitor) {
  if (dtype == DType::float16) return visitor(float16{});
  if (dtype == DType::bfloat16) return visitor(bfloat16{});
  return dtype == DType::float64 ? visitor(double{}) : visitor(float{});
}

/// Calls `visitor(Real{})` with the type in which data of `dtype` is computed.
template <class Visitor>
decltype(auto) visit_real(DType dtype, const Visitor& visitor) {
  return dtype == DType::float64 ? visitor(double{}) : visitor(float{});
}

}  // namespace ndrt::detail::ctc
