#pragma once

// The table that every registered op must appear in. op_table_test.cpp takes each entry through every dtype,
// device and layout, against its reference and against finite differences of that reference.

#include <ndrt/ndrt.h>

#include "tests/support/tensor.h"

namespace ndrt::test {

/// In the empty layout, every input extent of this value becomes 0.
inline constexpr std::int64_t kVanishing = 3;

enum class Values {
  any,       ///< Small, and exact in every dtype.
  nonzero,   ///< As `any`, without 0.
  positive,  ///< As `any`, above 0.
  distinct,  ///< No two alike, and for floats none whole: away from ties, kinks and jumps.
};

struct Input {
  Input(const Shape& input_shape, Values input_values = Values::any) : shape(input_shape), values(input_values) {}
  Input(std::initializer_list<std::int64_t> extents) : shape(extents) {}

  /// An int32 input of values from `lowest` to `highest`, which has no gradient.
  static Input indices(const Shape& shape, int lowest, int highest) {
    Input input(shape);
    input.range = {lowest, highest};
    return input;
  }

  Shape shape;
  Values values = Values::any;
  std::optional<std::pair<int, int>> range;
};

/// What a reference computes from.
struct Arguments : std::vector<Tensor> {
  DType dtype = DType::float32;  ///< The one under test.
};

/// The result's dtype for each dtype under test, or nothing if the op must refuse it.
using TypeRule = std::function<std::optional<DType>(DType)>;

inline std::optional<DType> same_type(DType dtype) { return dtype; }
inline std::optional<DType> arithmetic_type(DType dtype) { return dtype == DType::bool_ ? DType::float32 : dtype; }
inline std::optional<DType> real_type(DType dtype) { return is_floating(dtype) ? dtype : DType::float32; }
inline std::optional<DType> floats_only(DType dtype) {
  return is_floating(dtype) ? std::optional(dtype) : std::nullopt;
}
inline TypeRule always(DType result) {
  return [result](DType) { return result; };
}

struct OpCase {
  std::string op;
  std::vector<Input> inputs;  ///< An op without any is given the attributes `ctx` and, if it has one, `dtype`.
  Attrs attrs;
  /// For an integer result, its values are truncated and wrapped.
  std::function<Tensor(const Arguments&)> reference;
  TypeRule result_type = same_type;
  std::size_t output = 0;  ///< The one that is checked. For an op without outputs, input 0 is.
  bool has_empty_form = true;
  bool has_gradient = true;
};

using OpCases = std::vector<OpCase>;

OpCases creation_cases();
OpCases elementwise_cases();
OpCases reduction_cases();
OpCases shape_cases();
OpCases product_cases();
OpCases layer_cases();
OpCases rnn_cases();
OpCases convolution_cases();
OpCases spatial_cases();
OpCases detection_cases();

/// `shape` with `value` at `axis`.
inline Shape with(Shape shape, int axis, std::int64_t value) {
  shape[axis] = value;
  return shape;
}

inline Shape broadcast(const Shape& a, const Shape& b) {
  Shape shape = a.size() > b.size() ? a : b;
  const Shape& other = a.size() > b.size() ? b : a;
  for (std::size_t i = 1; i <= other.size(); ++i) {
    if (*(shape.end() - i) == 1) *(shape.end() - i) = *(other.end() - i);
  }
  return shape;
}

}  // namespace ndrt::test
