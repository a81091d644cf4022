// One bidirectional layer of each kind. tests/python_bindings/test_rnn_op.py compares larger stacks with PyTorch.

#include <cmath>

#include "tests/ops/op_cases.h"

namespace ndrt::test {
namespace {

constexpr std::int64_t kInputs = 2;
constexpr std::int64_t kUnits = 2;

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// The output, then the last h. The arguments are data, parameters and state, and for an LSTM the cell and lengths.
std::array<Tensor, 2> reference(const Arguments& in, std::int64_t gates) {
  const std::int64_t steps = in[0].shape[0];
  const std::int64_t samples = in[0].shape[1];
  const std::int64_t width = gates * kUnits;
  Tensor output = Tensor::generate({steps, samples, 2 * kUnits}, [](const Shape&) { return 0.0; });
  Tensor h = in[2];
  Tensor c = in[gates == 4 ? 3 : 2];
  for_each_position({2, samples}, [&](const Shape& at) {
    const std::int64_t d = at[0];
    const std::int64_t n = at[1];
    const double* weights = &in[1].values[d * width * (kInputs + kUnits)];
    const double* biases = &in[1].values[2 * width * (kInputs + kUnits + d)];
    const auto length = gates == 4 ? static_cast<std::int64_t>(in[4][{n}]) : steps;
    for (std::int64_t step = 0; step < length; ++step) {
      const std::int64_t t = d == 0 ? step : length - 1 - step;
      std::vector<double> a(biases, biases + width);
      std::vector<double> u(biases + width, biases + 2 * width);
      for (std::int64_t row = 0; row < width; ++row) {
        for (std::int64_t k = 0; k < kInputs; ++k) a[row] += weights[row * kInputs + k] * in[0][{t, n, k}];
        for (std::int64_t k = 0; k < kUnits; ++k)
          u[row] += weights[width * kInputs + row * kUnits + k] * h[{d, n, k}];
      }
      for (std::int64_t j = 0; j < kUnits; ++j) {
        const auto sum = [&](int gate) { return a[gate * kUnits + j] + u[gate * kUnits + j]; };
        double& state = h[{d, n, j}];
        if (gates == 1) {
          state = std::tanh(sum(0));
        } else if (gates == 3) {
          state = std::lerp(std::tanh(a[2 * kUnits + j] + logistic(sum(0)) * u[2 * kUnits + j]), state,
                            logistic(sum(1)));
        } else {
          c[{d, n, j}] = logistic(sum(1)) * c[{d, n, j}] + logistic(sum(0)) * std::tanh(sum(2));
          state = logistic(sum(3)) * std::tanh(c[{d, n, j}]);
        }
        output[{t, n, d * kUnits + j}] = state;
      }
    }
  });
  return {output, h};
}

}  // namespace

OpCases rnn_cases() {
  OpCases cases;
  for (const auto& [mode, gates] : {std::pair{"rnn_tanh", 1}, {"gru", 3}, {"lstm", 4}}) {
    const Input state = {2, kVanishing, kUnits};
    std::vector<Input> inputs = {{2, kVanishing, kInputs}, {2 * kUnits * gates * (kInputs + kUnits + 2)}, state};
    if (gates == 4) inputs.insert(inputs.end(), {state, Input::indices({kVanishing}, 0, 2)});
    const Attrs attrs = {{"state_size", kUnits}, {"mode", mode}, {"bidirectional", true}, {"state_outputs", true}};
    for (const std::size_t output : {0, 1}) {
      const auto expected = [output, count = gates](const Arguments& in) { return reference(in, count)[output]; };
      cases.push_back({"rnn", inputs, attrs, expected, floats_only, output});
    }
  }
  return cases;
}

}  // namespace ndrt::test
