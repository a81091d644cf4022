#include "decoding/search/word_times.h"

#include <algorithm>

#include "decoding/search/prefix.h"

namespace ndrt::detail::beam {
namespace {

/// How many labels the best path may be ahead of the search, or behind it. If there is no such path, it doubles.
constexpr std::int64_t kFirstReach = 16;

}  // namespace

std::vector<TimedWord> timed_words(const Vocabulary& vocabulary, std::span<const std::int32_t> labels,
                                   std::span<const LabelTime> times) {
  std::vector<TimedWord> words;
  for (WordSpan& word : vocabulary.words_of(labels)) {
    double sum = 0;
    std::int64_t frames = 0;
    for (const LabelTime& time : times.subspan(word.begin, word.end - word.begin)) {
      sum += time.probability_sum;
      frames += time.end - time.start;
    }
    words.push_back({std::move(word.text), times[word.begin].start, times[word.end - 1].end,
                     sum / static_cast<double>(frames)});
  }
  return words;
}

void SparseFrames::keep(std::int32_t frame, const float* row, int best) {
  // One class below the search's floor can beat two above it, so this floor is twice as deep.
  const float floor = 2 * rule_.floor;
  for (int label = 0; label < rule_.classes; ++label) {
    if (row[label] >= floor || label == best) emissions_.push_back({label, row[label]});
  }
  steps_.push_back({frame, emissions_.size()});
}

void SparseFrames::add(std::int32_t frame, const FrameReader& reader) {
  if (!reader.labels().empty()) {
    if (!quiet_row_.empty()) keep(frame - 1, quiet_row_.data(), rule_.blank);
    quiet_row_.clear();
    keep(frame, reader.row(), reader.labels()[0].label);
    quiet_frames_ = 0;
  } else if (quiet_frames_ == 0) {
    keep(frame, reader.row(), rule_.blank);
    quiet_frames_ = 1;
  } else {
    // It is kept only if the next frame has a label. The one that waited before it begins a run of blanks.
    if (quiet_frames_ == 2) {
      emissions_.push_back({rule_.blank, 0});
      steps_.push_back({frame - 1, emissions_.size()});
    }
    quiet_frames_ = std::min(quiet_frames_ + 1, 3);
    quiet_row_.assign(reader.row(), reader.row() + rule_.classes);
  }
}

std::span<const Emission> SparseFrames::emissions_of(std::size_t step) const {
  return {emissions_.data() + (step == 0 ? 0 : steps_[step - 1].end), emissions_.data() + steps_[step].end};
}

/// Viterbi's method on a band of states. State 2i is the blank before label i, and 2i + 1 is that label.
class SparseFrames::Trellis {
 public:
  Trellis(const SparseFrames& frames, std::span<const std::int32_t> labels)
      : frames_(frames), classes_(2 * labels.size() + 1, frames.rule_.blank) {
    for (std::size_t i = 0; i < labels.size(); ++i) classes_[2 * i + 1] = labels[i];
  }

  /// Returns the best path's last state, or -1 if the band has none. As in `ctc_align`, a tie goes to the state
  /// that moves least.
  std::int64_t walk(std::span<const std::int32_t> found_at, std::int64_t reach) {
    const std::int64_t last = std::ssize(classes_) - 1;
    std::vector<double> padded(classes_.size() + 2, kNever);
    double* scores = padded.data() + 2;
    std::vector<float> emitted(frames_.rule_.classes, -math::kInfinity<float>);
    scores[0] = 0;
    std::int64_t low = 0;
    std::int64_t high = 0;
    std::int64_t found = 0;
    for (std::size_t step = 0; step < frames_.steps_.size(); ++step) {
      while (found < std::ssize(found_at) && found_at[found] <= frames_.steps_[step].frame) ++found;
      for (const Emission& own : frames_.emissions_of(step)) emitted[own.label] = own.log_probability;
      high = std::min({high + 2, last, 2 * (found + reach)});
      origins_.push_back(std::ssize(moves_) + high);
      for (std::int64_t state = high; state >= low; --state) {
        double best = scores[state];
        int move = 0;
        const bool skips = state > 1 && classes_[state] != classes_[state - 2];
        for (int back = 1; back <= (skips ? 2 : 1); ++back) {
          move = scores[state - back] > best ? back : move;
          best = std::max(best, scores[state - back]);
        }
        scores[state] = best + emitted[classes_[state]];
        moves_.push_back(static_cast<std::uint8_t>(move));
      }
      for (const Emission& own : frames_.emissions_of(step)) emitted[own.label] = -math::kInfinity<float>;
      while (low <= high && (scores[low] == kNever || low < 2 * (found - reach))) scores[low++] = kNever;
      if (low > high) return -1;
      while (scores[high] == kNever) --high;
    }
    if (std::max(scores[last], scores[last - 1]) == kNever) return -1;
    return scores[last - 1] >= scores[last] ? last - 1 : last;
  }

  std::vector<LabelTime> trace_back(std::int64_t state) const {
    std::vector<LabelTime> times(classes_.size() / 2);
    for (std::size_t step = frames_.steps_.size(); step-- > 0; state -= moves_[origins_[step] - state]) {
      if (state % 2 == 0) continue;
      LabelTime& time = times[state / 2];
      time.start = frames_.steps_[step].frame;
      time.end = std::max(time.end, time.start + 1);
      const std::span<const Emission> emissions = frames_.emissions_of(step);
      time.probability_sum +=
          std::exp(std::ranges::find(emissions, classes_[state], &Emission::label)->log_probability);
    }
    return times;
  }

 private:
  const SparseFrames& frames_;
  std::vector<std::int32_t> classes_;
  std::vector<std::uint8_t> moves_;    ///< By how many states the best path to each one moved, highest state first.
  std::vector<std::int64_t> origins_;  ///< Where each step's state 0 would be in `moves_`.
};

std::vector<LabelTime> SparseFrames::align(std::span<const std::int32_t> labels,
                                           std::span<const std::int32_t> found_at) const {
  // These frames hold every path that the search took, so a band that is wide enough has one.
  for (std::int64_t reach = kFirstReach;; reach *= 2) {
    Trellis trellis(*this, labels);
    const std::int64_t state = trellis.walk(found_at, reach);
    if (state >= 0) return trellis.trace_back(state);
    if (reach > std::ssize(labels)) throw Error(ErrorKind::state, "BeamSearch: a hypothesis has no alignment");
  }
}

}  // namespace ndrt::detail::beam
