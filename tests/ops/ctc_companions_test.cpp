// Posteriors, alignment and greedy decoding.

#include <cmath>

#include "tests/ops/ctc_batch.h"
#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsNan;

NDRT_SUITE_ON_EACH_DEVICE(CtcCompanions);

CtcAlignment align(const CtcBatch& batch, Context context, DType dtype = DType::float32) {
  return ctc_align(batch.logits_on(context, dtype), batch.padded_labels(context, -100), batch.options(context));
}

/// Checks that a sample's path spells its label, and that the spans and scores describe that path.
void expect_consistent(const CtcAlignment& found, int sample, int frames, const std::vector<int>& label,
                       int blank = 0) {
  const std::vector<int> path = found.path[{sample, Slice{0, frames}}].to_vector<int>();
  const std::vector<int> spans = found.spans[sample].to_vector<int>();
  const std::vector<double> frame_scores = values_of(found.frame_scores[sample]);
  const std::vector<double> label_scores = values_of(found.label_scores[sample]);
  ASSERT_EQ(collapse(path, blank), label);
  std::vector<int> from_spans(frames, blank);
  for (std::size_t i = 0; i < label.size(); ++i) {
    double sum = 0;
    for (int t = spans[2 * i]; t < spans[2 * i + 1]; ++t) {
      from_spans[t] = label[i];
      sum += std::exp(frame_scores[t]);
    }
    ASSERT_NEAR(label_scores[i], sum / (spans[2 * i + 1] - spans[2 * i]), 1e-6);
  }
  EXPECT_EQ(from_spans, path);
  EXPECT_THAT(values_of(found.path[{sample, Slice{frames}}]), Each(-1));
  EXPECT_THAT(values_of(found.spans[{sample, Slice{std::ssize(label)}}]), Each(-1));
  const double total = std::accumulate(frame_scores.begin(), frame_scores.end(), 0.0);
  EXPECT_NEAR(found.score[sample].item<double>(), total, 1e-6 * std::abs(total));
}

TEST_P(CtcCompanions, AgreeWithTryingEveryPath) {
  for (unsigned trial = 0; trial < 12; ++trial) {
    CtcBatch batch = CtcBatch::random(trial % 2 == 0 ? 10 : 6, 5, trial % 2 == 0 ? 3 : 5, 3, trial, 2);
    batch.move_blank(static_cast<int>(trial % 3));
    const DType dtype = trial < 8 ? DType::float32 : DType::float64;
    const NDArray posteriors =
        ctc_posteriors(batch.logits_on(context, dtype), batch.concatenated_labels(context), batch.options(context));
    const CtcAlignment found = align(batch, context, dtype);
    for (int n = 0; n < 5; ++n) {
      const int frames = batch.frames[n];
      const CtcPaths paths = enumerate_paths(batch.logits, n, frames, batch.labels[n], batch.blank());
      EXPECT_TRUE(is_near(posteriors[{Slice{0, frames}, n}], paths.posteriors, 2e-6));
      EXPECT_THAT(values_of(posteriors[{Slice{frames}, n}]), Each(0));
      EXPECT_THAT(found.score[n].item<double>(), testing::DoubleNear(std::log(paths.best_probability), 1e-5));
      if (paths.probability == 0) {
        EXPECT_THAT(values_of(found.path[n]), Each(-1));
        continue;
      }
      EXPECT_EQ((found.path[{n, Slice{0, frames}}].to_vector<int>()), paths.best);
      expect_consistent(found, n, frames, batch.labels[n], batch.blank());
    }
  }
}

TEST_P(CtcCompanions, AlignmentFindsAPlantedPathThroughALongLabel) {
  for (const int length : {40, 1100, 1300}) {
    // Few labels linger, since racecheck takes long over each frame.
    const int frames = length + 80;
    CtcBatch batch = CtcBatch::random(frames, 1, 6, length, length);
    std::vector<int>& labels = batch.labels[0];
    std::vector<int> planted;
    for (int i = 0; i < length; ++i) {
      const int gap = length / 40;
      const auto lingers = [&](int position) { return position % gap == 0 && position < 40 * gap; };
      if (i > 0 && !lingers(i - 1) && labels[i] == labels[i - 1]) labels[i] = labels[i] % 5 + 1;
      planted.push_back(labels[i]);
      if (lingers(i)) planted.insert(planted.end(), {labels[i] % 2 * labels[i], 0});
    }
    for (int t = 0; t < frames; ++t) batch.logits[{t, 0, planted[t]}] = 9;
    EXPECT_EQ(align(batch, context, length == 40 ? DType::bfloat16 : DType::float32).path.to_vector<int>(),
              planted);
  }
}

