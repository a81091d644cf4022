#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt::detail {

/// The elements of an array in any layout and context, in row-major order, a few megabytes at a time. Arrays of one
/// shape are cut at the same places.
class NDRT_API Slabs {
 public:
  Slabs(NDArray array, DType dtype);

  /// A dense array on the host, of the dtype that was asked for. Undefined at the end.
  NDArray next();

 private:
  NDArray next_view();

  NDArray array_;
  DType dtype_;
  int axis_ = 0;  ///< The axis that is cut. A slab spans all later axes, and one position of each earlier axis.
  std::int64_t row_size_ = 1;
  std::int64_t done_ = 0;
  bool started_ = false;
};

}  // namespace ndrt::detail
