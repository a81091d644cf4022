#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt::detail {

/// The first four describe the finite elements, and are NaN if there are none.
struct Statistics {
  double lowest;
  double highest;
  double mean;
  double deviation;
  double non_finite;
};

/// Computes them in one pass on the array's device, and waits. An error that a kernel reported stays pending.
NDRT_API Statistics statistics_of(const NDArray& array);

}  // namespace ndrt::detail
