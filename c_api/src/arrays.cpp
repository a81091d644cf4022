#include <ndrt/runtime/detail/plan.h>
#include <ndrt/runtime/dlpack.h>
#include <ndrt/runtime/from_host.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "c_api/src/boundary.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/capacity.h"
#include "runtime/internal/dlpack_abi.h"
#include "runtime/internal/layout.h"

using namespace ndrt;
using namespace ndrt::detail::c;

namespace {

static_assert(NDRT_BOOL == static_cast<int>(DType::bool_) && NDRT_BFLOAT16 == static_cast<int>(DType::bfloat16));

DType dtype_from(ndrt_dtype dtype) {
  if (dtype < 0 || dtype >= detail::kDTypeCount)
    throw BadArgument(ErrorKind::type, fmt::format("there is no dtype {}", dtype));
  return static_cast<DType>(dtype);
}

Shape shape_from(const int64_t* entries, int32_t ndim, const char* name) {
  if (ndim < 0 || ndim > kMaxRank) {
    throw BadArgument(ErrorKind::value, fmt::format("expected 0 to {} axes, got {}", kMaxRank, ndim));
  }
  const std::span list = list_of(entries, ndim, name);
  return {list.begin(), list.end()};
}

void* dense_address(const NDArray& array, bool for_writing) {
  visit_dtype(array.dtype(), [&]<class T>(T) {
    if (for_writing) {
      array.mutable_data<T>();
    } else {
      array.data<T>();
    }
  });
  return detail::lend_address(array, for_writing);
}

/// `Abi` is the layout of `Managed`.
template <class Abi, class Managed>
ndrt_status import_tensor(const char* function, Managed* tensor, ndrt_array** array) {
  const ndrt_status status =
      give_array(function, array, [&] { return from_dlpack(std::exchange(tensor, nullptr)); });
  auto* untaken = reinterpret_cast<Abi*>(tensor);
  if (untaken != nullptr && untaken->deleter != nullptr)
    detail::call_foreign_deleter([&] { untaken->deleter(untaken); });
  return status;
}

}  // namespace

ndrt_status ndrt_array_create(const void* values, const int64_t* shape, int32_t ndim, ndrt_dtype dtype,
                              ndrt_device device, ndrt_array** array) {
  return give_array(__func__, array, [&] {
    const Shape extents = shape_from(shape, ndim, "shape");
    if (values == nullptr) return empty(extents, context_of(device), dtype_from(dtype));
    return detail::copy_from_host(values, detail::checked_size(extents), dtype_from(dtype), extents,
                                  context_of(device));
  });
}

ndrt_status ndrt_array_placeholder(const int64_t* shape, int32_t ndim, ndrt_dtype dtype, ndrt_device device,
                                   ndrt_array** array) {
  return give_array(__func__, array, [&] {
    return placeholder(shape_from(shape, ndim, "shape"), context_of(device), dtype_from(dtype));
  });
}

ndrt_status ndrt_array_from_double(double number, ndrt_array** array) {
  return give_array(__func__, array, [&] { return Operand(number); });
}

ndrt_status ndrt_array_from_int64(int64_t number, ndrt_array** array) {
  return give_array(__func__, array, [&] { return Operand(number); });
}

ndrt_status ndrt_array_wrap(void* data, const int64_t* shape, const int64_t* strides, int32_t ndim,
                            ndrt_dtype dtype, ndrt_device device, uint32_t flags, ndrt_release_function release,
                            void* user_data, ndrt_array** array) {
  return give(__func__, array, [&] {
    check_flags(flags, NDRT_WRAP_READ_ONLY);
    // Armed last, so that a failure leaves the memory with the caller.
    const auto armed = std::make_shared<bool>(false);
    BorrowOptions options{strides == nullptr ? Shape() : shape_from(strides, ndim, "strides"), context_of(device)};
    if (release != nullptr) {
      options.owner = std::shared_ptr<void>(armed.get(), [=](void*) {
        if (*armed) detail::call_foreign_deleter([=] { release(user_data); });
      });
    }
    auto* handle = new ndrt_array{detail::borrow_memory(data, dtype_from(dtype), (flags & NDRT_WRAP_READ_ONLY) != 0,
                                                        shape_from(shape, ndim, "shape"), options)};
    *armed = true;
    return handle;
  });
}

