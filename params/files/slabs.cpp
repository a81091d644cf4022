#include "params/internal/files/slabs.h"

#include <ndrt/runtime/from_host.h>

#include "runtime/internal/copy.h"

namespace ndrt::detail {
namespace {

constexpr std::int64_t kSlabElements = 1 << 19;

}  // namespace

Slabs::Slabs(NDArray array, DType dtype) : array_(std::move(array)), dtype_(dtype) {
  if (array_.size() <= kSlabElements) return;
  for (axis_ = array_.ndim() - 1; row_size_ * array_.shape()[axis_] <= kSlabElements; --axis_)
    row_size_ *= array_.shape()[axis_];
}

NDArray Slabs::next_view() {
  if (array_.size() <= kSlabElements) return array_;
  const Shape& whole = array_.shape();
  const Shape& strides = array_.strides();
  std::int64_t position = done_ / row_size_;
  Shape shape(whole.begin() + axis_, whole.end());
  shape[0] = std::min(kSlabElements / row_size_, whole[axis_] - position % whole[axis_]);
  std::int64_t offset = 0;
  for (int axis = axis_; axis >= 0; position /= whole[axis--]) offset += position % whole[axis] * strides[axis];
  return make_view(array_, shape, Shape(strides.begin() + axis_, strides.end()), offset);
}

NDArray Slabs::next() {
  // Even an empty array is read once, since the op that made it may have failed.
  if (started_ && done_ == array_.size()) return {};
  started_ = true;
  NDArray slab = dense_on_host(next_view());
  throw_pending_error(array_);
  done_ += slab.size();
  if (slab.dtype() == dtype_) return slab;
  NDArray converted = empty(slab.shape(), cpu(), dtype_);
  convert_on_host(address(view_of(converted)), dtype_, address(view_of(slab)), slab.dtype(), slab.size());
  return converted;
}

}  // namespace ndrt::detail
