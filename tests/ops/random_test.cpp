#include <ndrt/ndrt.h>

#include <algorithm>

#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

NDRT_SUITE_ON_EACH_DEVICE(Random);

/// The Kolmogorov-Smirnov distance, scaled so that 1.95 is its 99.9th percentile.
double distance_from(const NDArray& sample, double (*cumulative)(double)) {
  std::vector<double> values = values_of(sample);
  std::ranges::sort(values);
  const auto count = static_cast<double>(values.size());
  double distance = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    distance = std::max(distance, std::abs(cumulative(values[i]) - static_cast<double>(i) / count));
  }
  return distance * std::sqrt(count);
}

TEST_P(Random, DrawsFollowTheirDistributions) {
  random::seed(1);
  for (const DType dtype : {DType::float32, DType::float64}) {
    EXPECT_LT(distance_from(random::uniform({100000}, context, {.dtype = dtype}), [](double x) { return x; }),
              1.95);
    EXPECT_LT(distance_from(random::normal({100000}, context, {.dtype = dtype}),
                            [](double x) { return std::erfc(-x / std::sqrt(2)) / 2; }),
              1.95);
  }
}

TEST_P(Random, ASeedGivesTheSameBitsOnEveryDeviceAndEachDrawDiffers) {
  const auto two_draws = [](Context place, std::uint64_t seed) {
    random::seed(seed);
    const NDArray first = random::uniform({1001}, place, {-0.3, 0.7});
    return std::pair(values_of(first), values_of(random::uniform({1001}, place, {-0.3, 0.7})));
  };
  const auto draws = two_draws(context, 7);
  EXPECT_TRUE(draws == two_draws(cpu(), 7));
  EXPECT_FALSE(draws.first == draws.second);
  EXPECT_FALSE(draws.first == two_draws(context, 7 + (1ULL << 32)).first);
}

TEST_P(Random, UniformNeverReachesHighEvenAfterRounding) {
  for (const DType dtype : {DType::bfloat16, DType::float16, DType::float32}) {
    for (const auto& [low, high] : {std::pair{0., 1.}, {-2., -1.}, {-1., 0.}, {1024., 1040.}}) {
      EXPECT_THAT(values_of(random::uniform({20000}, context, {low, high, dtype})),
                  testing::Each(testing::AllOf(testing::Ge(low), testing::Lt(high))));
    }
  }
  EXPECT_ERROR(random::uniform({1}, context, {1, 0}), value, "low <= high");
  EXPECT_ERROR(random::normal({1}, context, {0, -1}), value, "scale");
}

}  // namespace
}  // namespace ndrt::test
