#pragma once

// Writes a few elements into each line of an array that is otherwise constant: one_hot, and the gradient of `pick`.

#include "ops/indexing/axis_indices.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {

/// `count` distinct positions in each line along an axis. Their indices are dense, in the order of `shape` with
/// `count` for that axis, but may leave out the last axes, along which they then repeat.
struct Lines {
  Shape shape;
  int axis;
  std::int64_t count;
  IndexMode mode;
  IndexKind kind = IndexKind::position;
};

/// The output is (outer, extent, inner) and the values are (outer, count, inner). A *slab* is one of `outer`.
struct Placing {
  std::int64_t slab_size() const { return result.extent * result.inner; }

  AroundAxis result;
  std::int64_t count;
  std::int64_t run;  ///< How many values in a row share an index.
  AxisIndices indices;
  const void* values;  ///< Null if all are `placed_bits`.
  std::uint64_t placed_bits;
  std::uint64_t background_bits;
};

/// Fills the dense output with `background`, and writes `values`, or else `placed`, where input 0 says. A line with
/// a bad index is invalid.
void run_place(const KernelCall& call, const Lines& lines, const ArrayView* values, double placed,
               double background);
void place_on_gpu(const KernelCall& call, const Placing& job);

/// The reverse of `take_along_axis`.
NDArray place_on_zeros(const NDArray& values, const NDArray& indices, const Lines& lines);

}  // namespace ndrt::detail
