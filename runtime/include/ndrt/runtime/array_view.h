#pragma once

#include <ndrt/runtime/dtype.h>
#include <ndrt/runtime/shape.h>
#include <ndrt/runtime/strided_view.h>

namespace ndrt {

class ArrayView;

namespace detail {
inline std::byte* address(const ArrayView& view);
[[noreturn]] NDRT_API void throw_no_values();
struct ArrayImpl;
}  // namespace detail

/// An array as a kernel sees it: elements with their shape and strides. It owns nothing.
/// There is no way to a bare pointer that does not check that the layout is dense.
class NDRT_API ArrayView {
 public:
  /// Strides count elements, and may be zero or negative.
  ArrayView(void* data, DType dtype, const Shape& shape, const Shape& strides);
  /// A dense, row-major view.
  ArrayView(void* data, DType dtype, const Shape& shape);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  const Shape& strides() const { return strides_; }
  int ndim() const { return static_cast<int>(shape_.size()); }
  std::int64_t size() const { return size_; }
  bool is_dense() const { return dense_; }
  /// Whether this stands for a plain number, such as the 2 in `x * 2`. A number is always in host memory.
  bool is_number() const { return number_; }
  /// Whether it has no elements to read: see placeholder.h. A kernel never gets one.
  bool is_placeholder() const { return placeholder_; }

  /// Throws unless T and Rank are the array's.
  template <Element T, int Rank>
  StridedView<T, Rank> view(const Reporter& out_of_range = {}) const {
    if (dtype_ != dtype_of<T> || ndim() != Rank) refuse_view(dtype_of<T>, Rank);
    return {reinterpret_cast<T*>(detail::address(*this)), shape_.begin(), strides_.begin(), out_of_range};
  }

  /// Throws unless the array is dense and of type T.
  template <Element T>
  T* data() const {
    if (dtype_ != dtype_of<T> || !dense_) refuse_pointer(dtype_of<T>);
    return reinterpret_cast<T*>(detail::address(*this));
  }

 private:
  friend std::byte* detail::address(const ArrayView& view);
  friend struct detail::ArrayImpl;

  [[noreturn]] void refuse_view(DType dtype, int rank) const;
  [[noreturn]] void refuse_pointer(DType dtype) const;

  std::byte* data_;
  std::int64_t size_;
  DType dtype_;
  bool dense_;
  bool number_ = false;
  bool broadcast_ = false;
  bool placeholder_ = false;
  Shape shape_;
  Shape strides_;
};

/// The address of element (0, 0, ...), for the engines, which follow the strides themselves.
inline std::byte* detail::address(const ArrayView& view) {
  if (view.placeholder_) throw_no_values();
  return view.data_;
}

}  // namespace ndrt
