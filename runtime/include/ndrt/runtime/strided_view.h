#pragma once

#include <ndrt/runtime/config.h>

#include <cstdint>
#include <type_traits>

namespace ndrt::inline v1 {

/// Typed access to elements, for kernels on either device. `view(i, j)` is right whatever the layout.
/// It needs only this header, and owns nothing.
template <class T, int Rank>
class StridedView {
 public:
  StridedView() = default;

  /// `extents` and `strides` each point at Rank entries. Strides count elements.
  NDRT_HOST_DEVICE StridedView(T* data, const std::int64_t* extents, const std::int64_t* strides) : data_(data) {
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
    for (int axis = 0; axis < Rank; ++axis) offset += position[axis] * strides_[axis];
    return data_[offset];
  }

 private:
  static constexpr int kSlots = Rank > 0 ? Rank : 1;

  T* data_ = nullptr;
  std::int64_t extents_[kSlots] = {};
  std::int64_t strides_[kSlots] = {};
};

}  // namespace ndrt::inline v1
