// The float32 functions against float64, over every binade and at the special values.

#include <ndrt/ndrt.h>

#include <cfloat>
#include <random>

#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

NDRT_SUITE_ON_EACH_DEVICE(Functions);

std::vector<float> arguments() {
  std::vector<float> values = {0,           -0.F, 1,        -1,        0.5F,    -0.5F,    1.5F,    2.5F,
                               0.49999997F, NAN,  INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, FLT_MIN, FLT_TRUE_MIN};
  std::mt19937 random(1);
  for (int i = 0; i < 60000; ++i) {
    values.push_back(detail::bit_cast<float>(static_cast<std::uint32_t>(random())));
    values.push_back(std::uniform_real_distribution<float>(-1, 1)(random) * (i % 2 == 0 ? 4.F : 110.F));
  }
  return values;
}

TEST_P(Functions, AreWithinAFewUnitsInTheLastPlace) {
  struct Case {
    const char* op;
    double (*exact)(double);
    double relative = 4 * FLT_EPSILON;
    double absolute = 2 * FLT_TRUE_MIN;
  };
  const std::vector<float> values = arguments();
  for (const auto& [op, exact, relative, absolute] : {
           Case{"exp", std::exp},
           Case{"expm1", std::expm1},
           Case{"log", std::log},
           Case{"log1p", std::log1p},
           Case{"sin", std::sin},
           Case{"cos", std::cos},
           Case{"tanh", std::tanh},
           Case{"erf", std::erf},
           Case{"sqrt", std::sqrt},
           Case{"round", std::round, 0, 0},
           Case{"rint", [](double x) { return std::abs(x) < 1e15 ? std::ceil(x - 0.5) : x; }, 0, 0},
           Case{"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, 4 * FLT_EPSILON, FLT_MIN},
           Case{"softplus", [](double x) { return x > 700 ? x : std::log1p(std::exp(x)); }, 4 * FLT_EPSILON,
                FLT_MIN},
           Case{"gelu", [](double x) { return x < -50 ? 0 : x * std::erfc(-x / std::sqrt(2)) / 2; },
                8 * FLT_EPSILON, 1e-8},
       }) {
    Tensor expected{{std::ssize(values)}, {}};
    for (const float x : values) expected.values.push_back(static_cast<float>(exact(x)));
    EXPECT_TRUE(is_near(invoke(op, {array(values, context)}), expected, absolute, relative)) << op;
  }
}

}  // namespace
}  // namespace ndrt::test
