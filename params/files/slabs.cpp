#include "params/internal/files/slabs.h"

#include <ndrt/runtime/from_host.h>

#include "runtime/internal/copy.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {

SlabCutter::SlabCutter(const Shape& whole) : whole_(whole), shape_(whole), size_(checked_size(whole)) {
  if (size_ <= kSlabElements) return;
  for (axis_ = static_cast<int>(whole.size()) - 1; row_size_ * whole[axis_] <= kSlabElements; --axis_)
    row_size_ *= whole[axis_];
  shape_ = Shape(whole.begin() + axis_, whole.end());
}

bool SlabCutter::advance() {
  if (end_ == size_) return false;
  begin_ = std::max<std::int64_t>(end_, 0);
  if (size_ > kSlabElements)
    shape_[0] = std::min(kSlabElements / row_size_, whole_[axis_] - begin_ / row_size_ % whole_[axis_]);
  end_ = begin_ + checked_size(shape_);
  return true;
}

NDArray SlabCutter::slab_of(const NDArray& array) const {
  if (size_ <= kSlabElements) return array;
  const Shape& strides = array.strides();
  std::int64_t position = begin_ / row_size_;
  std::int64_t offset = 0;
  for (int axis = axis_; axis >= 0; position /= whole_[axis--]) offset += position % whole_[axis] * strides[axis];
  return make_view(array, shape_, Shape(strides.begin() + axis_, strides.end()), offset);
}

Slabs::Slabs(NDArray array, DType dtype) : array_(std::move(array)), dtype_(dtype), cut_(array_.shape()) {}

NDArray Slabs::next() {
  // Even an empty array is read once, since the op that made it may have failed.
  if (!cut_.advance()) return {};
  NDArray slab = dense_on_host(cut_.slab_of(array_));
  throw_pending_error(array_);
  if (slab.dtype() == dtype_) return slab;
  NDArray converted = empty(slab.shape(), cpu(), dtype_);
  convert_on_host(address(view_of(converted)), dtype_, address(view_of(slab)), slab.dtype(), slab.size());
  return converted;
}

}  // namespace ndrt::detail
