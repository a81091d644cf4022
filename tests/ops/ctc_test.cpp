// What CTC computes. ctc_input_test.cpp has the forms that its input takes, and ctc_sizes_test.cpp the sizes at
// which the kernels change.

#include "tests/ops/ctc_batch.h"
#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::IsNan;
using testing::Pointwise;

NDRT_SUITE_ON_EACH_DEVICE(Ctc);

auto are_near(const std::vector<double>& expected) { return Pointwise(DoubleNear(1e-6), expected); }

TEST_P(Ctc, GradientIsRightWhenLengthsVary) {
  const CtcBatch batch = CtcBatch::with_zero_logits(5, {{1, 2}, {1}}, {4, 2});
  for (const auto& [loss, grad] : {batch.fused(context), batch.recorded(context)}) {
    EXPECT_THAT(values_of(loss), are_near({3.729701, 2.120264}));
    for (const int frame : {0, 1})
      EXPECT_THAT(values_of(grad[{frame, 1}]), are_near({-2. / 15, -7. / 15, .2, .2, .2}));
    EXPECT_THAT(values_of(grad[{Slice{2}, 1}]), Each(0));
  }
}

TEST_P(Ctc, ASampleGivesWhatItGivesAlone) {
  for (const int classes : {6, 50}) {
    const CtcBatch batch = CtcBatch::random(40, 7, classes, 12, 1);
    const CtcResult together = batch.fused(context);
    for (int n = 0; n < 7; ++n) {
      const CtcResult alone = ctc_loss_and_grad(batch.logits_on(context)[{Slice{0, batch.frames[n]}, n, newaxis}],
                                                array(batch.labels[n], context)[newaxis]);
      EXPECT_TRUE(is_near(together.loss[Slice{n, n + 1}], Tensor::of(alone.loss), 0, 1e-6));
      EXPECT_TRUE(is_near(together.grad[{Slice{0, batch.frames[n]}, n, newaxis}], Tensor::of(alone.grad), 1e-6));
    }
  }
}

TEST_P(Ctc, MatchesTheOracleOnRandomBatches) {
  std::mt19937 random(2);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (unsigned trial = 0; trial < 40; ++trial) {
    const int frames = up_to(trial % 4 == 0 ? 160 : 30);
    const CtcBatch batch = CtcBatch::random(frames, up_to(6), 1 + up_to(trial % 3 == 0 ? 150 : 8),
                                            up_to(frames) - 1, trial, trial % 5 == 0 ? 8.F : 1.F);
    expect_right(batch, context, trial % 2 == 0 ? DType::float32 : DType::float64);
  }
}

TEST_P(Ctc, StaysAccurateOver20000Frames) {
  expect_right(CtcBatch::with_zero_logits(5, {{1, 2, 3, 4}}, {20000}), context);
  expect_right(CtcBatch::random(20000, 1, 8, 40, 3), context);
}

TEST_P(Ctc, ItsErrorDoesNotGrowWithTheFrames) {
  // Some of the lengths start a new tile or segment on a GPU.
  for (const auto& [frames, length] : {std::pair{50000, 20}, {2100, 0}, {2100, 31}, {2100, 480}, {2100, 511}}) {
    CtcBatch batch = CtcBatch::random(frames, 2, 8, length, 3);
    batch.frames = {frames, frames - 61};
    const Tensor expected = batch.answer().grad;
    EXPECT_TRUE(is_near(batch.fused(context).grad, expected, 2e-6)) << length;
    EXPECT_TRUE(is_near(batch.recorded(context).grad, expected, 2e-6)) << length;
  }
}

