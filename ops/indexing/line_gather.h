#pragma once

// `gather`, where each line along an axis has indices of its own. Its gradient adds up each line by itself, in a
// fixed order.

#include "ops/indexing/axis_indices.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {

/// The output is (outer, extent, inner). The values and their indices are (outer, count, inner). All are dense.
struct LineSums {
  AroundAxis result;
  std::int64_t count;
  AxisIndices indices;
};

/// On the GPU one warp reads a whole line, so a longer one goes to the general scatter.
inline constexpr std::int64_t kMostEntriesInLine = 16384;

void sum_lines_on_gpu(const KernelCall& call, const LineSums& sums);

}  // namespace ndrt::detail
