// The forms that CTC's input takes, and bad input.

#include "tests/ops/ctc_batch.h"
#include "tests/support/devices.h"
#include "tests/support/gpu_tools.h"

namespace ndrt::test {
namespace {

using testing::HasSubstr;

NDRT_SUITE_ON_EACH_DEVICE(CtcInput);

TEST_P(CtcInput, LabelsAndLengthsMayHaveAnyTypeAndBeOnEitherSide) {
  const CtcBatch batch = CtcBatch::random(20, 5, 9, 6, 1);
  const CtcResult expected = batch.fused(context);
  for (const DType dtype :
       {DType::int32, DType::int64, DType::uint8, DType::int16, DType::float32, DType::float16}) {
    for (const Context place : {cpu(), context}) {
      const CtcOptions lengths = batch.options(place);
      const NDArray labels = transpose(transpose(batch.padded_labels(place, 0)).astype(dtype));
      for (const NDArray& label_lengths : {lengths.label_lengths.astype(dtype), NDArray()}) {
        const CtcResult found = ctc_loss_and_grad(batch.logits_on(context), labels,
                                                  {lengths.data_lengths.astype(dtype), label_lengths});
        EXPECT_TRUE(is_same(found.loss, expected.loss)) << dtype;
        EXPECT_TRUE(is_same(found.grad, expected.grad)) << dtype;
      }
    }
  }
}

TEST_P(CtcInput, ConcatenatedLabelsGiveWhatPaddedOnesDo) {
  for (const int classes : {5, 25, 60}) {
    CtcBatch batch = CtcBatch::random(20, 300, classes, 12, 4);
    batch.labels[1].assign(30, 1);  // More than there are frames.
    const CtcResult expected = batch.fused(context);
    for (const Context labels_at : {cpu(), context}) {
      for (const Context lengths_at : {cpu(), context}) {
        const NDArray int32 = batch.concatenated_labels(labels_at);
        const NDArray stepped_int64 = repeat(int32.astype(DType::int64), 2)[Slice{.step = 2}];
        for (const NDArray& labels : {int32, stepped_int64}) {
          const CtcResult found = ctc_loss_and_grad(batch.logits_on(context), labels, batch.options(lengths_at));
          EXPECT_TRUE(is_same(found.loss, expected.loss));
          EXPECT_TRUE(is_near(found.grad, Tensor::of(expected.grad), 2e-7));
        }
      }
    }
  }
}

TEST_P(CtcInput, ConcatenatedLabelsMustMatchTheirLengths) {
  for (const Context place : {cpu(), context}) {
    const auto run = [&](int second_length, int last_label = 4, std::optional<std::int64_t> most = std::nullopt) {
      return values_of(ctc_loss(zeros({4, 2, 6}, context), array({1, 2, 3, last_label}, place),
                                {.label_lengths = array({1, second_length}, place), .max_label_length = most}));
    };
    EXPECT_ERROR(run(2), value, "add up to 3, but there are 4");
    EXPECT_ERROR(run(4), value, "add up to 5");
    EXPECT_ERROR(run(-1), value, "label length -1 of sample 1");
    EXPECT_ERROR(run(3, 6), value, "label 6 of sample 1, at position 2");
    EXPECT_ERROR(run(3, 4, 2), value, "label length 3 of sample 1 is above max_label_length, 2");
    EXPECT_EQ(run(3, 4, 3), run(3));
  }
  const NDArray logits = zeros({4, 2, 6}, context);
  EXPECT_ERROR(ctc_loss(logits, array({1, 2})), value, "need label_lengths");
  EXPECT_ERROR(ctc_loss(logits, ones({2, 1}), {.blank = 6}), value, "the blank 6", "0 to 5");
  EXPECT_ERROR(ctc_loss(logits, ones({2, 1}), {.blank_label = BlankLabel::last, .blank = 2}), value, "both");
}

TEST_P(CtcInput, TheLossAloneStoresNoLattice) {
  const NDArray logits = zeros({1000, 2, 3}, context);
  const NDArray labels = ones({2, 400}, context);
  empty_cache(context);
  reset_peak_memory(context);
  ctc_loss(logits, labels);
  EXPECT_LT(memory_stats(context).peak_in_use - memory_stats(context).in_use, 1000 * 2 * 400 / 4);
}

TEST_P(CtcInput, TheBlankMayComeLastWithPaddingOfMinusOne) {
  for (const int classes : {4, 30}) {
    CtcBatch batch = CtcBatch::random(20, 5, classes, 6, 2);
    batch.settings.blank_label = BlankLabel::last;
    for (auto& label : batch.labels) std::ranges::for_each(label, [](int& entry) { --entry; });
    const std::vector<NDArray> results = invoke_all(
        "ctc_loss_and_grad", {batch.logits_on(context), batch.padded_labels(context, -1), array(batch.frames)},
        {{"blank_label", "last"}, {"use_data_lengths", true}});
    EXPECT_TRUE(is_near(results[0], batch.answer().loss, 1e-5, 1e-6));
    EXPECT_TRUE(is_near(results[1], batch.answer().grad, 1e-5));
    EXPECT_TRUE(is_near(batch.recorded(context).grad, batch.answer().grad, 1e-5));
  }
}

TEST_P(CtcInput, DirtyMemoryChangesNothing) {
  const CtcBatch batch = CtcBatch::random(300, 6, 40, 20, 3);
  const NDArray logits = batch.logits_on(context);
  const CtcOptions lengths = batch.options(context);
  std::vector<std::vector<NDArray>> results;
  for (const double dirt : {0.0, std::nan("")}) {
    // The blocks that the workspace will be given.
    for (std::int64_t size = 1 << 10; size < 1 << 20; size += size / 16) full({size}, dirt, context);
    results.push_back(invoke_all(
        "ctc_loss_and_grad", {logits, batch.padded_labels(context, 0), lengths.data_lengths, lengths.label_lengths},
        {}, {full({6}, dirt, context), full(logits.shape(), dirt, context)}));
    for (std::int64_t size = 1 << 10; size < 1 << 20; size += size / 16) full({size}, dirt, context);
    results.back().push_back(batch.recorded(context).grad);
  }
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(is_same(results[1][i], results[0][i]));
}

TEST_P(CtcInput, ABadValueIsNamedAndTheNextCallWorksAndPrints) {
  const NDArray logits = zeros({4, 2, 6}, context);
  for (const Context place : {cpu(), context}) {
    const auto run = [&](auto label, int frames, int length) {
      const NDArray labels = array<decltype(label)>({{1, 2}, {3, label}}, place);
      return values_of(
          ctc_loss_and_grad(logits, labels, {array({4, frames}, place), array({2, length}, place)}).grad);
    };
    EXPECT_ERROR(run(6, 4, 2), value, "ctc_loss_and_grad: label 6 of sample 1, at position 1", "0 to 5");
    EXPECT_ERROR(run(-2, 4, 2), value, "label -2 of sample 1, at position 1");
    EXPECT_ERROR(run(INT32_MAX, 4, 2), value, "label 2147483647 of sample 1");
    EXPECT_ERROR(run((1LL << 32) + 1, 4, 2), value, "label 4294967297 of sample 1");
    EXPECT_ERROR(run(1.5, 4, 2), value, "label 1.5 of sample 1");
    EXPECT_ERROR(run(0, 4, 2), value, "label 0 of sample 1, at position 1, is the blank");
    EXPECT_ERROR(run(1, -1, 2), value, "data length -1 of sample 1");
    EXPECT_ERROR(run(1, 5, 2), value, "data length 5 of sample 1", "0 to 4");
    EXPECT_ERROR(run(1, 4, -1), value, "label length -1 of sample 1");
    EXPECT_ERROR(run(1, 4, 3), value, "label length 3 of sample 1", "0 to 2");
    const std::string text = to_string(ctc_loss_and_grad(logits, array({{1, 2}, {3, 4}}, place)).grad);
    EXPECT_THAT(text, testing::AllOf(HasSubstr("0.1666666"), testing::Not(HasSubstr("error")),
                                     testing::Not(HasSubstr("nan"))));
  }
}

TEST_P(CtcInput, ArraysThatDisagreeAreRefusedAtOnce) {
  const NDArray logits = zeros({3, 4, 6}, context);
  const NDArray labels = ones({4, 2}, context);
  EXPECT_ERROR(ctc_loss(logits, labels, {.data_lengths = array({3})}), value,
               "ctc_loss: ", "data_lengths of shape (4,)", "(1,)");
  EXPECT_ERROR(ctc_loss(logits, labels[Slice{1}]), value, "labels of shape (4, length)", "(3, 2)");
  EXPECT_ERROR(ctc_loss(logits[0], labels), value, "(frames, samples, classes)", "(4, 6)");
  EXPECT_ERROR(ctc_loss(logits.astype(DType::int32), labels), type, "int32");
  EXPECT_ERROR(ctc_loss(logits, labels, {.label_lengths = ones({4}), .use_label_lengths = false}), value,
               "use_label_lengths");
  EXPECT_ERROR(ctc_loss(logits, labels, {.use_data_lengths = true}), value, "data_lengths is missing");
}

class CtcOnGpu : public OnGpu {};

TEST_F(CtcOnGpu, ABadLabelSpoilsOnlyItsSampleAndItsGradientPrints) {
  const auto [loss, grad] = ctc_loss_and_grad(zeros({4, 2, 6}, context), array({{1, 2}, {3, 1 << 30}}, context));
  EXPECT_THAT(to_string(grad), HasSubstr("[pending error: ctc_loss_and_grad: label 1073741824 of sample 1"));
  EXPECT_ERROR(values_of(loss), value, "label 1073741824");
  EXPECT_NEAR(std::stod(to_string(loss[0])), 4 * std::log(6) - std::log(15), 1e-6);
  EXPECT_TRUE(std::isnan(std::stod(to_string(loss[1]))));
  EXPECT_EQ(std::stod(to_string(sum(isnan(grad[{Slice{}, 1}])))), 24);
}

TEST_F(CtcOnGpu, LabelsAndLengthsOnTheDeviceCauseNoWait) {
  if (std::getenv("NDRT_DEBUG") != nullptr) GTEST_SKIP() << "NDRT_DEBUG waits after each op";
  const CtcBatch batch = CtcBatch::random(20, 5, 9, 6, 5);
  const NDArray logits = batch.logits_on(context);
  const NDArray labels = batch.concatenated_labels(context);
  const CtcOptions options = batch.options(context);
  const auto run = [&] {
    ctc_loss_and_grad(logits, labels, options);
    ctc_posteriors(logits, labels, options);
    ctc_align(logits, labels, options);
    ctc_greedy_decode(logits, options);
  };
  run();
#if NDRT_WITH_CUDA
  slow_fill(nullptr, nullptr, 0, 0, 200);
  run();
  EXPECT_TRUE(is_busy(nullptr));
#endif
}

class LargeCtcOnGpu : public OnGpu {};

TEST_F(LargeCtcOnGpu, TheLastSamplePast2To31ElementsEqualsItselfAlone) {
  const NDArray logits = random::normal({1100, 64, 32000}, context, {.dtype = DType::bfloat16});
  const NDArray labels = random::uniform({64, 50}, context, {1, 31999}).astype(DType::int32);
  const CtcResult together = ctc_loss_and_grad(logits, labels);
  const CtcResult alone = ctc_loss_and_grad(logits[{Slice{}, Slice{63}}].copy(), labels[Slice{63}]);
  EXPECT_TRUE(is_same(together.loss[Slice{63}], alone.loss));
  EXPECT_TRUE(is_same(together.grad[{Slice{1090}, Slice{63}}], alone.grad[Slice{1090}]));
  logits.attach_grad();
  const autograd::Record record;
  autograd::backward(ctc_loss(logits, labels));
  const NDArray difference = logits.grad()[{Slice{1090}, Slice{63}}] - alone.grad[Slice{1090}];
  EXPECT_LE(max(abs(difference)).item<double>(), 1.0 / 256);
}

}  // namespace
}  // namespace ndrt::test
