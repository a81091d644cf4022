#include <algorithm>
#include <array>
#include <numbers>

#include "tests/ops/op_cases.h"

namespace ndrt::test {
namespace {

/// Philox4x32-10, written from the paper.
std::array<std::uint32_t, 4> philox(std::uint64_t counter, std::array<std::uint32_t, 2> draw = {},
                                    std::array<std::uint32_t, 2> key = {}) {
  std::array<std::uint32_t, 4> x = {static_cast<std::uint32_t>(counter), static_cast<std::uint32_t>(counter >> 32),
                                    draw[0], draw[1]};
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t p0 = 0xD2511F53ULL * x[0];
    const std::uint64_t p1 = 0xCD9E8D57ULL * x[2];
    x = {static_cast<std::uint32_t>(p1 >> 32) ^ x[1] ^ key[0], static_cast<std::uint32_t>(p1),
         static_cast<std::uint32_t>(p0 >> 32) ^ x[3] ^ key[1], static_cast<std::uint32_t>(p0)};
    key = {key[0] + 0x9E3779B9U, key[1] + 0xBB67AE85U};
  }
  return x;
}

TEST(Philox, TheReferenceGivesThePublishedAnswer) {
  EXPECT_EQ(philox(0), (std::array<std::uint32_t, 4>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
}

TEST(Philox, EveryBitOfTheSeedAndOfTheDrawsNumberCounts) {
  // The sizes end in a vector, in a batch, and in a second thread's share.
  for (const std::uint32_t size : {5, 517, 40003}) {
    random::set_state({.seed = 0xfedcba98f6543210, .draws = 0x89abcdeff1234567});
    std::vector<double> expected(size);
    for (std::uint32_t i = 0; i < size; ++i)
      expected[i] = std::ldexp(philox(i / 4, {0xf1234567, 0x89abcdef}, {0xf6543210, 0xfedcba98})[i % 4] >> 8, -24);
    EXPECT_TRUE(values_of(random::uniform({size})) == expected) << size;
  }
}

/// Number `i` in [0, 1) of the first draw after seed 0.
double unit(std::uint32_t i, DType dtype) {
  if (dtype != DType::float64) return std::ldexp(philox(i / 4)[i % 4] >> 8, -24);
  const auto words = philox(i / 2);
  const std::size_t first = i % 2 == 0 ? 0 : 2;
  return std::ldexp(words[first], -32) + std::ldexp(words[first + 1] >> 11, -53);
}

double gaussian(std::uint32_t i, DType dtype) {
  const double angle = 2 * std::numbers::pi * (unit(i | 1, dtype) - 0.5);
  return std::sqrt(-2 * std::log(1 - unit(i & ~1U, dtype))) * (i % 2 == 0 ? std::cos(angle) : std::sin(angle));
}

/// Element `i` by the method of Marsaglia and Tsang. An attempt's number is the top byte of its block's.
double gamma_variate(std::uint32_t i, double shape) {
  const double d = shape + (shape < 1 ? 2.0 : -1.0) / 3;
  for (std::uint64_t attempt = 0;; ++attempt) {
    const auto words = philox(i + (attempt << 56));
    const auto u = [&](int word) { return std::ldexp((words[word] >> 9) + 0.5, -23); };
    const double x = std::sqrt(-2 * std::log(u(0))) * std::cos(2 * std::numbers::pi * (u(1) - 0.5));
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(u(2)) < x * x / 2 + d - d * v + d * std::log(v))
      return d * v * (shape < 1 ? std::pow(u(3), 1 / shape) : 1);
  }
}

Tensor gamma_variates(const Arguments& in) {
  std::uint32_t i = 0;
  return Tensor::generate({in[0].shape[0], 4, 5}, [&](const Shape& at) {
    return in[1][{at[0], at[1]}] * gamma_variate(i++, in[0][{at[0], at[1]}]);
  });
}

/// An op whose element `i` in row-major order is `value(i, dtype)`.
void add_filled(OpCases& cases, const char* op, const Attrs& attrs,
                const std::function<double(std::uint32_t, DType)>& value, const TypeRule& type = same_type) {
  for (const Shape& shape : {Shape{3, 7}, Shape{}, Shape{2, 0}}) {
    const auto reference = [=](const Arguments& in) {
      std::uint32_t i = 0;
      return Tensor::generate(shape, [&](const Shape&) { return value(i++, in.dtype); });
    };
    cases.push_back({op, {}, attrs, reference, type});
    cases.back().attrs.push_back({"shape", shape});
  }
}

}  // namespace

OpCases creation_cases() {
  OpCases cases;
  add_filled(cases, "zeros", {}, [](auto...) { return 0; });
  add_filled(cases, "ones", {}, [](auto...) { return 1; });
  add_filled(cases, "full", {{"value", 2.5}}, [](auto...) { return 2.5; });
  add_filled(
      cases, "random_uniform", {{"low", -1}, {"high", 3}}, [](auto... at) { return 4 * unit(at...) - 1; },
      floats_only);
  add_filled(
      cases, "random_normal", {{"loc", 1}, {"scale", 0.5}}, [](auto... at) { return 1 + gaussian(at...) / 2; },
      floats_only);
  const auto fraction = [](std::uint32_t i) { return unit(2 * i, DType::float64); };
  add_filled(
      cases, "random_randint", {{"low", 5}, {"high", 100}},
      [=](std::uint32_t i, DType) { return 5 + std::floor(95 * fraction(i)); },
      [](DType dtype) { return dtype == DType::bool_ ? std::nullopt : std::optional(dtype); });
  add_filled(cases, "random_bernoulli", {{"prob", 0.25}},
             [](std::uint32_t i, DType) { return unit(i, DType::float32) < 0.25; });
  const Input parameters({3, 4}, Values::positive);
  cases.push_back({"random_gamma", {parameters, parameters}, {{"shape", 5}}, gamma_variates, real_type});
  cases.back().has_gradient = false;
  Tensor order = Tensor::generate({20}, [](const Shape& at) { return at[0]; });
  std::ranges::sort(order.values, {}, [&](double i) { return fraction(static_cast<std::uint32_t>(i)); });

  const auto add_fixed = [&](const char* op, const Attrs& attrs, const Tensor& result,
                             const TypeRule& type = same_type) {
    cases.push_back({op, {}, attrs, [result](const Arguments&) { return result; }, type});
  };
  add_fixed("random_permutation", {{"n", 20}}, order, always(DType::int64));
  add_fixed("arange", {{"start", 3}}, {{3}, {0, 1, 2}});
  add_fixed("arange", {{"start", 5}, {"stop", 0.5}, {"step", -1.5}, {"repeat", 2}}, {{6}, {5, 5, 3.5, 3.5, 2, 2}});
  add_fixed("arange", {{"start", 2}, {"stop", 1}}, {{0}, {}});
  add_fixed("linspace", {{"start", 1}, {"stop", 3}, {"num", 5}}, {{5}, {1, 1.5, 2, 2.5, 3}});
  add_fixed("linspace", {{"start", 1}, {"stop", 3}, {"num", 4}, {"endpoint", false}}, {{4}, {1, 1.5, 2, 2.5}});
  add_fixed("linspace", {{"start", 1}, {"stop", 3}, {"num", 1}}, {{1}, {1}});
  add_fixed("eye", {{"N", 2}}, {{2, 2}, {1, 0, 0, 1}});
  add_fixed("eye", {{"N", 2}, {"M", 3}, {"k", 2}}, {{2, 3}, {0, 0, 1, 0, 0, 0}});
  add_fixed("eye", {{"N", 3}, {"M", 2}, {"k", -1}}, {{3, 2}, {0, 0, 1, 0, 0, 1}});
  add_fixed("eye", {{"N", 1}, {"k", -9}}, {{1, 1}, {0}});
  cases.push_back({"one_hot",
                   {Input::indices({3, 2}, 0, 3)},
                   {{"depth", 4}, {"on_value", 5}, {"off_value", -1}, {"dtype", "int8"}},
                   [](const Arguments& in) {
                     return Tensor::generate({in[0].shape[0], 2, 4}, [&](const Shape& at) {
                       return in[0][{at[0], at[1]}] == static_cast<double>(at[2]) ? 5 : -1;
                     });
                   },
                   always(DType::int8)});
  return cases;
}

}  // namespace ndrt::test
