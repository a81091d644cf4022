#pragma once

#include "decoding/search/frame_reader.h"
#include "decoding/search/vocabulary.h"

namespace ndrt::detail::beam {

/// The frames that emit one label of a sequence.
struct LabelTime {
  std::int64_t start = 0;
  std::int64_t end = 0;
  double probability_sum = 0;
};

std::vector<TimedWord> timed_words(const Vocabulary& vocabulary, std::span<const std::int32_t> labels,
                                   std::span<const LabelTime> times);

/// What alignment needs of an utterance: the likelier classes of the frames in and beside which the search tried a
/// label. All other frames are blank, so silence takes no memory.
class SparseFrames {
 public:
  explicit SparseFrames(const FrameRule& rule) : rule_(rule) {}

  /// Takes every frame, in order.
  void add(std::int32_t frame, const FrameReader& reader);

  /// The path of `ctc_align`, in time that is linear in the frames. `found_at` has the frame at which the search
  /// found each label, near which its path is looked for.
  std::vector<LabelTime> align(std::span<const std::int32_t> labels, std::span<const std::int32_t> found_at) const;

 private:
  class Trellis;

  /// One frame, or a run of blank ones.
  struct Step {
    std::int32_t frame;
    std::size_t end;  ///< Of its emissions, which follow those of the step before.
  };

  void keep(std::int32_t frame, const float* row, int best);
  std::span<const Emission> emissions_of(std::size_t step) const;

  FrameRule rule_;
  std::vector<Step> steps_;
  std::vector<Emission> emissions_;
  int quiet_frames_ = 1;  ///< Since the last that had a label, up to 3.
  std::vector<float> quiet_row_;
};

}  // namespace ndrt::detail::beam
