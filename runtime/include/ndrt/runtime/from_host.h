#pragma once

#include <ndrt/runtime/ndarray.h>

#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

namespace ndrt {

/// A dense array whose elements are not set.
NDRT_API NDArray empty(const Shape& shape, Context context = Context::current(), DType dtype = DType::float32);
inline NDArray empty(const Shape& shape, DType dtype, Context context = Context::current()) {
  return empty(shape, context, dtype);
}

struct BorrowOptions {
  Shape strides = {};  ///< In elements. Without them the memory is dense and row-major.
  Context context = cpu();
  /// Kept until no array uses the memory and ndrt's work on the memory is done. If the GPU is still busy then, a
  /// later call drops the owner: `waitall` at the latest. Without an owner, you keep the memory alive.
  std::shared_ptr<void> owner = nullptr;
};

namespace detail {

NDRT_API NDArray copy_from_host(const void* values, std::size_t count, DType dtype, const Shape& shape,
                                Context context);
NDRT_API NDArray borrow_memory(void* data, DType dtype, bool read_only, const Shape& shape,
                               const BorrowOptions& options);
[[noreturn]] NDRT_API void throw_ragged(std::size_t axis, std::int64_t expected, std::int64_t found);

template <class T, class Nested>
void flatten_nested(const Nested& list, std::size_t axis, Shape& shape, std::vector<T>& values) {
  const auto extent = static_cast<std::int64_t>(list.size());
  if (shape.size() == axis) shape.push_back(extent);
  if (shape[axis] != extent) throw_ragged(axis, shape[axis], extent);
  for (const auto& entry : list) {
    if constexpr (Element<typename Nested::value_type>) {
      values.push_back(entry);
    } else {
      flatten_nested(entry, axis + 1, shape, values);
    }
  }
}

template <class Nested>
struct Innermost : Innermost<typename Nested::value_type> {};
template <Element T>
struct Innermost<T> {
  using type = T;
};

template <class T>
NDArray copy_from_vector(const std::vector<T>& values, const Shape& shape, Context context) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return copy_from_host(bytes.data(), bytes.size(), DType::bool_, shape, context);
  } else {
    return copy_from_host(values.data(), values.size(), dtype_of<T>, shape, context);
  }
}

template <class Nested>
NDArray copy_from_nested(const Nested& list, Context context) {
  Shape shape;
  std::vector<typename Innermost<Nested>::type> values;
  flatten_nested(list, 0, shape, values);
  return copy_from_vector(values, shape, context);
}

}  // namespace detail

// Arrays that copy host values and take their type: `array({{1, 2}, {3, 4}})` is int32.

template <Element T>
NDArray array(std::initializer_list<T> values, Context context = Context::current()) {
  return detail::copy_from_nested(values, context);
}

template <Element T>
NDArray array(std::initializer_list<std::initializer_list<T>> values, Context context = Context::current()) {
  return detail::copy_from_nested(values, context);
}

template <Element T>
NDArray array(std::initializer_list<std::initializer_list<std::initializer_list<T>>> values,
              Context context = Context::current()) {
  return detail::copy_from_nested(values, context);
}

template <Element T>
NDArray array(std::initializer_list<std::initializer_list<std::initializer_list<std::initializer_list<T>>>> values,
              Context context = Context::current()) {
  return detail::copy_from_nested(values, context);
}

/// From a vector, or from vectors of vectors.
template <class T>
NDArray array(const std::vector<T>& values, Context context = Context::current()) {
  if constexpr (Element<T>) {
    return detail::copy_from_vector(values, {static_cast<std::int64_t>(values.size())}, context);
  } else {
    return detail::copy_from_nested(values, context);
  }
}

/// From row-major values.
template <Element T>
NDArray array(const std::vector<T>& values, const Shape& shape, Context context = Context::current()) {
  return detail::copy_from_vector(values, shape, context);
}

template <Element T, std::size_t Size>
NDArray array(std::span<T, Size> values, const Shape& shape, Context context = Context::current()) {
  return detail::copy_from_host(values.data(), values.size(), dtype_of<T>, shape, context);
}

template <Element T, std::size_t Size>
NDArray array(std::span<T, Size> values, Context context = Context::current()) {
  return array(values, Shape{std::ssize(values)}, context);
}

/// An array on memory of yours, with no copy. It is read-only if T is const. On a GPU, the memory must be ready in
/// the order of the current stream.
template <Element T>
NDArray borrow(T* data, const Shape& shape, const BorrowOptions& options = {}) {
  return detail::borrow_memory(const_cast<std::remove_const_t<T>*>(data), dtype_of<T>, std::is_const_v<T>, shape,
                               options);
}

}  // namespace ndrt
