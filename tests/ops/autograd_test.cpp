#include <ndrt/ndrt.h>

#include <latch>
#include <thread>

#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

using autograd::backward;
using testing::ElementsAre;

NDRT_SUITE_ON_EACH_DEVICE(Autograd);

NDArray leaf(Context context, GradReq grad_req = GradReq::write) {
  const NDArray x = array({1.F, 2.F}, context);
  x.attach_grad(grad_req);
  return x;
}

template <class Compute>
NDArray recorded(const Compute& compute) {
  const autograd::Record record;
  return compute();
}

TEST_P(Autograd, EveryWayToAGradientSeesTheNextBackward) {
  const auto run = [](const NDArray& x, float factor) { backward(recorded([&] { return x * factor; })); };
  const NDArray x = leaf(context);
  run(x, 2);
  {
    const NDArray view = x.grad()[1];
    run(x, 3);
    EXPECT_EQ(view.item<float>(), 3);
  }
  const auto* address = x.grad().data<float>();
  run(x, 4);
  EXPECT_EQ(x.grad().data<float>(), address);
  EXPECT_THAT(values_of(x.grad()), ElementsAre(4, 4));
}

TEST_P(Autograd, AGradientThatNobodyHoldsIsNotCopied) {
  const NDArray x = ones({1 << 20}, context);
  x.attach_grad();
  const NDArray y = recorded([&] { return x * 2; });
  const std::int64_t before = memory_stats(context).in_use;
  reset_peak_memory(context);
  const NDArray grad = autograd::grad({y}, {x})[0];
  EXPECT_LT(memory_stats(context).peak_in_use - before, 6 << 20);
  EXPECT_EQ(sum(grad).item<float>(), 2 << 20);
}

TEST_P(Autograd, LeavesThatGetOneGradientDoNotShareIt) {
  const NDArray a = leaf(context);
  const NDArray b = leaf(context);
  const auto compute = [&] { return (a + b) * 3; };
  backward(recorded(compute));
  a.grad() += 1;
  EXPECT_THAT(values_of(b.grad()), ElementsAre(3, 3));
  const std::vector<NDArray> grads = autograd::grad({recorded(compute)}, {a, b, a});
  grads[0] += 1;
  EXPECT_THAT(values_of(grads[1]), ElementsAre(3, 3));
  EXPECT_THAT(values_of(grads[2]), ElementsAre(3, 3));
}

TEST_P(Autograd, SlicesAddIntoOneGradientAndLeaveTheHeadsAlone) {
  for (const DType dtype : {DType::float32, DType::bfloat16}) {
    const NDArray x = ones({3, 2}, context, dtype);
    x.attach_grad();
    const NDArray head = full({3, 2}, 10, context, dtype);
    std::vector<NDArray> heads;
    autograd::BackwardOptions options;
    {
      const autograd::Record record;
      // More than bfloat16 can count in ones.
      for (int i = 0; i < 502; ++i) heads.push_back(x[0]);
      heads.push_back(x[{Slice{.step = -2}, 1}] * 4);
      options.head_grads.resize(heads.size());
      heads.push_back(x[Slice{}]);
      options.head_grads.push_back(head);
    }
    backward(heads, options);
    EXPECT_THAT(values_of(x.grad()), ElementsAre(512, 516, 10, 10, 10, 14));
    EXPECT_THAT(values_of(head), testing::Each(10));
  }
}

TEST_P(Autograd, WriteReplacesAndAddAccumulates) {
  const NDArray written = leaf(context);
  const NDArray added = leaf(context, GradReq::add);
  const NDArray ignored = leaf(context, GradReq::null);
  const NDArray handle = written.grad();
  for (int step = 0; step < 2; ++step)
    backward(recorded([&] { return written * written + written * ignored + added * 3; }));
  EXPECT_THAT(values_of(handle), ElementsAre(3, 6));
  EXPECT_THAT(values_of(added.grad()), ElementsAre(6, 6));
  EXPECT_FALSE(ignored.grad().defined());
}

TEST_P(Autograd, SeveralHeadsAddUpAndOtherContextsAreReached) {
  const NDArray x = leaf(cpu());
  const NDArray y = recorded([&] { return x.copyto(context) * 2; });
  const NDArray z = recorded([&] { return sum(y * y.detach()); });
  backward({y, z}, {.head_grads = {array({10, 20}, context), NDArray()}});
  EXPECT_THAT(values_of(x.grad()), ElementsAre(24, 48));
}

TEST(AutogradScopes, SetBothFlagsAndRestoreThem) {
  const auto flags = [] { return std::pair(autograd::is_recording(), autograd::is_training()); };
  {
    const autograd::Record record;
    EXPECT_EQ(flags(), std::pair(true, true));
    {
      const autograd::Pause pause;
      EXPECT_EQ(flags(), std::pair(false, false));
      const autograd::TrainMode train;
      EXPECT_EQ(flags(), std::pair(false, true));
    }
    const autograd::PredictMode predict;
    EXPECT_EQ(flags(), std::pair(true, false));
  }
  EXPECT_EQ(flags(), std::pair(false, false));
}

