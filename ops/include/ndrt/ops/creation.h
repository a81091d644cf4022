#pragma once

#include <ndrt/runtime/ndarray.h>

namespace ndrt {

NDRT_API NDArray zeros(const Shape& shape, Context context = Context::current(), DType dtype = DType::float32);
NDRT_API NDArray ones(const Shape& shape, Context context = Context::current(), DType dtype = DType::float32);
NDRT_API NDArray full(const Shape& shape, const Operand& value, Context context = Context::current(),
                      DType dtype = DType::float32);

// The same, with the dtype first.
inline NDArray zeros(const Shape& shape, DType dtype, Context context = Context::current()) {
  return zeros(shape, context, dtype);
}
inline NDArray ones(const Shape& shape, DType dtype, Context context = Context::current()) {
  return ones(shape, context, dtype);
}
inline NDArray full(const Shape& shape, const Operand& value, DType dtype, Context context = Context::current()) {
  return full(shape, value, context, dtype);
}

// These take the shape, context and dtype of `x`.
NDRT_API NDArray zeros_like(const NDArray& x);
NDRT_API NDArray ones_like(const NDArray& x);
NDRT_API NDArray full_like(const NDArray& x, const Operand& value);

/// 0, 1, ... before `stop`.
NDRT_API NDArray arange(double stop, Context context = Context::current(), DType dtype = DType::float32);
NDRT_API NDArray arange(double start, double stop, double step = 1, Context context = Context::current(),
                        DType dtype = DType::float32);
inline NDArray arange(double stop, DType dtype, Context context = Context::current()) {
  return arange(stop, context, dtype);
}
inline NDArray arange(double start, double stop, double step, DType dtype, Context context = Context::current()) {
  return arange(start, stop, step, context, dtype);
}

struct LinspaceOptions {
  bool endpoint = true;  ///< Whether `stop` is the last value.
  DType dtype = DType::float32;
};

NDRT_API NDArray linspace(double start, double stop, std::int64_t num, Context context = Context::current(),
                          const LinspaceOptions& options = {});

struct EyeOptions {
  std::int64_t columns = 0;  ///< 0 makes it square.
  std::int64_t k = 0;        ///< The diagonal of ones: above the main one if positive.
  DType dtype = DType::float32;
};

NDRT_API NDArray eye(std::int64_t rows, Context context = Context::current(), const EyeOptions& options = {});

struct OneHotOptions {
  double on_value = 1;
  double off_value = 0;
  DType dtype = DType::float32;
};

/// Adds a last axis of extent `depth`. An index outside it is an error.
NDRT_API NDArray one_hot(const NDArray& indices, std::int64_t depth, const OneHotOptions& options = {});

}  // namespace ndrt
