#pragma once

// The part of the CPU's row engine that is the same for every op: threads, phases and buffers.

#include "ops/engine/rows/row_shape.h"

namespace ndrt::detail {

/// A tile as the loops get it: in the type that the op computes in, and dense along the vectors. Across the lines,
/// there is room for at least kCpuLanes of them.
struct CpuTile {
  RowTile place;
  int lines;
  bool is_along;
  bool is_buffered;
  std::int64_t pitch;  ///< Between lines if the vectors run along them, else between positions.
  const void* in[2];
  void* out;
  /// What is worth fetching already, at the same offsets as the elements of the tile.
  const void* next_in[2];
  const void* next_out;
};

class CpuRowWork {
 public:
  virtual void run(RowPhase phase, const CpuTile& tile) const = 0;
  virtual void merge(std::int64_t first_row, std::int64_t end_row) const = 0;

 protected:
  ~CpuRowWork() = default;
};

/// Without `sums`, the parts of a row have nothing to merge.
void run_cpu_tiles(const RowJob& job, const RowTiling& tiling, bool sums, const CpuRowWork& work);

}  // namespace ndrt::detail
