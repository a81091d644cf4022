#pragma once

// Sorts are stable, and NaN counts as the largest value.

#include <ndrt/runtime/ndarray.h>

#include <optional>

namespace ndrt {

struct SortOptions {
  std::optional<std::int64_t> axis = -1;  ///< Without one, the array is flattened first.
  bool is_ascend = true;
};

NDRT_API NDArray sort(const NDArray& x, const SortOptions& options = {});
/// The int64 positions that would sort `x`.
NDRT_API NDArray argsort(const NDArray& x, const SortOptions& options = {});

struct TopK {
  NDArray values;
  NDArray indices;
};

struct TopKOptions {
  std::optional<std::int64_t> axis = -1;
  bool is_ascend = false;  ///< Takes the smallest.
};

/// The `k` largest along an axis, in order. As in MXNet, a `k` below 1 takes them all.
NDRT_API TopK topk(const NDArray& x, std::int64_t k = 1, const TopKOptions& options = {});

}  // namespace ndrt
