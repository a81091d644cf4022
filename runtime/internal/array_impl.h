#pragma once

#include <ndrt/runtime/array_view.h>
#include <ndrt/runtime/ndarray.h>
#include <ndrt/runtime/placeholder.h>

#include "runtime/internal/gpu.h"
#include "runtime/internal/storage.h"

namespace ndrt::detail {

[[noreturn]] NDRT_API void throw_undefined();

/// What an NDArray is a handle to.
struct ArrayImpl {
  template <class... Layout>
  explicit ArrayImpl(std::shared_ptr<Storage> owner, const Layout&... layout)
      : view(layout...), storage(std::move(owner)) {}

  ArrayView view;
  std::shared_ptr<Storage> storage;
  std::shared_ptr<void> autograd;  ///< Opaque here: ops/ keeps the array's history in it.
  // What a function that is being traced has asked of a placeholder. The graph may have the answer built in.
  bool context_was_read = false;
  bool shape_was_read = false;

  static ArrayImpl& of(const NDArray& array) {
    if (array.impl_ == nullptr) throw_undefined();
    return *array.impl_;
  }

  static bool is_shared(const NDArray& array) { return array.impl_.use_count() > 1; }

  /// A new array on `storage`. `layout` is the arguments of an ArrayView.
  template <class... Layout>
  static NDArray make(std::shared_ptr<Storage> storage, const Layout&... layout) {
    NDArray array;
    array.impl_ = std::make_shared<ArrayImpl>(std::move(storage), layout...);
    return array;
  }

  /// A dense array whose elements are not set.
  static NDArray allocate(const DeviceCall& call, const Shape& shape, DType dtype);

  void mark_as_number() { view.number_ = true; }
  void mark_as_broadcast() { view.broadcast_ = true; }
  void mark_as_placeholder() { view.placeholder_ = true; }
  /// A dense one, whose shape may be partly unknown.
  void become_placeholder(const Shape& shape);

  /// Whether `view` is a broadcast, ours or another library's, or part of one. A write to one row would change
  /// every row.
  static bool is_broadcast(const ArrayView& view) {
    for (int axis = 0; !view.dense_ && axis < view.ndim(); ++axis) {
      if (view.strides_[axis] == 0 && view.shape_[axis] > 1) return true;
    }
    return view.broadcast_;
  }

  /// The same layout with another dtype, and with other data if some is given.
  static ArrayView retyped(ArrayView view, DType dtype, void* data = nullptr) {
    view.dtype_ = dtype;
    if (data != nullptr) view.data_ = static_cast<std::byte*>(data);
    return view;
  }
};

inline const ArrayView& view_of(const NDArray& array) { return ArrayImpl::of(array).view; }
inline Storage& storage_of(const NDArray& array) { return *ArrayImpl::of(array).storage; }

NDRT_API RunMode thread_run_mode();
inline RunMode run_mode() {
  return placeholder_threads.load(std::memory_order_relaxed) == 0 ? RunMode() : thread_run_mode();
}

/// Throws for a placeholder and, while this thread is tracing, for any array but a number.
inline void check_has_values(const NDArray& array) {
  const ArrayView& view = view_of(array);
  if (view.is_placeholder() || (run_mode().tracer != nullptr && !view.is_number())) throw_no_values();
}

/// Another view of the storage of `base`, with no history. It starts `offset` elements after `base` does.
NDArray make_view(const NDArray& base, const Shape& shape, const Shape& strides, std::int64_t offset = 0);

/// Throws if `array` cannot be written: it is read-only or part of a broadcast, or some of its positions share an
/// address.
void check_writable(const NDArray& array);

/// The address of the first element, for an embedder that will use the memory on the current stream, even after
/// that stream's scope.
NDRT_API void* lend_address(const NDArray& array, bool for_writing);

}  // namespace ndrt::detail
