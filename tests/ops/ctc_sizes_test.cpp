// CTC on both sides of each size at which a kernel, or the way that it is launched, changes.

#include "tests/ops/ctc_batch.h"

namespace ndrt::test {
namespace {

NDRT_SUITE_ON_EACH_DEVICE(CtcSizes);

TEST_P(CtcSizes, HandlesEveryWidthOfRow) {
  for (const int classes : {8, 32, 33, 97, 128, 129, 512, 513, 5000, 16385, 20000}) {
    const CtcBatch batch = CtcBatch::random(7, 2, classes, 3, classes, 3);
    expect_right(batch, context);
    expect_right(batch, context, DType::float64);
  }
}

TEST_P(CtcSizes, HasNoLimitOnTheLabelsLength) {
  for (const int length : {31, 32, 254, 255, 256, 511, 512, 639, 640, 1024, 2000}) {
    CtcBatch batch =
        CtcBatch::random(length * 5 / 4 + 3, length < 1000 ? 2 : 1, length == 640 ? 700 : 20, length, length);
    batch.frames.back() = batch.frames[0] - 1;
    ASSERT_TRUE(std::isfinite(batch.fused(context).loss[0].item<double>()));
    expect_right(batch, context, length % 2 == 0 ? DType::float32 : DType::float64);
  }
}

TEST_P(CtcSizes, ALabelMayEndAnywhereInATile) {
  // On a GPU, a sample of up to 200 frames stays in shared memory if it fits.
  for (const int length : {0, 1, 30, 31, 32, 62, 63, 94, 95, 126, 127, 128}) {
    const int fewest = length + length / 8 + 3;
    for (const auto& [frames, classes] : {std::pair{fewest, 30}, {fewest, 140}, {200 + length % 2, 30}})
      expect_right(CtcBatch::random(frames, 2, classes, length, length + frames), context);
  }
}

TEST_P(CtcSizes, ALabelMayNeedEveryFrame) {
  for (const int length : {8, 31, 100, 127, 300}) {
    CtcBatch batch = CtcBatch::random(length, 1, 7, length, length);
    for (int i = 0; i < length; ++i) batch.labels[0][i] = 1 + i % 6;
    ASSERT_TRUE(std::isfinite(batch.answer().loss.values[0]));
    expect_right(batch, context);
  }
}

TEST_P(CtcSizes, ASampleKeepsItsBitsInABatchOfAnySize) {
  // The more samples there are, the more of a label one block walks, and the fewer threads finish a chunk.
  for (const auto& [frames, classes, length] : {std::array{45, 11, 20}, {45, 200, 20}, {700, 9, 560}}) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      const CtcBatch one = CtcBatch::random(frames, 1, classes, length, 5);
      const NDArray logits = one.logits_on(context, dtype);
      const NDArray labels = one.padded_labels(context, 0);
      const CtcResult alone = ctc_loss_and_grad(logits, labels);
      ASSERT_TRUE(std::isfinite(alone.loss.item<double>()));
      for (const std::int64_t samples : {20, 35, context.is_gpu() ? 300 : 2}) {
        const NDArray many_logits = broadcast_to(logits, {frames, samples, classes});
        const NDArray many_labels = broadcast_to(labels, {samples, length});
        const CtcResult many = ctc_loss_and_grad(many_logits, many_labels);
        for (const auto& [found, expected] : {std::pair{many.loss, alone.loss},
                                              {many.grad, alone.grad},
                                              {ctc_loss(many_logits, many_labels), alone.loss}}) {
          EXPECT_EQ(max(abs(found - expected)).item<double>(), 0) << frames << " frames, " << samples;
        }
      }
    }
  }
}

TEST_P(CtcSizes, ABadLabelIsFoundAnywhereInALongLabel) {
  // With 5 frames, no path gets from the bad label to either end.
  for (const int frames : {5, 700}) {
    for (const int position : {0, 126, 127, 200, 299}) {
      CtcBatch batch = CtcBatch::random(frames, 1, 9, 300, 6);
      batch.labels[0][position] = 9;
      EXPECT_ERROR(values_of(batch.fused(context).loss), value,
                   "label 9 of sample 0, at position " + std::to_string(position) + ",");
    }
  }
}

TEST_P(CtcSizes, ALongLabelWithoutFramesIsImpossible) {
  for (const int frames : {0, 300}) {
    const CtcBatch batch = CtcBatch::with_zero_logits(3, {std::vector(200, 1), {}, {}}, {0, 0, frames});
    EXPECT_THAT(values_of(batch.fused(context).loss[Slice{0, 2}]), testing::ElementsAre(INFINITY, 0));
  }
}

TEST_P(CtcSizes, NanReachesTheLossThroughEverySegment) {
  for (const int frame : {0, 250, 499}) {
    CtcBatch batch = CtcBatch::random(500, 1, 9, 300, 7);
    batch.logits[{frame, 0, 4}] = NAN;
    const auto [loss, grad] = batch.fused(context);
    EXPECT_THAT(loss.item<double>(), testing::IsNan());
    EXPECT_THAT(values_of(grad), testing::Each(testing::IsNan()));
  }
}

}  // namespace
}  // namespace ndrt::test
