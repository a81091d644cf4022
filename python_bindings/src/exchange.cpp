// Memory shared with other libraries: DLPack's capsules, and plain addresses for NumPy and pickle.

#include <ndrt/runtime/dlpack.h>
#include <ndrt/runtime/from_host.h>

#include "python_bindings/src/convert.h"
#include "runtime/internal/dlpack_abi.h"
#include "runtime/internal/reentry.h"

namespace ndrt::python {
namespace {

namespace dl = detail::dl;

template <class Managed>
constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
template <class Managed>
constexpr const char* kCapsuleName = kIsVersioned<Managed> ? "dltensor_versioned" : "dltensor";

template <class Managed>
using Layout = std::conditional_t<kIsVersioned<Managed>, dl::Versioned, dl::Legacy>;

// PyTorch's deleter asks for the GIL in a destructor, where Python's ending a daemon thread aborts the process. So
// the exit waits for the deleters that are running, and from then on only the exiting thread runs any.
constinit std::atomic<int> running_deleters = 0;
constinit std::atomic<pthread_t> exiting_thread = {};

void close_deleters() {
  exiting_thread = pthread_self();
  detail::wait_at_most(std::chrono::seconds(5), [] { return running_deleters == 0; });
}

/// `tensor`, with a deleter that follows that rule.
template <class Managed>
Managed* guard_deleter(Managed* tensor) {
  auto* guarded = new Layout<Managed>(*reinterpret_cast<Layout<Managed>*>(tensor));
  guarded->manager = tensor;
  guarded->deleter = [](Layout<Managed>* self) {
    auto* theirs = static_cast<Layout<Managed>*>(self->manager);
    delete self;
    ++running_deleters;
    const pthread_t exiting = exiting_thread;
    if (theirs->deleter != nullptr && (exiting == pthread_t{} || exiting == pthread_self()))
      theirs->deleter(theirs);
    --running_deleters;
  };
  return reinterpret_cast<Managed*>(guarded);
}

template <class Managed>
nb::object wrap(Managed* tensor) {
  const auto destroy = [](void* pointer) {
    auto* managed = static_cast<Layout<Managed>*>(pointer);
    managed->deleter(managed);
  };
  PyObject* capsule = PyCapsule_New(tensor, kCapsuleName<Managed>, [](PyObject* self) {
    // A consumer that took the tensor has renamed the capsule.
    if (PyCapsule_IsValid(self, kCapsuleName<Managed>) == 0) return;
    const nb::error_scope keeps_pending_exception;
    decltype(destroy){}(PyCapsule_GetPointer(self, kCapsuleName<Managed>));
  });
  if (capsule == nullptr) {
    destroy(tensor);
    throw nb::python_error();
  }
  return nb::steal(capsule);
}

nb::object to_capsule(const NDArray& array, bool versioned, bool is_copy, bool knows_stream) {
  if (!knows_stream) detail::storage_of(array).has_unseen_work = true;
  if (!versioned) return wrap(to_legacy_dlpack(array));
  DLManagedTensorVersioned* tensor = to_dlpack(array);
  if (is_copy) reinterpret_cast<dl::Versioned*>(tensor)->flags |= dl::kIsCopied;
  return wrap(tensor);
}

template <class Managed>
NDArray take(nb::handle capsule) {
  const char* used_name = kIsVersioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";
  if (PyCapsule_IsValid(capsule.ptr(), used_name) != 0) {
    throw Error(ErrorKind::value, "from_dlpack: the capsule has been used already; each serves once");
  }
  if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName<Managed>) == 0) return {};
  Managed* tensor =
      guard_deleter(static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName<Managed>)));
  PyCapsule_SetName(capsule.ptr(), used_name);
  return from_dlpack(tensor);
}

NDArray from_capsule(nb::handle capsule) {
  NDArray array = take<DLManagedTensorVersioned>(capsule);
  if (!array.defined()) array = take<DLManagedTensor>(capsule);
  if (!array.defined()) refuse_type("from_dlpack: expected a DLPack capsule", capsule);
  return array;
}

NDArray borrow_host(std::uintptr_t address, nb::handle shape, nb::handle strides, nb::handle dtype, bool read_only,
                    nb::handle owner) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): NumPy gives addresses as integers.
  return detail::borrow_memory(reinterpret_cast<void*>(address), to_dtype(dtype), read_only, to_shape(shape),
                               {to_shape(strides), cpu(), share(owner)});
}

/// The commonest case of `borrow_host`, for an aligned, row-major buffer. Python takes microseconds to describe
/// one.
NDArray borrow_float32(nb::handle owner) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(owner.ptr(), &buffer, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> release(&buffer, PyBuffer_Release);
  return detail::borrow_memory(buffer.buf, DType::float32, buffer.readonly != 0,
                               Shape(buffer.shape, buffer.shape + buffer.ndim), {{}, cpu(), share(owner)});
}

/// A bytearray with the elements of a small, dense array on the host, or else None.
nb::object small_copy(const NDArray& array) {
  constexpr std::int64_t kMostBytes = 32 << 10;
  const ArrayView& view = detail::view_of(array);
  if (view.is_placeholder() || detail::run_mode().gives_placeholders || array.context().is_gpu() ||
      !view.is_dense() || view.size() == 0 || array.nbytes() > kMostBytes) {
    return nb::none();
  }
  detail::check_has_values(array);
  return nb::bytearray(detail::address(view), array.nbytes());
}

nb::bytes to_bytes(const NDArray& array) {
  detail::check_has_values(array);
  const PlaceholderScope copies(false);
  auto bytes = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, array.nbytes()));
  if (!bytes.is_valid()) throw nb::python_error();
  char* data = PyBytes_AS_STRING(bytes.ptr());
  without_gil([&] { array.detach().copyto(detail::borrow_memory(data, array.dtype(), false, array.shape(), {})); });
  return bytes;
}

NDArray from_bytes(const nb::bytes& bytes, nb::handle shape, nb::handle dtype, Context context) {
  return without_gil(
      [context, data = bytes.c_str(), size = bytes.size(), extents = to_shape(shape), type = to_dtype(dtype)] {
        return detail::copy_from_host(data, size / itemsize(type), type, extents, context);
      });
}

}  // namespace

void bind_exchange(nb::module_& module) {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(close_deleters, ReleasesGil()));
  module.attr("dlpack_version") = nb::make_tuple(dl::Version().major, dl::Version().minor);
  module.def("dlpack_device", [](Context context) {
    const dl::Device device = dl::device_of(context);
    return nb::make_tuple(device.type, device.id);
  });
  module.def("dlpack_context", [](int type, int id) { return dl::context_of({type, id}); });
  module.def("to_capsule", to_capsule);
  module.def("from_capsule", from_capsule);
  module.def("borrow_host", borrow_host);
  module.def("borrow_float32", borrow_float32);
  module.def("small_copy", small_copy);
  module.def("address_of", [](const NDArray& array) {
    return reinterpret_cast<std::uintptr_t>(detail::lend_address(array, false));
  });
  module.def("to_bytes", to_bytes);
  module.def("from_bytes", from_bytes);
}

}  // namespace ndrt::python
