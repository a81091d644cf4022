#pragma once

// A plain float64 array for references. It shares no code with the library.

#include <gtest/gtest.h>
#include <ndrt/runtime/ndarray.h>

#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

namespace ndrt::test {

/// Calls `visit(position)` for every position of `shape`, in row-major order.
template <class Visit>
void for_each_position(const Shape& shape, const Visit& visit) {
  Shape position;
  position.resize(shape.size(), 0);
  for (std::int64_t left = std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
       left > 0; --left) {
    visit(position);
    for (std::size_t axis = shape.size(); axis-- > 0 && ++position[axis] == shape[axis];) position[axis] = 0;
  }
}

struct Tensor {
  Shape shape;
  std::vector<double> values;

  template <class Value>
  static Tensor generate(const Shape& shape, const Value& value_at) {
    Tensor result{shape, {}};
    for_each_position(shape, [&](const Shape& position) { result.values.push_back(value_at(position)); });
    return result;
  }

  static Tensor of(const NDArray& array) { return {array.shape(), array.to_vector<double>()}; }

  /// The position may be one in a shape that this broadcasts to.
  std::size_t offset(const Shape& position) const {
    std::int64_t index = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      index = index * shape[axis] + (shape[axis] == 1 ? 0 : position[position.size() - shape.size() + axis]);
    }
    return index;
  }
  double operator[](const Shape& position) const { return values.at(offset(position)); }
  double& operator[](const Shape& position) { return values.at(offset(position)); }
};

/// Whether each element is within `absolute` + `relative` * |expected|. NaN matches NaN.
inline testing::AssertionResult is_near(const NDArray& array, const Tensor& expected, double absolute = 0,
                                        double relative = 0) {
  if (array.shape() != expected.shape)
    return testing::AssertionFailure() << "shape " << array.shape() << ", not " << expected.shape;
  const std::vector<double> values = array.to_vector<double>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double wanted = expected.values[i];
    const bool same = values[i] == wanted || (std::isnan(values[i]) && std::isnan(wanted));
    if (same || (std::isfinite(wanted) && std::abs(values[i] - wanted) <= absolute + relative * std::abs(wanted)))
      continue;
    return testing::AssertionFailure() << "element " << i << " of " << array.shape() << " is " << values[i]
                                       << ", not " << wanted;
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult is_same(const NDArray& array, const NDArray& expected) {
  return is_near(array, Tensor::of(expected));
}

inline std::vector<double> values_of(const NDArray& array) { return array.to_vector<double>(); }

}  // namespace ndrt::test
