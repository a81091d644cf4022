#pragma once

#include <ndrt/ndrt.h>

#include <algorithm>
#include <random>

#include "tests/ops/ctc_oracle.h"
#include "tests/support/devices.h"

namespace ndrt::test {

/// A CTC problem on the host.
struct CtcBatch {
  Tensor logits;
  std::vector<std::vector<int>> labels;
  std::vector<int> frames;
  CtcOptions settings = {};  ///< All but the lengths.

  static CtcBatch with_zero_logits(int classes, const std::vector<std::vector<int>>& labels,
                                   const std::vector<int>& frames) {
    const Shape shape{*std::ranges::max_element(frames), std::ssize(frames), classes};
    return {Tensor::generate(shape, [](const Shape&) { return 0.0; }), labels, frames};
  }

  /// Sample 0 has the full lengths, and the others random ones.
  static CtcBatch random(int frames, int samples, int classes, int length, unsigned seed, float scale = 1) {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal(0, scale);
    CtcBatch batch{Tensor::generate({frames, samples, classes}, [&](const Shape&) { return normal(random); })};
    for (int sample = 0; sample < samples; ++sample) {
      batch.frames.push_back(sample == 0 ? frames : static_cast<int>(random() % (frames + 1)));
      std::vector<int>& label = batch.labels.emplace_back(sample == 0 ? length : random() % (length + 1));
      for (int& entry : label) entry = 1 + static_cast<int>(random() % (classes - 1));
    }
    return batch;
  }

  NDArray logits_on(Context context, DType dtype = DType::float32) const {
    return array(logits.values, logits.shape, context).astype(dtype);
  }

  NDArray padded_labels(Context context, int padding) const {
    std::size_t width = 0;
    for (const auto& label : labels) width = std::max(width, label.size());
    std::vector<std::vector<int>> rows = labels;
    for (auto& row : rows) row.resize(width, padding);
    return array(rows, context);
  }

  CtcOptions options(Context context) const {
    std::vector<int> lengths;
    for (const auto& label : labels) lengths.push_back(static_cast<int>(label.size()));
    CtcOptions all = settings;
    all.data_lengths = array(frames, context);
    all.label_lengths = array(lengths, context);
    return all;
  }

  NDArray concatenated_labels(Context context) const {
    std::vector<int> joined;
    for (const auto& label : labels) joined.insert(joined.end(), label.begin(), label.end());
    return array(joined, context);
  }

  int blank() const {
    const std::int64_t last = logits.shape[2] - 1;
    return static_cast<int>(settings.blank.value_or(settings.blank_label == BlankLabel::first ? 0 : last));
  }

  /// Makes another class the blank, and gives its place in the labels to class 0.
  void move_blank(int to) {
    settings.blank = to;
    for (auto& label : labels) std::ranges::replace(label, to, 0);
  }

  CtcResult fused(Context context, DType dtype = DType::float32) const {
    return ctc_loss_and_grad(logits_on(context, dtype), padded_labels(context, -100), options(context));
  }

  CtcResult recorded(Context context, DType dtype = DType::float32, const NDArray& head_grad = {}) const {
    const NDArray x = logits_on(context, dtype);
    x.attach_grad();
    const autograd::Record record;
    const NDArray loss = ctc_loss(x, padded_labels(context, -100), options(context));
    autograd::backward(loss, {.head_grads = {head_grad}});
    return {loss, x.grad()};
  }

  CtcAnswer answer() const { return ctc_oracle(logits, labels, frames, blank(), settings.log_probs); }
};

/// Checks all three ways to call CTC against the oracle, to the accuracy that the manual promises.
inline void expect_right(const CtcBatch& batch, Context context, DType dtype = DType::float32) {
  SCOPED_TRACE(to_string(batch.logits.shape) + " " + to_string(dtype) + ", L " +
               std::to_string(batch.labels[0].size()));
  const CtcAnswer expected = batch.answer();
  const double unit = dtype == DType::float32 ? 1e-6 : 1e-10;
  const CtcResult fused = batch.fused(context, dtype);
  const CtcResult recorded = batch.recorded(context, dtype);
  for (const CtcResult& result : {fused, recorded}) {
    EXPECT_TRUE(is_near(result.loss, expected.loss, 0.2 * unit * static_cast<double>(batch.logits.shape[0]), unit));
    EXPECT_TRUE(is_near(result.grad, expected.grad, 10 * unit));
  }
  EXPECT_TRUE(
      is_same(ctc_loss(batch.logits_on(context, dtype), batch.padded_labels(context, -100), batch.options(context)),
              fused.loss));
}

}  // namespace ndrt::test
