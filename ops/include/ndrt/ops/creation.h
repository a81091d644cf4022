#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt::inline v1 {

NDRT_API NDArray zeros(const Shape& shape, Context context = Context::current(), DType dtype = DType::float32);
NDRT_API NDArray ones(const Shape& shape, Context context = Context::current(), DType dtype = DType::float32);
NDRT_API NDArray full(const Shape& shape, double value, Context context = Context::current(),
                      DType dtype = DType::float32);

}  // namespace ndrt::inline v1
