#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt::detail {

inline constexpr std::int64_t kSlabElements = 1 << 19;

/// Cuts a shape into slabs of at most kSlabElements, in row-major order. An empty shape is one slab.
class SlabCutter {
 public:
  explicit SlabCutter(const Shape& whole);

  /// Moves to the next slab, at first the first. Returns false at the end.
  bool advance();
  const Shape& shape() const { return shape_; }
  /// A view of the slab in an array of the whole shape.
  NDArray slab_of(const NDArray& array) const;

 private:
  Shape whole_;
  Shape shape_;
  std::int64_t size_;
  int axis_ = 0;  ///< The axis that is cut. A slab spans all later axes, and one position of each earlier axis.
  std::int64_t row_size_ = 1;
  std::int64_t begin_ = 0;
  std::int64_t end_ = -1;
};

/// The elements of an array in any layout and context, in row-major order, a few megabytes at a time. Arrays of one
/// shape are cut at the same places.
class NDRT_API Slabs {
 public:
  Slabs(NDArray array, DType dtype);

  /// A dense array on the host, of the dtype that was asked for. Undefined at the end.
  NDArray next();

 private:
  NDArray array_;
  DType dtype_;
  SlabCutter cut_;
};

}  // namespace ndrt::detail
