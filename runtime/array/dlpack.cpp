#include <ndrt/runtime/dlpack.h>
#include <ndrt/runtime/from_host.h>

#include "runtime/internal/array_impl.h"
#include "runtime/internal/dlpack_abi.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail::dl {
namespace {

DataType data_type_of(DType dtype) {
  const TypeCode code = visit_dtype(dtype, []<class T>(T) {
    if (std::is_same_v<T, bool>) return kBool;
    if (std::is_same_v<T, bfloat16>) return kBFloat;
    if (std::is_integral_v<T>) return std::is_signed_v<T> ? kInt : kUnsigned;
    return kFloat;
  });
  return {code, static_cast<std::uint8_t>(8 * itemsize(dtype)), 1};
}

DType dtype_from(DataType type) {
  for (int number = 0; number < kDTypeCount; ++number) {
    if (data_type_of(static_cast<DType>(number)) == type) return static_cast<DType>(number);
  }
  fail(ErrorKind::type, "ndrt has no dtype for DLPack's type code {}{} with {} bits and {} lanes", type.code,
       type.code == kComplex ? " (complex)" : "", type.bits, type.lanes);
}

template <class Managed>
struct Export {
  static void destroy(Managed* managed) noexcept { delete static_cast<Export*>(managed->manager); }

  static Managed* make(const NDArray& source) {
    const ArrayImpl& impl = ArrayImpl::of(source);
    // The consumer may write, so its stream waits for our readers too.
    void* data = lend_address(source, source.is_writable());
    // Without the history, which would keep a whole graph alive.
    auto* made = new Export{ArrayImpl::make(impl.storage, impl.view), source.shape(), source.strides()};
    made->managed.manager = made;
    made->managed.deleter = destroy;
    made->managed.tensor = {source.size() == 0 ? nullptr : data,
                            device_of(source.context()),
                            source.ndim(),
                            data_type_of(source.dtype()),
                            made->shape.begin(),
                            made->strides.begin(),
                            0};
    return &made->managed;
  }

  NDArray array;
  Shape shape;
  Shape strides;
  Managed managed = {};
};

template <class Managed>
NDArray import_tensor(Managed* managed) try {
  if (managed == nullptr) fail(ErrorKind::value, "the tensor is null");
  const std::shared_ptr<Managed> owner(managed, [](Managed* done) {
    if (done->deleter != nullptr) call_foreign_deleter([done] { done->deleter(done); });
  });
  bool read_only = false;
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->version.major != Version().major) {
      fail(ErrorKind::value, "expected DLPack {}, got {}.{}", Version().major, managed->version.major,
           managed->version.minor);
    }
    read_only = (managed->flags & kReadOnly) != 0;
  }
  if (managed->deleter != Export<Managed>::destroy) return borrow_tensor(managed->tensor, read_only, owner);
  // A tensor that ndrt exported comes back on its original storage, so that autograd and the streams still see
  // every write.
  const NDArray& original = static_cast<const Export<Managed>*>(managed->manager)->array;
  NDArray returned =
      ArrayImpl::make(ArrayImpl::of(original).storage, view_of(borrow_tensor(managed->tensor, read_only, nullptr)));
  if (ArrayImpl::is_broadcast(view_of(original))) ArrayImpl::of(returned).mark_as_broadcast();
  return returned;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::device_fault) throw;
  fail(error.kind(), "from_dlpack: {}", error.what());
}

}  // namespace

NDArray borrow_tensor(const Tensor& tensor, bool read_only, std::shared_ptr<void> owner) {
  const Context context = context_of(tensor.device);
  const DType dtype = dtype_from(tensor.dtype);
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank) {
    fail(ErrorKind::value, "expected 0 to {} axes, got {}", kMaxRank, tensor.ndim);
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) fail(ErrorKind::value, "the tensor's shape is null");
  Shape strides = tensor.strides == nullptr ? Shape() : Shape(tensor.strides, tensor.strides + tensor.ndim);
  // CuPy divides a negative stride in bytes as if it were unsigned. Multiplying back restores the sign.
  for (std::int64_t& stride : strides) {
    stride = static_cast<std::int64_t>(static_cast<std::uint64_t>(stride) * itemsize(dtype)) / itemsize(dtype);
  }
  void* first = tensor.data == nullptr ? nullptr : static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  return borrow_memory(first, dtype, read_only, {tensor.shape, tensor.shape + tensor.ndim},
                       {strides, context, std::move(owner)});
}

Context context_of(Device device) {
  if (device.type == kCpu || device.type == kPinnedHost) return cpu();
  if (device.type == kCuda || device.type == kManaged) return gpu(device.id);
  fail(ErrorKind::value, "expected memory of the CPU or of CUDA, got DLPack's device type {}", device.type);
}

}  // namespace detail::dl

DLManagedTensorVersioned* to_dlpack(const NDArray& array) {
  detail::dl::Versioned* managed = detail::dl::Export<detail::dl::Versioned>::make(array);
  if (!array.is_writable()) managed->flags = detail::dl::kReadOnly;
  return reinterpret_cast<DLManagedTensorVersioned*>(managed);
}

DLManagedTensor* to_legacy_dlpack(const NDArray& array) {
  if (detail::storage_of(array).read_only) {
    detail::fail(ErrorKind::value,
                 "the legacy DLPack struct cannot say that an array is read-only; export a copy()");
  }
  return reinterpret_cast<DLManagedTensor*>(detail::dl::Export<detail::dl::Legacy>::make(array));
}

NDArray from_dlpack(DLManagedTensorVersioned* tensor) {
  return detail::dl::import_tensor(reinterpret_cast<detail::dl::Versioned*>(tensor));
}

NDArray from_dlpack(DLManagedTensor* tensor) {
  return detail::dl::import_tensor(reinterpret_cast<detail::dl::Legacy*>(tensor));
}

}  // namespace ndrt
