#include "runtime/internal/copy.h"

#include <ndrt/runtime/from_host.h>

namespace ndrt::detail {
namespace {

std::int64_t bytes_of(const ArrayView& view) { return view.size() * itemsize(view.dtype()); }

void copy_on_cpu(const ArrayView& destination, const ArrayView& source) {
  visit_as_words(destination, source,
                 [](auto, const ArrayView& to, const ArrayView& from) { run_copy(Plan({&to, &from})); });
}

/// Fills a GPU's array from dense memory on the host or on another GPU.
void upload(const DeviceCall& call, Lineage& lineage, const NDArray& destination, const void* source) {
  const ArrayView& view = view_of(destination);
  call.writes(storage_of(destination));
  const NDArray dense = view.is_dense() ? destination : ArrayImpl::allocate(call, view.shape(), view.dtype());
  cuda::upload(call, address(view_of(dense)), source, bytes_of(view));
  if (!view.is_dense()) cuda::copy_elements(call.stream_handle(), view, view_of(dense));
  lineage.write(storage_of(destination), view);
}

}  // namespace

void convert_on_host(void* to, DType to_dtype, const void* from, DType from_dtype, std::int64_t count) {
  visit_dtype(from_dtype, [=]<class From>(From) {
    visit_dtype(to_dtype, [=]<class To>(To) {
      for (std::int64_t i = 0; i < count; ++i)
        static_cast<To*>(to)[i] = convert<To>(static_cast<const From*>(from)[i]);
    });
  });
}

void copy_elements(Context context, StreamHandle stream, const ArrayView& destination, const ArrayView& source) {
  if (source.is_number() && source.dtype() != destination.dtype()) {
    return visit_dtype(destination.dtype(), [&]<class T>(T) {
      T number = read_number<T>(source);
      copy_elements(context, stream, destination, ArrayImpl::retyped(source, destination.dtype(), &number));
    });
  }
  if (context.is_gpu()) return cuda::copy_elements(stream, destination, source);
  copy_on_cpu(destination, source);
}

NDArray dense_copy(const NDArray& source) {
  NDArray result = empty(source.shape(), source.context(), source.dtype());
  transfer(result, source);
  return result;
}

void read_to_host(const ArrayView& destination, const NDArray& source) {
  check_has_values(source);
  const ArrayView& view = view_of(source);
  Storage& storage = storage_of(source);
  if (!storage.context.is_gpu()) return copy_on_cpu(destination, view);
  if (cuda::has_shut_down()) {
    if (view.size() == 0) return;
    std::byte* first = cuda::shadow_of(storage) + (address(view) - storage.data);
    return copy_on_cpu(destination, ArrayImpl::retyped(view, view.dtype(), first));
  }
  if (!destination.is_dense()) return copy_on_cpu(destination, view_of(dense_on_host(source)));
  const OwnPoolScope own_pool;
  const DeviceCall call(storage.context);
  call.refuse_in_capture("read an array's values");
  call.reads(storage);
  const NDArray dense = view.is_dense() ? source : dense_copy(source);
  cuda::download(call, address(destination), address(view_of(dense)), bytes_of(view));
}

NDArray dense_on_host(const NDArray& source) {
  if (!source.context().is_gpu() && source.is_dense()) return source;
  const OwnPoolScope own_pool;
  NDArray result = empty(source.shape(), cpu(), source.dtype());
  read_to_host(view_of(result), source);
  return result;
}

void write_from_host(const NDArray& destination, const ArrayView& source) {
  if (is_placeholder(destination)) throw_no_values();
  if (!destination.context().is_gpu()) return copy_on_cpu(view_of(destination), source);
  if (source.is_dense()) {
    const DeviceCall call(destination.context());
    Lineage lineage(call);
    return upload(call, lineage, destination, address(source));
  }
  const NDArray dense = empty(source.shape(), cpu(), source.dtype());
  copy_on_cpu(view_of(dense), source);
  write_from_host(destination, view_of(dense));
}

void transfer(const NDArray& destination, const NDArray& source) {
  check_has_values(source);
  check_has_values(destination);
  if (destination.context() == source.context()) {
    const DeviceCall call(source.context());
    call.reads(storage_of(source));
    call.writes(storage_of(destination));
    Lineage lineage(call);
    lineage.read(storage_of(source), view_of(source));
    copy_elements(call.context(), call.stream_handle(), view_of(destination), view_of(source));
    lineage.write(storage_of(destination), view_of(destination));
  } else if (!source.context().is_gpu()) {
    write_from_host(destination, view_of(source));
  } else if (!destination.context().is_gpu()) {
    // First, so that the destination keeps its values.
    if (may_be_spoiled(source)) source.wait_to_read();
    read_to_host(view_of(destination), source);
  } else {
    const NDArray dense = source.is_dense() ? source : dense_copy(source);
    const DeviceCall call(destination.context());
    call.reads(storage_of(dense));
    Lineage lineage(call);
    lineage.read(storage_of(dense), view_of(dense));
    upload(call, lineage, destination, address(view_of(dense)));
  }
}

}  // namespace ndrt::detail