ndrt_status ndrt_array_share(const ndrt_array* array, ndrt_array** shared) {
  return give_array(__func__, shared, [&] { return array_of(array); });
}

void ndrt_array_free(ndrt_array* array) { delete array; }

ndrt_status ndrt_array_layout(const ndrt_array* array, int32_t* ndim, const int64_t** shape,
                              const int64_t** strides) {
  return guarded(__func__, [&] {
    const NDArray& described = array_of(array);
    if (ndim != nullptr) *ndim = described.ndim();
    if (shape != nullptr) *shape = described.shape().begin();
    if (strides != nullptr) *strides = described.strides().begin();
  });
}

ndrt_status ndrt_array_dtype(const ndrt_array* array, ndrt_dtype* dtype) {
  return guarded(__func__, [&] { present(dtype, "dtype") = static_cast<ndrt_dtype>(array_of(array).dtype()); });
}

ndrt_status ndrt_array_device(const ndrt_array* array, ndrt_device* device) {
  return guarded(__func__, [&] {
    const Context context = array_of(array).context();
    present(device, "device") = context.is_gpu() ? context.device_id() : NDRT_CPU;
  });
}

ndrt_status ndrt_array_data(const ndrt_array* array, const void** data) {
  return give(__func__, data, [&] { return dense_address(array_of(array), false); });
}

ndrt_status ndrt_array_mutable_data(ndrt_array* array, void** data) {
  return give(__func__, data, [&] { return dense_address(array_of(array), true); });
}

ndrt_status ndrt_array_read(const ndrt_array* array, ndrt_dtype dtype, void* destination, size_t bytes) {
  return on_streams(__func__, [&] {
    const NDArray source = array_of(array).detach();
    const DType wanted = dtype_from(dtype);
    const auto needed = static_cast<size_t>(source.size() * itemsize(wanted));
    if (bytes != needed) {
      throw BadArgument(ErrorKind::value, fmt::format("shape {} takes {} bytes as {}, got {}", source.shape(),
                                                      needed, wanted, bytes));
    }
    if (needed > 0 && destination == nullptr) refuse_null("destination");
    // Converted on the host, which still works during exit.
    const NDArray readable = wanted == source.dtype() ? source : source.as_in_context(cpu());
    if (is_floating(readable.dtype()) || !is_floating(wanted)) {
      readable.copyto(detail::borrow_memory(destination, wanted, false, source.shape(), {}));
      return;
    }
    // copyto would refuse to round an integer.
    const NDArray dense = readable.contiguous();
    detail::check_readable_as(detail::view_of(dense), wanted);
    detail::convert_on_host(destination, wanted, detail::address(detail::view_of(dense)), dense.dtype(),
                            dense.size());
  });
}

ndrt_status ndrt_array_copy(const ndrt_array* source, ndrt_array* destination) {
  return on_streams(__func__, [&] { array_of(source, "source").copyto(array_of(destination, "destination")); });
}

ndrt_status ndrt_array_to_text(const ndrt_array* array, char** text) {
  return give(__func__, text, [&] {
    char* copy = strdup(to_string(array_of(array)).c_str());
    if (copy == nullptr) throw std::bad_alloc();
    return copy;
  });
}

void ndrt_text_free(char* text) { std::free(text); }

ndrt_status ndrt_array_to_dlpack(const ndrt_array* array, DLManagedTensorVersioned** tensor) {
  return give(__func__, tensor, [&] { return to_dlpack(array_of(array)); });
}

ndrt_status ndrt_array_to_legacy_dlpack(const ndrt_array* array, DLManagedTensor** tensor) {
  return give(__func__, tensor, [&] { return to_legacy_dlpack(array_of(array)); });
}

ndrt_status ndrt_array_from_dlpack(DLManagedTensorVersioned* tensor, ndrt_array** array) {
  return import_tensor<detail::dl::Versioned>(__func__, tensor, array);
}

ndrt_status ndrt_array_from_legacy_dlpack(DLManagedTensor* tensor, ndrt_array** array) {
  return import_tensor<detail::dl::Legacy>(__func__, tensor, array);
}
