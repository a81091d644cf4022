#pragma once

// What the two ways to group entries share.

#include <cub/block/block_scan.cuh>

#include "ops/indexing/groups.h"
#include "ops/indexing/whole_grid.cuh"

namespace ndrt::detail {

using GridScanner = cub::BlockScan<int, kGridThreads, cub::BLOCK_SCAN_WARP_SCANS>;

struct Grouping : GpuGroups {
  /// The keys of this thread's entries among the N * kGridThreads from `first` on. A key is a position, or `extent`
  /// for an entry that is left out or past the end.
  template <int N>
  __device__ void read_keys(int first, int (&found)[N]) const {
    const auto entry = [&](int i) -> int { return first + i * kGridThreads + threadIdx.x; };
    int chosen[N];
#pragma unroll
    for (int i = 0; i < N; ++i) chosen[i] = min(entry(i), count - 1);
    const bool are_plain = indices.read_plain(chosen, found);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const std::int64_t position = are_plain ? found[i] : indices[chosen[i]];
      found[i] =
          entry(i) < count ? static_cast<int>(smaller<std::uint64_t>(position - first_position, extent)) : extent;
    }
  }

  AxisIndices indices;
  std::int64_t first_position;
};

}  // namespace ndrt::detail
