#include "decoding/search/frame_reader.h"

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <numeric>
#include <span>

namespace ndrt::detail::beam {
namespace {

/// A row is padded with masked classes to a multiple of this, so that its loops have no remainder.
constexpr int kLanes = 8;

void take_logarithms_of_probabilities(std::span<float> row) {
  if (row[0] < 0 || row[0] > 1) return;
  if (!FrameRule::are_probabilities(std::ranges::min(row), std::accumulate(row.begin(), row.end(), 0.0F))) return;
  for (float& value : row) value = std::log(value);
}

}  // namespace

FrameReader::FrameReader(const FrameRule& rule)
    : rule_(rule), row_(round_up(rule.classes, kLanes), -math::kInfinity<float>) {}

Health FrameReader::normalise(const Rows& rows, std::int64_t frame) {
  float* row = row_.data();
  const int classes = rule_.classes;
  const int padded = round_up(classes, kLanes);
  rows.with_row(frame, [&, stride = rows.class_stride](const auto* values) {
    for (int i = 0; i < classes; ++i) row[i] = static_cast<float>(values[i * stride]);
  });
  if (rule_.detects_probabilities) take_logarithms_of_probabilities({row, row + classes});

  float highest = -math::kInfinity<float>;
#pragma omp simd reduction(max : highest)
  for (int i = 0; i < padded; ++i) highest = row[i] > highest ? row[i] : highest;
  const float shift = Softmax::shift_for(highest);
  float sums[kLanes] = {};
  for (int i = 0; i < padded; i += kLanes) {
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] += math::exp_nonpositive(row[i + lane] - shift);
  }
  const Softmax softmax(highest, std::accumulate(sums, sums + kLanes, 0.0F));
  for (int i = 0; i < padded; ++i) row[i] = softmax(row[i]);
  return softmax.health;
}

Health FrameReader::read(const Rows& rows, std::int64_t frame) {
  Health health = Health::sound;
  vectorized([&] { health = normalise(rows, frame); });
  if (health != Health::sound) return health;
  labels_.clear();
  best_ = -1;
  const float* row = row_.data();
  const FrameRule rule = rule_;
  for (int label = 0; label < rule.classes; ++label) {
    if (row[label] >= rule.floor && label != rule.blank) labels_.push_back({label, row[label]});
  }
  if (labels_.empty() && row[rule.blank] < rule.floor) {
    best_ = static_cast<int>(std::max_element(row, row + rule.classes) - row);
    if (best_ != rule.blank) labels_.push_back({best_, row[best_]});
  }
  return health;
}

}  // namespace ndrt::detail::beam