TEST_P(CtcCompanions, AlignmentKnowsMasksNanAndBadLabels) {
  CtcBatch batch = CtcBatch::with_zero_logits(3, {{1}, {1}, {1}}, {2, 2, 2});
  batch.logits[{0, 0, 1}] = batch.logits[{0, 1, 1}] = -1e30;
  batch.logits[{1, 1, 1}] = -HUGE_VAL;
  batch.logits[{1, 2, 2}] = NAN;
  const CtcAlignment found = align(batch, context);
  EXPECT_THAT(values_of(found.path), ElementsAre(0, 1, -1, -1, -1, -1));
  EXPECT_THAT(values_of(found.score), ElementsAre(testing::DoubleNear(-std::log(6), 1e-6), -INFINITY, IsNan()));
  batch.labels[1] = {3};
  EXPECT_ERROR(values_of(align(batch, context).path), value, "ctc_align: label 3 of sample 1");
}

TEST_P(CtcCompanions, AlignmentIgnoresWhatAFramesLogitsShare) {
  CtcBatch batch = CtcBatch::random(20, 1, 5, 4, 2);
  for (int label = 0; label < 5; ++label) batch.logits[{1, 0, label}] = 0;
  const std::vector<double> expected = values_of(align(batch, context).path);
  for (int label = 0; label < 5; ++label) batch.logits[{1, 0, label}] = -1e20;
  EXPECT_EQ(values_of(align(batch, context).path), expected);
}

TEST_P(CtcCompanions, GreedyDecodingCollapsesTheBestClassesAndFeedsTheLoss) {
  for (const int blank : {0, 2}) {
    const CtcBatch batch = CtcBatch::random(30, 6, 3, 0, 1);
    const NDArray logits = batch.logits_on(context);
    const CtcOptions options{.data_lengths = array(batch.frames, context),
                             .blank_label = blank == 0 ? BlankLabel::first : BlankLabel::last};
    const auto [labels, lengths] = ctc_greedy_decode(logits, options);
    for (int n = 0; n < 6; ++n) {
      std::vector<int> best;
      for (int t = 0; t < batch.frames[n]; ++t) {
        const double* row = batch.logits.values.data() + batch.logits.offset({t, n, 0});
        best.push_back(static_cast<int>(std::max_element(row, row + 3) - row));
      }
      std::vector<int> expected = collapse(best, blank);
      EXPECT_EQ(lengths[n].item<int>(), expected.size());
      expected.resize(30, blank == 0 ? 0 : -1);
      EXPECT_EQ(labels[n].to_vector<int>(), expected);
      EXPECT_EQ((ctc_align(logits, labels, options).path[{n, Slice{0, batch.frames[n]}}].to_vector<int>()), best);
    }
  }
  EXPECT_ERROR(values_of(ctc_greedy_decode(zeros({2, 1, 3}, context), {array({3}, context)}).labels), value,
               "data length 3");
  EXPECT_ERROR(ctc_greedy_decode(zeros({2, 3}, context)), value, "(frames, samples, classes)");
}

NDRT_SUITE_ON_EACH_DEVICE(LargeCtc);

TEST_P(LargeCtc, ALongRecordingAlignsInUnderAGigabyte) {
  const CtcBatch batch = CtcBatch::random(70000, 1, 30, 15500, 1);
  reset_peak_memory(context);
  const CtcAlignment found = align(batch, context);
  EXPECT_LT(memory_stats(context).peak_in_use - memory_stats(context).in_use, 1e9);
  expect_consistent(found, 0, 70000, batch.labels[0]);
  empty_cache(context);
}

}  // namespace
}  // namespace ndrt::test
