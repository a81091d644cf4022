#pragma once

// Indices may have any integer type or be whole floats, and may be on the host for an array on a GPU.

#include <ndrt/runtime/ndarray.h>

namespace ndrt::inline v1 {

/// What an index outside its axis does. With `raise` it is an error, and a negative one counts from the end.
enum class IndexMode { raise, clip, wrap };

struct TakeOptions {
  std::int64_t axis = 0;
  IndexMode mode = IndexMode::raise;
};

/// The slices of `x` at `indices`, whose axes take the place of `axis`.
NDRT_API NDArray take(const NDArray& x, const NDArray& indices, const TakeOptions& options = {});

}  // namespace ndrt::inline v1
