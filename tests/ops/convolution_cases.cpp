#include "tests/ops/op_cases.h"

namespace ndrt::test {
namespace {

struct Window {
  Shape stride;
  Shape dilate;
  Shape pad;
  std::int64_t groups = 1;
  Shape adj = {};  ///< If it has entries, the op is a deconvolution.
};

/// Adds up every product of the definition. `wide` is the side whose positions the kernel slides over.
Tensor convolved(const Arguments& in, const Window& window) {
  const bool is_transposed = !window.adj.empty();
  const Shape& kernel = in[1].shape;
  Shape shape = with(in[0].shape, 1, is_transposed ? kernel[1] * window.groups : kernel[0]);
  for (std::size_t i = 0; i < window.stride.size(); ++i) {
    const std::int64_t lost = window.dilate[i] * (kernel[i + 2] - 1) + 1 - 2 * window.pad[i];
    std::int64_t& extent = shape[i + 2];
    extent = is_transposed ? (extent - 1) * window.stride[i] + lost + window.adj[i]
                           : (extent - lost) / window.stride[i] + 1;
  }
  Tensor result = Tensor::generate(shape, [&](const Shape& at) { return in.size() > 2 ? in[2][{at[1]}] : 0; });
  const Shape& wide_shape = is_transposed ? shape : in[0].shape;
  for_each_position(is_transposed ? in[0].shape : shape, [&](const Shape& narrow) {
    for_each_position(with(kernel, 0, 1), [&](const Shape& tap) {
      Shape wide{narrow[0], narrow[1] / (kernel[0] / window.groups) * kernel[1] + tap[1]};
      for (std::size_t i = 0; i < window.stride.size(); ++i) {
        wide.push_back(narrow[i + 2] * window.stride[i] + tap[i + 2] * window.dilate[i] - window.pad[i]);
        if (wide.back() < 0 || wide.back() >= wide_shape[i + 2]) return;
      }
      result[is_transposed ? wide : narrow] +=
          in[0][is_transposed ? narrow : wide] * in[1][with(tap, 0, narrow[1])];
    });
  });
  return result;
}

OpCase entry(const std::vector<Input>& inputs, const Window& window) {
  Attrs attrs{
      {"stride", window.stride}, {"dilate", window.dilate}, {"pad", window.pad}, {"num_group", window.groups}};
  if (!window.adj.empty()) attrs.push_back({"adj", window.adj});
  return {window.adj.empty() ? "convolution" : "deconvolution", inputs, attrs,
          [window](const Arguments& in) { return convolved(in, window); }, real_type};
}

}  // namespace

OpCases convolution_cases() {
  return {
      entry({{3, 2, 4, 5}, {2, 2, 2, 2}, {2}}, {{1, 2}, {2, 1}, {1, 0}}),
      entry({{2, 3, 5}, {2, 3, 1}, {2}}, {{1}, {1}, {0}}),
      entry({{1, 2, 2, 4, 2}, {4, 1, 2, 2, 1}}, {{1, 1, 2}, {1, 2, 1}, {1, 0, 1}, 2}),
      entry({{3, 2, 2, 2}, {2, 2, 2, 2}, {2}}, {{2, 1}, {1, 2}, {1, 0}, 1, {1, 0}}),
      entry({{2, 4, 4}, {4, 1, 4}, {2}}, {{2}, {1}, {1}, 2, {0}}),
  };
}

}  // namespace ndrt::test
