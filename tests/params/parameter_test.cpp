#include <ndrt/fmt.h>
#include <ndrt/ndrt.h>

#include <algorithm>

#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

NDRT_SUITE_ON_EACH_DEVICE(Parameters);

TEST_P(Parameters, PrintAsMxnetListsThem) {
  ParameterDict params("net_");
  params.get("weight", {12, 0}, {.allow_deferred_init = true});
  params.get("bias", {12}, {.dtype = DType::float16, .init = init::Zero()});
  params.get_constant("scale", array({2.F}));
  params.initialize(init::Xavier(), context);
  params.get("later");
  EXPECT_EQ(to_string(params),
            "net_ (\n"
            "  Parameter net_weight (shape=(12, 0), dtype=float32)\n"
            "  Parameter net_bias (shape=(12,), dtype=float16)\n"
            "  Constant net_scale (shape=(1,), dtype=float32)\n"
            "  Parameter net_later (shape=None, dtype=float32)\n"
            ")");
  EXPECT_EQ(to_string(ParameterDict()), "(\n\n)");
}

TEST_P(Parameters, WhatAnInitializerLeavesOutIsZero) {
  const Parameter weight("weight", {300, 300});
  const init::Initializer first_row([](std::string_view, const NDArray& values) { values[0] = 1; });
  for (int i = 0; i < 3; ++i) {
    weight.initialize(first_row, context, {.force_reinit = true});
    EXPECT_EQ(sum(weight.data()).item<float>(), 300);
    weight.data() = 7;  // Its memory serves a later draw.
  }
}

TEST(ParameterFormatters, RefuseAPrecisionThatWouldCutTheirText) {
  EXPECT_THROW(static_cast<void>(fmt::format(fmt::runtime("{:.3}"), Parameter("weight"))), fmt::format_error);
  EXPECT_THROW(static_cast<void>(fmt::format(fmt::runtime("{:.3}"), ParameterDict("net_"))), fmt::format_error);
}

TEST_P(Parameters, SummaryDescribesTheFiniteValues) {
  ParameterDict params;
  params.get("w", {2, 3}, {.init = init::Constant(array<float>({{1, 2, NAN}, {3, 6, -INFINITY}}))});
  params.get("steps", {100000}, {.dtype = DType::int32, .init = init::Constant(1 << 30)});
  params.get("late", {0}, {.allow_deferred_init = true});
  params.initialize({}, context);
  params.get("new", {1});
  EXPECT_EQ(
      params.summary(),
      fmt::format("name   shape      dtype    context   bytes        min        max       mean    std  non-finite\n"
                  "w      (2, 3)     float32  {0}       24          1          6          3  1.871           2\n"
                  "steps  (100000,)  int32    {0}   400000  1.074e+09  1.074e+09  1.074e+09      0           0\n"
                  "late   (0,)       float32  {0}   deferred\n"
                  "new    (1,)       float32  -        not initialized\n"
                  "4 parameters, 100006 values, 390.6 KiB",
                  context));
}

TEST_P(Parameters, InitializersDrawAtMxnetsScales) {
  struct Expected {
    init::Initializer initializer;
    double deviation;
    bool uniform;
  };
  // For shape (200, 50, 3, 2), the fan in is 300 and the fan out 1200.
  for (const auto& [initializer, deviation, uniform] : {
           Expected{init::Xavier(), std::sqrt(1 / 750.), true},
           Expected{init::Xavier("uniform", "in", 6), std::sqrt(2 / 300.), true},
           Expected{init::Xavier("uniform", "out"), std::sqrt(1 / 1200.), true},
           Expected{init::Xavier("gaussian"), std::sqrt(3 / 750.), false},
           Expected{init::Xavier("gaussian", "in", 2), std::sqrt(2 / 300.), false},
           Expected{init::Xavier("gaussian", "out", 1), std::sqrt(1 / 1200.), false},
           Expected{{}, 0.07 / std::sqrt(3), true},
           Expected{init::Uniform(2), 2 / std::sqrt(3), true},
           Expected{init::Normal(), 0.01, false},
       }) {
    const Parameter weight("weight", {200, 50, 3, 2});
    weight.initialize(initializer, context);
    const std::vector<double> values = values_of(weight.data());
    EXPECT_NEAR(std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / 60000), deviation,
                deviation / 50);
    EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0) / 60000, 0, deviation / 50);
    EXPECT_EQ(std::ranges::max(values) < deviation * 1.7321, uniform);
    EXPECT_THAT(values_of(weight.grad()), Each(0));
  }
  EXPECT_ERROR(init::Xavier("normal"), value, "'gaussian'");
  EXPECT_ERROR(init::Xavier("uniform", "both"), value, "'avg'");
}

TEST_P(Parameters, XavierGivesTheSameBitsOnEveryDeviceWithNoHostCopy) {
  const auto drawn = [](Context place) {
    random::seed(7);
    const Parameter weight("weight", {1024, 1024});
    weight.initialize(init::Xavier(), place);
    return weight.data();
  };
  reset_peak_memory(cpu());
  const NDArray values = drawn(context);
  EXPECT_EQ(memory_stats(cpu()).peak_in_use > (1 << 20), !context.is_gpu());
  EXPECT_TRUE(is_same(values, drawn(cpu())));
}

