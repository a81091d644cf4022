#pragma once

#include <ndrt/runtime/shape.h>

namespace ndrt::detail {

/// The strides of an array without gaps whose axis 1 is the innermost.
inline Shape channels_last_strides(const Shape& shape) {
  Shape strides = shape;
  strides[1] = 1;
  std::int64_t step = shape[1];
  for (std::size_t axis = shape.size() - 1; axis > 1; --axis) {
    strides[axis] = step;
    step *= shape[axis];
  }
  strides[0] = step;
  return strides;
}

}  // namespace ndrt::detail
