#pragma once

// A reducer tells the engines how to fold elements:
//   In, Out, State                  the element types, and the running result
//   identity()                      the state of no elements
//   lift(x, index)                  the state of one
//   combine(a, b)                   associative and commutative
//   finish(out, state, count)       writes the result
// The order of combination depends on the layout and the device alone, so results repeat bit for bit.

#include <ndrt/runtime/detail/plan.h>

#include "runtime/internal/layout.h"

namespace ndrt::detail {

/// The axes that are folded away, fastest first, merged where they can be.
struct ReducedAxes {
  int rank;  ///< At least 1.
  std::int64_t count;
  std::int64_t extents[kMaxRank];
  std::int64_t strides[kMaxRank];

  NDRT_INLINE std::int64_t offset_of(std::int64_t index) const {
    std::int64_t offset = 0;
    for (int axis = 0; axis + 1 < rank; ++axis) {
      const std::int64_t rest = index / extents[axis];
      offset += (index - rest * extents[axis]) * strides[axis];
      index = rest;
    }
    return offset + index * strides[rank - 1];
  }
};

struct ReductionPlan {
  static constexpr int kInput = 0;
  static constexpr int kOutput = 1;

  /// `output` has the axes that are not reduced, with or without extents of 1 for those that are. With
  /// `keep_order`, the index that `lift` gets is an element's row-major position among the reduced axes.
  ReductionPlan(const ArrayView& input, AxisSet axes, const ArrayView& output, bool keep_order = false);

  /// Whether neighbours in memory fold into one output, and not into neighbouring ones.
  bool is_inner() const;

  Plan kept;
  ReducedAxes reduced;
};

/// The workspace with which a long reduction can be split into parts.
constexpr std::int64_t reduction_workspace(std::int64_t input_size, std::size_t state_bytes) {
  return input_size < 4096
             ? 0
             : smaller<std::int64_t>(input_size / 64, 1 << 17) * static_cast<std::int64_t>(state_bytes);
}

}  // namespace ndrt::detail