TEST_P(Parameters, TheMostSpecificInitializerWins) {
  ParameterDict params;
  const Parameter plain = params.get("plain", {1});
  const Parameter own = params.get("own", {1}, {.init = init::One()});
  const Parameter constant = params.get_constant("constant", array({7}));
  params.initialize(init::Constant(5), context);
  EXPECT_THAT(values_of(plain.data() + 10 * own.data() + 100 * constant.data()), ElementsAre(715));

  testing::internal::CaptureStderr();
  own.initialize(init::Zero(), context);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("'own' is initialized already"));
  EXPECT_EQ(own.data().item<int>(), 1);
  own.initialize(init::Zero(), context, {.force_reinit = true});
  EXPECT_EQ(own.data().item<int>(), 0);
}

TEST_P(Parameters, AFailedInitializeNamesTheParameterAndChangesNone) {
  ParameterDict params;
  const Parameter weight = params.get("weight", {2, 2});
  params.get("bias", {2});
  EXPECT_ERROR(params.initialize(init::Xavier(), context), value, "'bias'", "two axes");
  EXPECT_ERROR(weight.data(), state, "'weight'", "initialize");
  EXPECT_ERROR(Parameter("open", {2, 0}).initialize(), value, "'open'", "allow_deferred_init");
}

TEST_P(Parameters, ADeferredOneIsDrawnOnceItsShapeIsKnown) {
  const Parameter weight("weight", {4, 0, 0}, {.allow_deferred_init = true});
  weight.initialize(init::One(), context);
  EXPECT_THAT(weight.list_ctx(), ElementsAre(context));
  weight.set_shape({0, 2, 0});
  EXPECT_ERROR(weight.data(), deferred, "'weight'", "(4, 2, 0)", "set its shape");
  EXPECT_ERROR(weight.set_shape({5, 2, 3}), value, "(4, 2, 0)", "(5, 2, 3)");
  weight.set_shape({4, 2, 3});
  EXPECT_EQ(sum(weight.data()).item<int>(), 24);

  const Parameter given("given", {0}, {.allow_deferred_init = true});
  given.initialize({}, context);
  given.set_data(array({1, 2}));
  EXPECT_THAT(values_of(given.data()), ElementsAre(1, 2));
  EXPECT_EQ(given.data().context(), context);
  EXPECT_ERROR(given.set_data(zeros({3})), value, "'given'", "(2,)", "(3,)");
}

TEST_P(Parameters, GradReqDecidesWhatBackwardDoes) {
  const Parameter weight("weight", {1}, {.grad_req = GradReq::add, .init = init::One()});
  weight.initialize({}, context);
  const auto step = [&] {
    const autograd::Record record;
    autograd::backward(weight.data() * 3);
    return weight.grad().item<int>();
  };
  EXPECT_EQ(step(), 3);
  EXPECT_EQ(step(), 6);
  weight.zero_grad();
  EXPECT_EQ(step(), 3);
  {
    const autograd::Record record;
    const NDArray pending = weight.data() * 5;
    weight.set_grad_req(GradReq::write);
    autograd::backward(pending);
    EXPECT_EQ(weight.grad().item<int>(), 5);
  }
  EXPECT_EQ(step() + step(), 6);
  weight.set_grad_req(GradReq::null);
  EXPECT_ERROR(weight.grad(), state, "'weight'", "null");

  const Parameter frozen("frozen", {1}, {.differentiable = false});
  frozen.set_grad_req(GradReq::write);
  EXPECT_EQ(frozen.grad_req(), GradReq::null);
}

TEST(ParameterDicts, ShareParametersByName) {
  ParameterDict first("net_");
  ParameterDict second("net_", first);
  const Parameter weight = ParameterDict(first).get("weight", {4, 0});
  EXPECT_EQ(second.get("weight", {0, 8}), weight);
  EXPECT_EQ(weight.shape(), Shape({4, 8}));
  EXPECT_ERROR(second.get("weight", {4, 9}), value, "(4, 8)", "(4, 9)");
  EXPECT_ERROR(second.get("weight", {4, 8}, {.dtype = DType::float64}), value, "'net_weight'", "dtype");
  EXPECT_ERROR(second["weight"], not_found, "did you mean 'net_weight'");

  second.get("bias", {4});
  first.update(second);
  EXPECT_EQ(first.size(), 2);
  ParameterDict rival("net_");
  rival.get("bias", {4});
  EXPECT_ERROR(first.update(rival), value, "'net_bias'");
}

class ParametersOnGpu : public OnGpu {};

TEST_F(ParametersOnGpu, SeveralContextsHoldEqualCopies) {
  const Parameter weight("weight", {2, 2});
  weight.initialize(init::Xavier(), {context, cpu()});
  EXPECT_THAT(weight.list_ctx(), ElementsAre(context, cpu()));
  EXPECT_TRUE(is_same(weight.list_data()[0], weight.list_data()[1]));
  EXPECT_EQ(weight.data().context(), cpu());
  EXPECT_EQ(weight.list_grad()[0].context(), context);

  weight.set_data(ones({2, 2}));
  weight.data(context) += 2;
  weight.reset_ctx(context);
  EXPECT_THAT(values_of(weight.data()), Each(2));
  EXPECT_ERROR(weight.data(cpu()), state, "not on cpu(0), only on gpu(0)");
}

}  // namespace
}  // namespace ndrt::test
