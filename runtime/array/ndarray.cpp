#include <ndrt/runtime/detail/plan.h>
#include <ndrt/runtime/from_host.h>

#include <cstring>

#include "runtime/internal/capacity.h"
#include "runtime/internal/copy.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {

void throw_undefined() { fail(ErrorKind::state, "the array is undefined: it was never given a value"); }

NDArray ArrayImpl::allocate(const DeviceCall& call, const Shape& shape, DType dtype) {
  if (static_cast<int>(dtype) >= kDTypeCount) fail(ErrorKind::type, "there is no {}", dtype);
  std::shared_ptr<Storage> storage = detail::allocate(call, checked_size(shape) * itemsize(dtype));
  std::byte* data = storage->data;
  return make(std::move(storage), data, dtype, shape);
}

NDArray make_view(const NDArray& base, const Shape& shape, const Shape& strides, std::int64_t offset) {
  const ArrayImpl& impl = ArrayImpl::of(base);
  const DType dtype = impl.view.dtype();
  const std::int64_t shift = checked_size(shape) == 0 ? 0 : offset * itemsize(dtype);
  std::byte* first = impl.view.is_placeholder() ? nullptr : address(impl.view) + shift;
  NDArray view = ArrayImpl::make(impl.storage, first, dtype, shape, strides);
  if (impl.view.is_placeholder()) ArrayImpl::of(view).mark_as_placeholder();
  if (ArrayImpl::is_broadcast(impl.view)) ArrayImpl::of(view).mark_as_broadcast();
  return view;
}

void check_writable(const NDArray& array) {
  if (storage_of(array).read_only) fail(ErrorKind::value, "cannot write to a read-only array; write to a copy()");
  if (!array.is_writable()) {
    fail(ErrorKind::value,
         "cannot write to a broadcast or to a view of one, whose elements share memory (shape {}, strides {}); "
         "write to a copy()",
         array.shape(), view_of(array).strides());
  }
}

void* lend_address(const NDArray& array, bool for_writing) {
  check_has_values(array);
  Storage& storage = storage_of(array);
  const DeviceCall call(storage.context);
  check_before_export(array);
  storage.address_was_lent = true;
  if (for_writing) {
    call.writes(storage);
  } else {
    call.reads(storage);
  }
  // The pool reuses a block in the order of its own stream.
  if (call.on_gpu() && &call.stream() != storage.home) storage.has_unseen_work = true;
  return address(view_of(array));
}

NDArray copy_from_host(const void* values, std::size_t count, DType dtype, const Shape& shape, Context context) {
  if (static_cast<std::size_t>(checked_size(shape)) != count) {
    fail(ErrorKind::value, "array: shape {} needs {} values, got {}", shape, checked_size(shape), count);
  }
  NDArray result = empty(shape, context, dtype);
  write_from_host(result, ArrayView(const_cast<void*>(values), dtype, shape));
  return result;
}

void throw_ragged(std::size_t axis, std::int64_t expected, std::int64_t found) {
  fail(ErrorKind::value, "array: the lists along axis {} differ in length: {} and {}", axis, expected, found);
}

namespace {

const ArrayImpl& asked(const NDArray& array, bool ArrayImpl::* was_read = &ArrayImpl::shape_was_read) {
  ArrayImpl& impl = ArrayImpl::of(array);
  if (impl.view.is_placeholder() && run_mode().tracer != nullptr) impl.*was_read = true;
  return impl;
}

const ArrayView& layout_of(const NDArray& array) {
  if (view_of(array).is_placeholder() && run_mode().tracer != nullptr)
    fail(ErrorKind::state, "cannot read an array's layout while tracing, since runs may differ; use contiguous()");
  return view_of(array);
}

void note_lent_address(const NDArray& array, bool for_writing) {
  Storage& storage = storage_of(array);
  const DeviceCall call(storage.context);
  check_before_export(array);
  storage.address_was_lent = true;
  if (for_writing) {
    check_writable(array);
    call.writes(storage);
    ++storage.version;
  } else {
    call.reads(storage);
  }
}

}  // namespace
}  // namespace detail

NDArray empty(const Shape& shape, Context context, DType dtype) {
  return detail::ArrayImpl::allocate(detail::DeviceCall(context), shape, dtype);
}

const Shape& NDArray::shape() const& { return detail::asked(*this).view.shape(); }
const Shape& NDArray::strides() const& { return detail::layout_of(*this).strides(); }
int NDArray::ndim() const { return detail::view_of(*this).ndim(); }
std::int64_t NDArray::size() const { return detail::asked(*this).view.size(); }
DType NDArray::dtype() const { return detail::view_of(*this).dtype(); }
Context NDArray::context() const {
  return detail::asked(*this, &detail::ArrayImpl::context_was_read).storage->context;
}
bool NDArray::is_dense() const { return detail::layout_of(*this).is_dense(); }

bool NDArray::is_writable() const {
  const ArrayView& view = detail::view_of(*this);
  return !detail::storage_of(*this).read_only && !detail::ArrayImpl::is_broadcast(view) &&
         !detail::overlaps_itself(view);
}

void* NDArray::dense_address(DType dtype, bool for_writing) const {
  detail::check_has_values(*this);
  void* address =
      visit_dtype(dtype, [&](auto element) -> void* { return detail::view_of(*this).data<decltype(element)>(); });
  detail::note_lent_address(*this, for_writing);
  return address;
}

void* NDArray::host_address(DType dtype, int rank, bool for_writing) const {
  detail::check_has_values(*this);
  if (dtype != this->dtype())
    detail::fail(ErrorKind::type, "accessor: asked for {}, but the array is {}", dtype, this->dtype());
  if (rank != ndim())
    detail::fail(ErrorKind::value, "accessor: asked for {} axes, but the shape is {}", rank, shape());
  if (context().is_gpu()) {
    detail::fail(ErrorKind::value, "accessor: the array is on {}; use as_in_context(cpu()) first", context());
  }
  detail::note_lent_address(*this, for_writing);
  return detail::address(detail::view_of(*this));
}

void NDArray::read(void* destination, DType dtype, std::int64_t count) const {
  detail::check_has_values(*this);
  if (count != size()) detail::fail(ErrorKind::value, "item: expected one element, got shape {}", shape());
  if (dtype == this->dtype()) {
    detail::read_to_host(ArrayView(destination, dtype, shape()), *this);
    detail::throw_pending_error(*this);
    return;
  }
  const NDArray host = detail::dense_on_host(*this);
  detail::throw_pending_error(*this);
  detail::check_readable_as(detail::view_of(host), dtype);
  detail::convert_on_host(destination, dtype, detail::address(detail::view_of(host)), host.dtype(), count);
}

void NDArray::wait_to_read() const {
  if (is_placeholder(*this) || !context().is_gpu()) return;
  if (!detail::cuda::has_shut_down()) {
    const detail::DeviceCall call(context());
    call.reads(detail::storage_of(*this));
    detail::cuda::synchronize(call);
  }
  detail::throw_pending_error(*this);
}

NDArray Operand::wrap(const void* number, DType dtype) {
  NDArray array = empty({}, cpu(), dtype);
  detail::ArrayImpl& impl = detail::ArrayImpl::of(array);
  std::memcpy(detail::address(impl.view), number, itemsize(dtype));
  impl.mark_as_number();
  impl.storage->read_only = true;
  return array;
}

}  // namespace ndrt
