#pragma once

#include <ndrt/runtime/ndarray.h>

#include <functional>
#include <string>

namespace ndrt {

/// How arrays print. The names and defaults are NumPy's.
struct PrintOptions {
  int precision = 8;              ///< The most digits after the point.
  std::int64_t threshold = 1000;  ///< Of a larger array, only the edges are shown.
  int edgeitems = 3;              ///< The entries that such an array shows at each end of an axis.
  int linewidth = 75;
  bool suppress = false;  ///< Small numbers get no exponent, and may print as 0.
};

/// For all threads.
NDRT_API void set_print_options(const PrintOptions& options);
NDRT_API PrintOptions print_options();

/// With options for this call alone. `format`, if given, writes each element that is floating.
NDRT_API std::string to_string(const NDArray& array, const PrintOptions& options,
                               const std::function<std::string(double)>& format = nullptr);

}  // namespace ndrt
