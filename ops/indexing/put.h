#pragma once

// What a subscript with arrays needs beyond `take`: the places of a mask, one array of places for several axes,
// and a write in place.

#include "ops/indexing/gather.h"

namespace ndrt::detail {

/// Lists the places where a mask is set, from the running count of them.
struct ListPlace {
  explicit ListPlace(const KernelCall& call)
      : counts(call.input(0).data<std::int64_t>()), places(call.output().data<std::int64_t>()) {}

  NDRT_INLINE void operator()(std::int64_t i) const {
    if (counts[i] != (i == 0 ? 0 : counts[i - 1])) places[counts[i] - 1] = i;
  }

  const std::int64_t* counts;
  std::int64_t* places;
};

/// The row-major places where `mask` is nonzero. It waits for their number.
NDArray places_of(const NDArray& mask);

/// rows * extent + columns, broadcast, in int64. A negative index counts from the end. Where an index is
/// outside its own axis, the result names no place at all.
NDArray join_indices(const NDArray& rows, std::int64_t row_count, const NDArray& columns, std::int64_t extent);

struct JoinedExtents {
  std::int64_t rows;
  std::int64_t columns;
};

struct JoinIndices {
  explicit JoinIndices(const KernelCall& call)
      : extents(call.options<JoinedExtents>()),
        rows(call, call.input(0), extents.rows, IndexMode::raise),
        columns(call, call.input(1), extents.columns, IndexMode::raise),
        places(call.output().data<std::int64_t>()) {}

  NDRT_INLINE void operator()(std::int64_t entry) const {
    const std::int64_t row = rows[entry];
    const std::int64_t column = columns[entry];
    places[entry] = row < 0 || column < 0 ? INT64_MIN : row * extents.columns + column;
  }

  JoinedExtents extents;
  AxisIndices rows;
  AxisIndices columns;
  std::int64_t* places;
};

struct PutOptions {
  int axes = 1;               ///< How many leading axes the places count through, in row-major order.
  bool are_distinct = false;  ///< No place repeats, as none of a mask's does.
};

/// Writes slice k of `values`, which has the dtype of `x`, to place k of `x`, and touches nothing else. Of places
/// that repeat, the last wins. If a place is bad, nothing is written.
void put(const NDArray& x, const NDArray& places, const NDArray& values, const PutOptions& options);

/// Some axes of a view, with those merged that can be.
class AxisRun {
 public:
  AxisRun(const ArrayView& view, int first, int end);

  NDRT_INLINE std::int64_t size() const { return size_; }
  bool is_dense() const { return rank_ == 1 && (strides_[0] == 1 || size_ == 1); }

  /// Of the element at a row-major position.
  NDRT_INLINE std::int64_t offset(std::int64_t position) const {
    std::int64_t sum = 0;
    for (int axis = rank_ - 1; axis > 0; --axis) {
      const std::int64_t outer = position / extents_[axis];
      sum += (position - outer * extents_[axis]) * strides_[axis];
      position = outer;
    }
    return sum + position * strides_[0];
  }

 private:
  int rank_ = 1;
  std::int64_t size_ = 1;
  std::int64_t extents_[kMaxRank] = {1};
  std::int64_t strides_[kMaxRank] = {0};
};

struct Put {
  explicit Put(const KernelCall& call);

  AxisRun indexed;
  AxisRun slice;
  AxisIndices places;
  std::int64_t count;
};

std::int64_t put_workspace_on_gpu(std::int64_t count, bool are_distinct);
void put_on_gpu(const KernelCall& call);
void list_places_on_gpu(const KernelCall& call);
void join_indices_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
