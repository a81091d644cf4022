#pragma once

#include <ndrt/runtime/reporter.h>

#include <cstdint>
#include <cstdio>
#include <type_traits>

namespace ndrt {

/// Typed access to elements, for kernels on either device. `view(i, j)` is right whatever the layout.
/// It needs no library, and owns nothing. Unless NDEBUG is defined, a position out of range is reported, and
/// stands for a spare element.
template <class T, int Rank>
class StridedView {
 public:
  StridedView() = default;

  /// `extents` and `strides` each point at Rank entries. Strides count elements. Without a reporter, a position
  /// out of range is printed.
  NDRT_HOST_DEVICE StridedView(T* data, const std::int64_t* extents, const std::int64_t* strides,
                               const Reporter& out_of_range = {})
      : data_(data), out_of_range_(out_of_range) {
    for (int axis = 0; axis < Rank; ++axis) {
      extents_[axis] = extents[axis];
      strides_[axis] = strides[axis];
    }
  }

  NDRT_HOST_DEVICE std::int64_t extent(int axis) const { return extents_[axis]; }
  NDRT_HOST_DEVICE std::int64_t stride(int axis) const { return strides_[axis]; }

  NDRT_HOST_DEVICE std::int64_t size() const {
    std::int64_t count = 1;
    for (int axis = 0; axis < Rank; ++axis) count *= extents_[axis];
    return count;
  }

  template <class... Indices>
    requires(sizeof...(Indices) == Rank && (std::is_integral_v<Indices> && ...))
  NDRT_HOST_DEVICE T& operator()(Indices... indices) const {
    const std::int64_t position[] = {static_cast<std::int64_t>(indices)..., 0};
    std::int64_t offset = 0;
    for (int axis = 0; axis < Rank; ++axis) {
#ifndef NDEBUG
      if (position[axis] < 0 || position[axis] >= extents_[axis]) return refuse(position[axis], axis);
#endif
      offset += position[axis] * strides_[axis];
    }
    return data_[offset];
  }

 private:
  static constexpr int kSlots = Rank > 0 ? Rank : 1;

  NDRT_HOST_DEVICE T& refuse(std::int64_t position, int axis) const {
    if (out_of_range_) {
      out_of_range_(position, axis, extents_[axis]);
    } else {
      printf("ndrt: position %lld is outside axis %d of a view\n", static_cast<long long>(position), axis);
    }
#ifdef __CUDA_ARCH__
    static std::remove_const_t<T> spare;
#else
    static thread_local std::remove_const_t<T> spare;
#endif
    return spare;
  }

  T* data_ = nullptr;
  Reporter out_of_range_;
  std::int64_t extents_[kSlots] = {};
  std::int64_t strides_[kSlots] = {};
};

}  // namespace ndrt
