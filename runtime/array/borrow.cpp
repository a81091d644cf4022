#include <ndrt/runtime/from_host.h>

#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

struct SharedOwner final : Owner {
  explicit SharedOwner(std::shared_ptr<void> shared) : owner(std::move(shared)) {}
  std::shared_ptr<void> owner;
};

/// Throws if the strides reach further than any address does, since offsets would then overflow.
void check_reach(const ArrayView& view) {
  double bytes = 0;
  for (int axis = 0; axis < view.ndim(); ++axis) {
    bytes += std::abs(static_cast<double>(view.strides()[axis])) * static_cast<double>(view.shape()[axis] - 1);
  }
  if (bytes * itemsize(view.dtype()) > 0x1p57) {
    fail(ErrorKind::value, "shape {} with strides {} spans more than any memory", view.shape(), view.strides());
  }
}

/// An embedder may give any stride to an axis that is never stepped along.
Shape usable_strides(const Shape& shape, Shape strides) {
  if (strides.empty() || (checked_size(shape) == 0 && strides.size() == shape.size())) return dense_strides(shape);
  for (std::size_t axis = 0; axis < std::min(shape.size(), strides.size()); ++axis) {
    if (shape[axis] == 1 && (strides[axis] > (1LL << 48) || strides[axis] < -(1LL << 48))) strides[axis] = 1;
  }
  return strides;
}

}  // namespace

void release_owner(Storage& storage, Owner* owner, Release moment) noexcept {
  if (storage.context.is_gpu()) return cuda::release_later(storage, owner, moment);
  delete owner;
}

NDArray borrow_memory(void* data, DType dtype, bool read_only, const Shape& shape, const BorrowOptions& options) {
  checked_size(shape);
  const ArrayView view(data, dtype, shape, usable_strides(shape, options.strides));
  if (view.size() > 0) {
    if (data == nullptr || reinterpret_cast<std::uintptr_t>(data) % itemsize(dtype) != 0) {
      fail(ErrorKind::value, "{} is not the address of a {}: it is null or misaligned", data, dtype);
    }
    check_reach(view);
  }
  const DeviceCall call(options.context);
  if (call.on_gpu() && view.size() > 0) cuda::check_is_on_device(call, data);
  std::shared_ptr<Storage> storage = make_storage(call);
  storage->data = address(view);
  storage->bytes = view.size() * itemsize(dtype);
  storage->read_only = read_only;
  storage->is_borrowed = true;
  if (options.owner != nullptr) {
    storage->block = static_cast<Owner*>(new SharedOwner(options.owner));
    storage->deleter = [](Storage& borrowed) noexcept {
      release_owner(borrowed, static_cast<Owner*>(borrowed.block), Release::when_idle);
    };
  }
  return ArrayImpl::make(std::move(storage), view);
}

}  // namespace ndrt::detail
