// The table calls an op several times on the same states, so these settings make each result independent of what
// earlier calls wrote there. tests/gluon/test_more_optimizers.py checks the states.

#include <cmath>

#include "tests/ops/op_cases.h"

namespace ndrt::test {
namespace {

/// `formula` takes an element of each input.
OpCase update_case(const char* op, std::size_t states, Attrs attrs, double (*formula)(const double*)) {
  std::vector<Input> inputs(2, Input{3, 2});
  inputs.resize(2 + states, Input({3, 2}, Values::positive));
  attrs.push_back({"lr", 0.5});
  const auto reference = [formula](const Arguments& in) {
    return Tensor::generate(in[0].shape, [&](const Shape& at) {
      std::vector<double> elements;
      for (const Tensor& input : in) elements.push_back(input[at]);
      return formula(elements.data());
    });
  };
  return {op, inputs, attrs, reference, floats_only};
}

double plain(const double* x) { return x[0] - x[1] / 2; }
double by_sign(const double* x) { return x[0] - (x[1] == 0 ? 0 : std::copysign(0.5, x[1])); }
double by_size(const double* x) { return x[0] - x[1] / (std::abs(x[1]) + 1) / 2; }

}  // namespace

OpCases update_cases() {
  return {
      update_case("sgd_update", 0, {}, plain),
      update_case("sgd_mom_update", 1, {}, plain),
      update_case("nag_mom_update", 1, {}, plain),
      update_case("signsgd_update", 0, {}, by_sign),
      update_case("signum_update", 1, {}, by_sign),
      update_case("adam_update", 2, {{"beta1", 0}, {"beta2", 0}, {"epsilon", 1}}, by_size),
      update_case("ftml_update", 3, {{"beta1", 0}, {"beta2", 0}, {"epsilon", 1}, {"t", 1}}, by_size),
      update_case("rmsprop_update", 1, {{"gamma1", 0}, {"epsilon", 1}},
                  [](const double* x) { return x[0] - x[1] / std::sqrt(x[1] * x[1] + 1) / 2; }),
      update_case("rmspropalex_update", 3, {{"gamma1", 0}, {"gamma2", 0}, {"epsilon", 1}}, plain),
      update_case("ftrl_update", 2, {{"rescale_grad", 0}, {"lamda1", 0.125}},
                  [](const double* x) { return (0.125 - x[2]) / (1 + std::sqrt(x[3])) / 2; }),
  };
}

}  // namespace ndrt::test