TEST_P(Autograd, AGraphServesOnceUnlessRetained) {
  const NDArray x = leaf(context, GradReq::add);
  const NDArray y = recorded([&] { return x * x; });
  backward(y, {.retain_graph = true});
  backward(y);
  EXPECT_ERROR(backward(y), state, "retain_graph");
  EXPECT_ERROR(backward(x * x), state, "no recorded history");
  EXPECT_ERROR(backward(recorded([&] { return x.grad() * 2; })), state, "second derivatives");
  EXPECT_THAT(values_of(x.grad()), ElementsAre(4, 8));
}

TEST_P(Autograd, ChangingWhatBackwardNeedsIsAnErrorThatChangesNoGradient) {
  const NDArray x = leaf(context);
  const NDArray other = leaf(context);
  const NDArray factor = ones({2}, context);
  const NDArray y = recorded([&] { return x * factor + other; });
  factor[0] = 5;
  EXPECT_ERROR(backward(y), state, "'multiply' needs its input 1", "written after");
  EXPECT_THAT(values_of(other.grad()), ElementsAre(0, 0));

  const NDArray z = recorded([&] { return x + 1; });
  z *= 2;
  EXPECT_ERROR(backward(z), state, "'add'", "written afterwards");
  EXPECT_ERROR(recorded([&] { return z + 1; }), state, "written afterwards");
}

TEST_P(Autograd, WritesToOrFromTrackedArraysAreRefusedWhileRecording) {
  const NDArray x = leaf(context);
  const NDArray plain = zeros({2}, context);
  const autograd::Record record;
  EXPECT_ERROR(x += 1, state, "while recording");
  EXPECT_ERROR(x.detach()[0] = 1, state, "while recording");
  EXPECT_ERROR(plain += x, state, "gradient would be lost");
  EXPECT_ERROR(x.copyto(zeros({2})), state, "gradient would be lost");
  plain += x.detach();
  EXPECT_THAT(values_of(plain), ElementsAre(1, 2));
}

TEST_P(Autograd, AnOpWithoutAGradientSaysSo) {
  const NDArray logits = zeros({2, 1, 3}, context);
  logits.attach_grad();
  EXPECT_ERROR(backward(recorded([&] { return ctc_loss_and_grad(logits, array({{1}})).loss; })), state,
               "has no gradient");
  EXPECT_ERROR(array({1}, context).attach_grad(), type, "int32");
}

TEST_P(Autograd, NumbersWorkOnEitherSideAndZerosGiveNoNan) {
  const NDArray x = array({0.F, 2.F}, context);
  x.attach_grad();
  backward(recorded(
      [&] { return power(x, 2) + power(x, 0) + power(0, x + 1) + 8 / (x + 2) + maximum(1, x) + norm(x[0]); }));
  EXPECT_THAT(values_of(x.grad()), ElementsAre(-2, 4.5));
}

TEST_P(Autograd, ACustomFunctionSuppliesItsOwnGradient) {
  const autograd::Function straight_through = {
      .forward = [](Arrays inputs) { return std::vector{sign(inputs[0])}; },
      .backward = [](Backward& call) { call.set_grad(0, call.output_grad() * (abs(call.input(0)) <= 1)); },
  };
  const NDArray x = leaf(context);
  const NDArray y = recorded([&] { return 3 * straight_through({x})[0]; });
  EXPECT_ERROR(backward(y, {.create_graph = true}), value, "second derivative");
  backward(y, {.retain_graph = true});
  EXPECT_THAT(values_of(x.grad()), ElementsAre(3, 0));
  x *= 2;
  EXPECT_ERROR(backward(y), state, "written after");
}

TEST_P(Autograd, ACustomGradientMayDetachTheLeafThatGradWasAskedFor) {
  const NDArray x = leaf(context);
  const autograd::Function doubling = {
      .forward = [](Arrays inputs) { return std::vector{2 * inputs[0]}; },
      .backward =
          [&](Backward& call) {
            x.attach_grad(GradReq::null);
            call.set_grad(0, full(call.input_shape(0), 2, context, call.input_dtype(0)));
          },
  };
  EXPECT_THAT(values_of(autograd::grad({recorded([&] { return doubling({x})[0]; })}, {x})[0]), ElementsAre(2, 2));
}

TEST_P(Autograd, OfThreadsThatShareAGraphEachGetsItsGradientOrIsToldThatItIsFreed) {
  const NDArray x = leaf(context);
  for (int round = 0; round < 50; ++round) {
    const NDArray y = recorded([&] {
      NDArray chain = x;
      for (int i = 0; i < 50; ++i) chain = chain * 1;
      return chain;
    });
    std::latch start(2);
    const auto differentiate = [&] {
      start.arrive_and_wait();
      try {
        EXPECT_THAT(values_of(autograd::grad({y}, {x})[0]), ElementsAre(1, 1));
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("has freed what"));
      }
    };
    const std::jthread other(differentiate);
    differentiate();
  }
}

TEST(AutogradChain, AMillionOpsNeitherOverflowTheStackNorLeak) {
  const NDArray x = leaf(cpu());
  const std::int64_t before = memory_stats(cpu()).in_use;
  recorded([&] {
    NDArray y = x;
    for (int i = 0; i < 1000000; ++i) y = y * 1;
    backward(y, {.retain_graph = true});
    return y;
  });
  EXPECT_THAT(values_of(x.grad()), ElementsAre(1, 1));
  EXPECT_EQ(memory_stats(cpu()).in_use, before);
}

}  // namespace
}  // namespace ndrt::test
