#include <algorithm>

#include "ops/convolution/gpu/fused_kernels.h"

namespace ndrt::detail::fused {

Images::Images(const ArrayView& view) {
  data = address(view);
  item_bytes = itemsize(view.dtype());
  std::ranges::fill(extents, 1);
  for (int axis = 0; axis < view.ndim(); ++axis) {
    const int place = axis < 2 ? axis : axis + 5 - view.ndim();
    extents[place] = view.shape()[axis];
    strides[place] = extents[place] == 1 ? 0 : view.strides()[axis];
  }
}

bool Images::has_packets(std::int64_t width) const {
  if (data == nullptr) return true;
  const auto is_whole = [&](int axis) { return strides[axis] >= 0 && strides[axis] % width == 0; };
  return strides[1] == 1 && reinterpret_cast<std::uintptr_t>(data) % (width * item_bytes) == 0 &&
         std::ranges::all_of(std::array{0, 2, 3, 4}, is_whole);
}

std::optional<std::int64_t> Images::pitch() const {
  std::int64_t found = 0;
  std::int64_t positions = 1;
  for (const int axis : {4, 3, 2, 0}) {
    if (extents[axis] <= 1) continue;
    if (positions == 1) found = strides[axis];
    if (strides[axis] != found * positions) return std::nullopt;
    positions *= extents[axis];
  }
  return found;
}

}  // namespace ndrt::detail::fused
