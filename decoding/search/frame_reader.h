#pragma once

#include <vector>

#include "decoding/search/frame.h"

namespace ndrt::detail::beam {

/// Holds one frame at a time, on the CPU.
class FrameReader {
 public:
  explicit FrameReader(const FrameRule& rule);

  /// The rest holds only if the frame is sound.
  Health read(const Rows& rows, std::int64_t frame);

  /// Those that pass the floor, without the blank.
  const std::vector<Emission>& labels() const { return labels_; }
  /// A class's log-probability, or -inf if it does not pass the floor.
  float emitted(int label) const {
    return row_[label] >= rule_.floor || label == best_ ? row_[label] : -math::kInfinity<float>;
  }
  /// Every class's log-probability.
  const float* row() const { return row_.data(); }

 private:
  Health normalise(const Rows& rows, std::int64_t frame);

  FrameRule rule_;
  std::vector<float> row_;
  std::vector<Emission> labels_;
  int best_ = -1;  ///< Set only if no class reaches the floor.
};

}  // namespace ndrt::detail::beam