TEST_P(Ctc, StaysAccurateThroughAConfidentSilence) {
  // Equal frames invite equal rounding errors. The label is either near the start or near the end.
  for (const int frames : {200, 2000, 20000}) {
    constexpr int kSamples = 16;
    CtcBatch batch =
        CtcBatch::with_zero_logits(5, std::vector(kSamples, std::vector{1}), std::vector(kSamples, frames));
    for (int frame = 0; frame < frames; ++frame) {
      for (int sample = 0; sample < kSamples; ++sample) {
        batch.logits[{frame, sample, frame == 2 || frame == frames - 3 ? 1 : 0}] = 8 + 0.6 * sample;
      }
    }
    expect_right(batch, context);
  }
}

TEST_P(Ctc, StaysAccurateWhenLogitsAreFarApart) {
  for (const float scale : {30.F, 150.F, 1e4F}) expect_right(CtcBatch::random(60, 4, 10, 15, 4, scale), context);
}

TEST_P(Ctc, ACertainLabelCostsNothingAndNeverLess) {
  CtcBatch batch = CtcBatch::with_zero_logits(3, {{1}}, {500});
  for (int frame = 0; frame < 500; ++frame) batch.logits[{frame, 0, 1}] = 16 + frame % 30;
  expect_right(batch, context);
  EXPECT_GE(batch.fused(context).loss.item<double>(), 0);
}

TEST_P(Ctc, AnEmptyLabelIsValid) {
  const auto [loss, grad] = CtcBatch::with_zero_logits(4, {{}}, {3}).fused(context);
  EXPECT_THAT(values_of(loss), are_near({3 * std::log(4)}));
  EXPECT_THAT(values_of(grad[2]), are_near({-.75, .25, .25, .25}));
}

TEST_P(Ctc, NoFramesFitOnlyAnEmptyLabel) {
  for (const int longest : {0, 2}) {
    const CtcBatch batch = CtcBatch::with_zero_logits(3, {{}, {1}, {}}, {0, 0, longest});
    for (const auto& [loss, grad] : {batch.fused(context), batch.recorded(context)}) {
      EXPECT_THAT(values_of(loss[Slice{0, 2}]), testing::ElementsAre(0, INFINITY));
      EXPECT_THAT(values_of(grad[{Slice{}, Slice{0, 2}}]), Each(0));
    }
  }
}

TEST_P(Ctc, AnImpossibleAlignmentCostsInfinityAndHasNoGradient) {
  for (const int classes : {3, 9}) {
    const CtcBatch batch = CtcBatch::with_zero_logits(classes, {{1, 1}, {1, 2}}, {2, 2});
    for (const auto& [loss, grad] : {batch.fused(context), batch.recorded(context)}) {
      EXPECT_THAT(values_of(loss), are_near({INFINITY, 2 * std::log(classes)}));
      EXPECT_THAT(values_of(grad[{Slice{}, 0}]), Each(0));
    }
  }
}

TEST_P(Ctc, AMaskedClassHasNoProbabilityAndNoGradient) {
  for (const double mask : {-HUGE_VAL, -1e30}) {
    CtcBatch batch = CtcBatch::with_zero_logits(4, {{1}, {3}, {1, 2, 1}, {1}}, {3, 3, 3, 3});
    for_each_position({3, 4}, [&](const Shape& at) { batch.logits[{at[0], at[1], 3}] = mask; });
    for (int frame = 0; frame < 3; ++frame) batch.logits[{frame, 2, 0}] = mask;
    for (int label = 0; label < 4; ++label) batch.logits[{1, 3, label}] = mask;
    for (const auto& [loss, grad] : {batch.fused(context), batch.recorded(context)}) {
      EXPECT_THAT(values_of(loss), are_near({1.504077, INFINITY, 3 * std::log(2), INFINITY}));
      EXPECT_THAT(values_of(grad), Each(DoubleNear(0, 1)));
      EXPECT_THAT(values_of(grad[{ellipsis, 3}]), Each(0));
      EXPECT_THAT(values_of(grad[{Slice{}, 2, 0}]), Each(0));
    }
  }
}

