#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt::detail {

/// With OpenCV's numbers.
enum class Interpolation { nearest, linear, cubic, area, lanczos };

/// Resizes as OpenCV does, with which MXNet's models were trained: only `area` smooths an image that shrinks.
/// `image` is a (height, width, channels) array of uint8, float32 or float64 on the CPU.
NDRT_API NDArray resize_image(const NDArray& image, std::int64_t height, std::int64_t width, Interpolation method);

}  // namespace ndrt::detail
