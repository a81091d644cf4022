#include "runtime/internal/layout.h"

#include <algorithm>
#include <cstdlib>
#include <ostream>

#include "runtime/internal/fail.h"

namespace ndrt {

std::string to_string(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape.begin(), shape.end(), ", "), shape.size() == 1 ? "," : "");
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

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

namespace detail {

AddressRange address_range(const ArrayView& view) {
  const int width = itemsize(view.dtype());
  const auto first = reinterpret_cast<std::intptr_t>(address(view));
  if (view.size() == 0) return {first, first};
  AddressRange range{first, first + width};
  for (int axis = 0; axis < view.ndim(); ++axis) {
    const std::int64_t span = (view.shape()[axis] - 1) * view.strides()[axis] * width;
    (span < 0 ? range.begin : range.end) += span;
  }
  return range;
}

std::int64_t checked_size(const Shape& shape) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 59;
  std::int64_t size = 1;
  bool is_empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail(ErrorKind::value, "expected extents of 0 or more, got shape {}", shape);
    is_empty |= extent == 0;
    // Extents beside a zero still enter the strides, so they must not overflow either.
    if (__builtin_mul_overflow(size, std::max<std::int64_t>(extent, 1), &size) || size > kLimit) {
      fail(ErrorKind::value, "shape {} has too many elements", shape);
    }
  }
  return is_empty ? 0 : size;
}

Shape dense_strides(const Shape& shape) {
  Shape strides = shape;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

int normalize_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorKind::value, "axis {} is out of range for an array with {} axes", axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

AxisSet axis_set(const Axes& axes, int rank) {
  if (axes.empty()) return AxisSet().set();
  AxisSet set;
  for (const std::int64_t given : axes) {
    const int axis = normalize_axis(given, rank);
    if (set[axis]) fail(ErrorKind::value, "axis {} appears twice in {}", axis, axes);
    set.set(axis);
  }
  return set;
}

AroundAxis::AroundAxis(const Shape& shape, int axis)
    : outer(checked_size({shape.begin(), shape.begin() + axis})),
      extent(shape[axis]),
      inner(checked_size({shape.begin() + axis + 1, shape.end()})) {}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const std::size_t skipped = result.size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = result[skipped + axis];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      fail(ErrorKind::value, "shapes {} and {} do not broadcast together", a, b);
    }
  }
  return result;
}

Shape broadcast_strides(const ArrayView& view, const Shape& shape) {
  const int skipped = static_cast<int>(shape.size()) - view.ndim();
  bool fits = skipped >= 0;
  Shape strides;
  strides.resize(shape.size(), 0);
  for (int axis = 0; fits && axis < view.ndim(); ++axis) {
    if (view.shape()[axis] == shape[skipped + axis]) {
      strides[skipped + axis] = view.strides()[axis];
    } else {
      fits = view.shape()[axis] == 1;
    }
  }
  if (!fits) fail(ErrorKind::value, "shape {} does not broadcast to {}", view.shape(), shape);
  return strides;
}

bool overlaps_itself(const ArrayView& view) {
  if (view.is_dense()) return false;
  // Positions are distinct if each axis steps over all that the axes with smaller strides span.
  for (int axis = 0; axis < view.ndim(); ++axis) {
    if (view.shape()[axis] == 1) continue;
    const std::int64_t stride = std::abs(view.strides()[axis]);
    std::int64_t span = 0;
    for (int other = 0; other < view.ndim(); ++other) {
      const std::int64_t inner = std::abs(view.strides()[other]);
      if (other != axis && inner <= stride) span += inner * (view.shape()[other] - 1);
    }
    if (span >= stride) return true;
  }
  return false;
}

bool may_overlap(const ArrayView& a, const ArrayView& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  return address_range(a).meets(address_range(b));
}

bool same_elements(const ArrayView& a, const ArrayView& b) {
  return address(a) == address(b) && a.dtype() == b.dtype() && a.shape() == b.shape() && a.strides() == b.strides();
}

}  // namespace detail
}  // namespace ndrt
