#pragma once

// Without axes, a reduction covers them all and gives a 0-d array. Floats accumulate in float64.

#include <ndrt/runtime/ndarray.h>

namespace ndrt::inline v1 {

struct ReduceOptions {
  bool keepdims = false;  ///< Leaves the reduced axes in place, with extent 1.
  bool exclude = false;   ///< Reduces every axis but those listed.
};

NDRT_API NDArray sum(const NDArray& x, const Axes& axes = {}, const ReduceOptions& options = {});

}  // namespace ndrt::inline v1