TEST_P(Ctc, NanInsideASampleReachesItsLossAndGradientAndNothingElse) {
  for (const double poison : {std::nan(""), HUGE_VAL}) {
    for (const int classes : {4, 40}) {
      CtcBatch batch = CtcBatch::random(20, 3, classes, 5, 5);
      batch.frames = {20, 15, 2};
      batch.labels = {{1, 2, 2, 1}, {1, 2}, {1, 1, 1}};  // The last could not be aligned anyway.
      const CtcResult clean = batch.fused(context);
      batch.logits[{3, 1, 3}] = batch.logits[{1, 2, 3}] = poison;
      for (const auto& [loss, grad] : {batch.fused(context), batch.recorded(context)}) {
        EXPECT_THAT(values_of(loss[Slice{1}]), Each(IsNan()));
        EXPECT_THAT(values_of(grad[{Slice{0, 15}, 1}]), Each(IsNan()));
        EXPECT_THAT(values_of(grad[{Slice{15}, 1}]), Each(0));
        EXPECT_TRUE(is_near(grad[{Slice{}, 0}], Tensor::of(clean.grad[{Slice{}, 0}]), 1e-6));
      }
    }
  }
}

TEST_P(Ctc, WhatLiesPastTheLengthsIsIgnored) {
  for (const int classes : {4, 40}) {
    CtcBatch batch = CtcBatch::random(20, 6, classes, 5, 6);
    for_each_position(batch.logits.shape, [&](const Shape& at) {
      if (at[0] >= batch.frames[at[1]]) batch.logits[at] = NAN;
    });
    expect_right(batch, context);
  }
}

TEST_P(Ctc, LogProbabilitiesGetTheirTrueGradient) {
  CtcBatch even = CtcBatch::with_zero_logits(3, {{1}}, {3});
  even.settings.log_probs = true;
  std::ranges::fill(even.logits.values, -std::log(3));
  EXPECT_THAT(values_of(even.recorded(context).grad[0]), are_near({-.5, -.5, 0}));
  // They are used as they are, even if they do not sum to 1.
  for (const int classes : {5, 70}) {
    CtcBatch batch = CtcBatch::random(50, 4, classes, 10, 9, 20);
    batch.settings.log_probs = true;
    expect_right(batch, context);
    expect_right(batch, context, DType::float64);
    for (const double poison : {std::nan(""), HUGE_VAL, 1e30}) {
      batch.logits[{7, 0, classes - 1}] = poison;
      EXPECT_THAT(values_of(batch.fused(context).grad[{Slice{}, 0}]), Each(IsNan()));
    }
  }
}

TEST_P(Ctc, AnyClassMayBeTheBlank) {
  for (const int classes : {5, 70}) {
    CtcBatch batch = CtcBatch::random(30, 4, classes, 10, 10);
    batch.move_blank(3);
    expect_right(batch, context);
    for (const int padding : {-1, 3}) {
      EXPECT_TRUE(is_same(ctc_loss(batch.logits_on(context), batch.padded_labels(context, padding),
                                   {.data_lengths = array(batch.frames), .blank = 3}),
                          batch.fused(context).loss));
    }
  }
}

