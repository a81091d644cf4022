#pragma once

// These make a larger array out of copies.

#include <ndrt/ops/op.h>

namespace ndrt {

/// Joins along an existing axis: by default axis 1, as in MXNet.
NDRT_API NDArray concat(Arrays arrays, std::int64_t dim = 1, const NDArray& out = {});
/// Joins along a new axis.
NDRT_API NDArray stack(Arrays arrays, std::int64_t axis = 0);

/// The whole array, `reps` times along each of its last axes.
NDRT_API NDArray tile(const NDArray& x, const Shape& reps);
/// Each slice along `axis`, `repeats` times in a row. Without an axis, `x` is flattened first.
NDRT_API NDArray repeat(const NDArray& x, std::int64_t repeats, std::optional<std::int64_t> axis = std::nullopt);

enum class PadMode { constant, edge, reflect };

struct PadOptions {
  PadMode mode = PadMode::constant;
  double constant_value = 0;
};

/// `pad_width` has two entries for each axis: how much comes before it, and how much after.
NDRT_API NDArray pad(const NDArray& x, const Shape& pad_width, const PadOptions& options = {});

}  // namespace ndrt
