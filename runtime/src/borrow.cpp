#include <ndrt/runtime/from_host.h>

#include "runtime/src/array_impl.h"
#include "runtime/src/fail.h"
#include "runtime/src/layout.h"

namespace ndrt::inline v1::detail {
namespace {

void release_owner(Storage& storage) noexcept {
  auto* owner = static_cast<std::shared_ptr<void>*>(storage.block);
  // If the GPU cannot be waited for, the owner's deleter could not use it either, so it is never run.
  if (!storage.context.is_gpu() || cuda::finish_work_on(storage)) delete owner;
}

}  // namespace

NDArray borrow_memory(void* data, DType dtype, bool read_only, const Shape& shape, const BorrowOptions& options) {
  const ArrayView view(data, dtype, shape, options.strides.empty() ? dense_strides(shape) : options.strides);
  if (view.size() > 0 && (data == nullptr || reinterpret_cast<std::uintptr_t>(data) % itemsize(dtype) != 0)) {
    fail(ErrorKind::value, "borrow: {} is not the address of a {}", data, dtype);
  }
  const DeviceCall call(options.context);
  auto storage = std::make_shared<Storage>();
  storage->data = address(view);
  storage->context = options.context;
  storage->read_only = read_only;
  storage->is_borrowed = true;
  if (call.on_gpu()) {
    if (view.size() > 0) cuda::check_is_on_device(call, data);
    storage->sole_stream = storage->writer = &call.stream();
  }
  if (options.owner != nullptr) {
    storage->block = new std::shared_ptr<void>(options.owner);
    storage->deleter = release_owner;
  }
  return ArrayImpl::make(std::move(storage), view);
}

}  // namespace ndrt::inline v1::detail