TEST_P(Ctc, ReductionsAndZeroInfinityScaleLossAndGradientAlike) {
  for (const int classes : {4, 40}) {
    CtcBatch batch = CtcBatch::random(20, 150, classes, 6, 11);
    const CtcAnswer each = batch.answer();
    ASSERT_THAT(each.loss.values, testing::Contains(INFINITY));
    batch.settings.reduction = CtcReduction::sum;
    EXPECT_EQ(batch.fused(context).loss.item<double>(), INFINITY);
    batch.settings.zero_infinity = true;
    for (const CtcReduction reduction : {CtcReduction::sum, CtcReduction::mean}) {
      batch.settings.reduction = reduction;
      const auto weight = [&](std::int64_t n) {
        return reduction == CtcReduction::sum ? 1 : 1.0 / 150 / std::max<double>(std::ssize(batch.labels[n]), 1);
      };
      Tensor loss{{}, {0}};
      for (int n = 0; n < 150; ++n)
        loss.values[0] += std::isinf(each.loss.values[n]) ? 0 : each.loss.values[n] * weight(n);
      const Tensor grad =
          Tensor::generate(each.grad.shape, [&](const Shape& at) { return each.grad[at] * weight(at[1]); });
      for (const CtcResult& found : {batch.fused(context), batch.recorded(context)}) {
        EXPECT_TRUE(is_near(found.loss, loss, 0, 1e-6));
        EXPECT_TRUE(is_near(found.grad, grad, 2e-6 * weight(0) * 6));
      }
    }
    batch.logits[{0, 0, 0}] = NAN;
    EXPECT_THAT(batch.fused(context).loss.item<double>(), IsNan());
  }
}

TEST_P(Ctc, HalfTypesAreRoundedOnceAfterTheHeadGradient) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (const int classes : {5, 64, 1001}) {
      CtcBatch batch = CtcBatch::random(20, 3, classes, 6, 12, 6);
      batch.logits = Tensor::of(batch.logits_on(context, dtype));
      const NDArray scale = full({3}, 1000, context);
      const CtcResult half = batch.recorded(context, dtype, scale);
      EXPECT_EQ(half.loss.dtype(), DType::float32);
      EXPECT_TRUE(is_near(half.loss, batch.answer().loss, 1e-5, 1e-6));
      // Half a unit in the last place. Scaling a rounded gradient would lose the small ones, and round the rest
      // twice.
      const double rounding = dtype == DType::float16 ? 0x1.1p-11 : 0x1.1p-8;
      EXPECT_TRUE(
          is_near(half.grad, Tensor::of(batch.recorded(context, DType::float64, scale).grad), 1e-3, rounding));
      EXPECT_TRUE(is_near(batch.fused(context, dtype).grad, batch.answer().grad, 2e-6, rounding));
    }
  }
}

TEST_P(Ctc, ASharpAlignmentOfALongLabelKeepsEveryPosterior) {
  // Two likely paths far apart: one rushes through the label and waits, and the other waits first.
  CtcBatch batch = CtcBatch::random(600, 1, 300, 250, 13);
  for (int i = 0; i < 250; ++i) {
    batch.labels[0][i] = 1 + i;
    batch.logits[{i, 0, 1 + i}] = batch.logits[{350 + i, 0, 1 + i}] = 30;
  }
  for (int frame = 0; frame < 600; ++frame) batch.logits[{frame, 0, 0}] = 30;
  expect_right(batch, context);
}

TEST_P(Ctc, GivesTheSameBitsEveryTime) {
  const CtcBatch batch = CtcBatch::random(500, 64, 4, 60, 7);
  const NDArray logits = batch.logits_on(context);
  const auto gradient = [&] {
    return ctc_loss_and_grad(logits, batch.padded_labels(context, 0), batch.options(context))
        .grad.to_vector<float>();
  };
  const std::vector<float> first = gradient();
  const int threads = num_threads();
  for (int run = 0; run < 20; ++run) {
    set_num_threads(1 + run % 3);
    ASSERT_TRUE(gradient() == first);
  }
  set_num_threads(threads);
}

TEST_P(Ctc, BackwardScalesEachSampleByItsHeadGradient) {
  for (const int classes : {4, 40}) {
    const CtcBatch batch = CtcBatch::random(20, 3, classes, 5, 8);
    const std::vector<double> weights = {2, -0.5, 0};
    Tensor expected = batch.answer().grad;
    for_each_position(expected.shape, [&](const Shape& at) { expected[at] *= weights[at[1]]; });
    EXPECT_TRUE(is_near(batch.recorded(context, DType::float32, array(weights, context)).grad, expected, 1e-5));
  }
}

}  // namespace
}  // namespace ndrt::test
