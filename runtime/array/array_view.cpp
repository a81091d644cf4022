#include <ndrt/runtime/array_view.h>

#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {

ArrayView::ArrayView(void* data, DType dtype, const Shape& shape, const Shape& strides)
    : data_(static_cast<std::byte*>(data)),
      size_(detail::checked_size(shape)),
      dtype_(dtype),
      dense_(true),
      shape_(shape),
      strides_(strides) {
  if (strides.size() != shape.size()) {
    detail::fail(ErrorKind::value, "expected a stride for each axis of shape {}, got {}", shape, strides);
  }
  std::int64_t expected = 1;
  for (std::size_t axis = shape.size(); size_ > 0 && axis-- > 0;) {
    dense_ &= shape[axis] == 1 || strides[axis] == expected;
    expected *= shape[axis];
  }
}

ArrayView::ArrayView(void* data, DType dtype, const Shape& shape)
    : data_(static_cast<std::byte*>(data)),
      size_(detail::checked_size(shape)),
      dtype_(dtype),
      dense_(true),
      shape_(shape),
      strides_(detail::dense_strides(shape)) {}

void ArrayView::refuse_view(DType dtype, int rank) const {
  detail::fail(dtype == dtype_ ? ErrorKind::value : ErrorKind::type,
               "expected a {} array with {} axes, got {} with shape {}", dtype, rank, dtype_, shape_);
}

void ArrayView::refuse_pointer(DType dtype) const {
  if (dtype != dtype_) {
    detail::fail(ErrorKind::type, "asked for a pointer to {}, but the array holds {}", dtype, dtype_);
  }
  detail::fail(ErrorKind::value,
               "a pointer needs a dense array, but this one has shape {} and strides {}; use a strided view, "
               "or make it dense with contiguous()",
               shape_, strides_);
}

}  // namespace ndrt
