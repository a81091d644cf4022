#pragma once

#include <algorithm>
#include <span>

#include "runtime/internal/array_impl.h"

namespace ndrt::detail {

/// A vector whose memory is an array on the host, so that it is saved and loaded without a copy, and a large one
/// has huge pages. The array has a row of `Field`s for each element.
template <class T, class Field = std::int32_t>
class Rows {
 public:
  static constexpr DType kDType = dtype_of<Field>;
  static constexpr std::int64_t kWidth = sizeof(T) / itemsize(kDType);

  Rows() : Rows(0) {}
  /// The elements are not set.
  explicit Rows(std::int64_t size) : Rows(ArrayImpl::allocate(DeviceCall(cpu()), {size, kWidth}, kDType)) {}
  explicit Rows(NDArray array)
      : array_(std::move(array)),
        data_(reinterpret_cast<T*>(storage_of(array_).data)),
        size_(array_.shape()[0]),
        capacity_(size_) {}

  std::int64_t size() const { return size_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](std::int64_t index) const { return data_[index]; }
  NDArray array() const { return make_view(array_, {size_, kWidth}, {kWidth, 1}); }

  void reserve(std::int64_t capacity) {
    if (capacity <= capacity_) return;
    Rows larger(capacity);
    std::copy(begin(), end(), larger.begin());
    larger.size_ = size_;
    *this = std::move(larger);
  }

  void append(std::span<const T> elements) {
    if (size_ + std::ssize(elements) > capacity_) reserve(size_ + size_ / 2 + std::ssize(elements));
    std::ranges::copy(elements, end());
    size_ += std::ssize(elements);
  }

  void push_back(const T& element) { append({&element, 1}); }

 private:
  NDArray array_;
  T* data_;
  std::int64_t size_;
  std::int64_t capacity_;
};

}  // namespace ndrt::detail
