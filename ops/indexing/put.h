#pragma once

// What a subscript with arrays needs beyond `take`: one array of places for several axes, and a write in place.

#include "ops/indexing/gather.h"

namespace ndrt::detail {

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
  int first_axis = 0;
  int axes = 1;               ///< How many axes the places count through, in row-major order.
  bool are_distinct = false;  ///< The places are a mask's, so none repeats or is bad.
};

/// Writes slice k of `values` to place k of `x`, and touches nothing else. `values` is a number, or has the dtype
/// of `x` and the shape that `take` would give. Of places that repeat, the last wins. If a place is bad, nothing is
/// written.
void put(const NDArray& x, const NDArray& places, const NDArray& values, const PutOptions& options);

/// The same, for an `x` that is an op's new result, which a bad place therefore spoils.
void put_into_result(const NDArray& x, const NDArray& places, const NDArray& values, const PutOptions& options);

/// A number as an element of `dtype`, in the lowest bytes.
std::uint64_t bits_of_number(const ArrayView& number, DType dtype);

/// A hash, since places often have a common factor.
NDRT_INLINE std::uint64_t scrambled(std::int64_t place) {
  const std::uint64_t product = static_cast<std::uint64_t>(place) * 0x9e3779b97f4a7c15ULL;
  return product >> 32 | product << 32;
}

/// Some axes of a view, with those merged that can be.
class AxisRun {
 public:
  AxisRun(const ArrayView& view, int first, int end);

  NDRT_INLINE std::int64_t size() const { return size_; }
  NDRT_INLINE bool is_dense() const { return rank_ == 1 && (strides_[0] == 1 || size_ == 1); }

  /// Of the element at a row-major position.
  NDRT_INLINE std::int64_t offset(std::int64_t position) const {
    std::int64_t sum = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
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

  AxisRun outer;
  AxisRun indexed;
  AxisRun slice;
  AxisIndices places;
  std::int64_t count;
  int width;  ///< The bytes of an element.
  std::byte* data;
  const std::byte* values = nullptr;  ///< Null if every element gets `number`.
  std::uint64_t number = 0;

 private:
  Put(const KernelCall& call, const ArrayView& x, const PutOptions& options);
};

std::int64_t put_workspace_on_gpu(std::int64_t count, std::int64_t extent);
void put_on_cpu(const KernelCall& call);
void put_on_gpu(const KernelCall& call);
void join_indices_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
