#pragma once

// From a path to its labels and their times, and from those to words. A thread takes a sample.

#include "ops/ctc/targets.h"

namespace ndrt::detail::ctc {

/// The last inputs of the ops that collapse a path. Greedy decoding puts its data before them, for its shape alone,
/// and its path and scores are (T, N).
enum CollapseInput : std::size_t { kPath, kFrameScores, kPathLengths };

/// Reads whole numbers of any dtype from an input with two axes.
class WholeNumbers {
 public:
  WholeNumbers() = default;
  WholeNumbers(const KernelCall& call, std::size_t input, int sample_axis, const char* message)
      : reader_(call.input(input)),
        sample_stride_(call.input(input).strides()[sample_axis]),
        stride_(call.input(input).strides()[1 - sample_axis]),
        not_whole_(call.reporter(ErrorKind::value, message)) {}

  NDRT_INLINE std::int64_t operator()(std::int64_t sample, std::int64_t position) const {
    const IndexValue value = reader_[sample * sample_stride_ + position * stride_];
    if (value.is_whole) return value.whole;
    not_whole_(value.real, sample, position);
    return -1;
  }

 private:
  IndexReader reader_;
  std::int64_t sample_stride_ = 0;
  std::int64_t stride_ = 0;
  Reporter not_whole_;
};

/// Drops repeats and blanks from one sample's path.
struct Collapse {
  Collapse(const KernelCall& call, bool is_greedy)
      : sample_axis(is_greedy ? 1 : 0),
        path(call, sample_axis + kPath, sample_axis, "class {} of sample {}, at frame {}, is not a whole number"),
        frames(call, sample_axis + kPathLengths, call.output(0).shape()[1],
               "data length {} of sample {} is not a whole number from 0 to {}"),
        blank(call.options<Attributes>().blank_among(is_greedy ? call.input(kData).shape()[2] : kMostExtent)),
        padding(call.options<Attributes>().padding()),
        has_times(call.has_input(sample_axis + kFrameScores)),
        labels(call.output<std::int64_t, 2>(0)),
        lengths(call.output<std::int64_t, 1>(1)) {
    if (!has_times) return;
    frame_scores = call.input<double, 2>(sample_axis + kFrameScores);
    spans = call.output<std::int64_t, 3>(2);
    scores = call.output<double, 2>(3);
  }

  NDRT_INLINE void operator()(std::int64_t sample) const {
    const int used = frames.check(static_cast<int>(sample));
    std::int64_t length = 0;
    std::int64_t previous = blank;
    double sum = 0;
    for (int frame = 0, start = 0; frame <= used; ++frame) {
      const std::int64_t label = frame < used ? path(sample, frame) : blank;
      if (label != previous) {
        if (previous != blank && previous >= 0)
          write(sample, length++, previous, start, frame, sum / (frame - start));
        previous = label;
        start = frame;
        sum = 0;
      }
      if (has_times && frame < used)
        sum += sample_axis == 0 ? frame_scores(sample, frame) : frame_scores(frame, sample);
    }
    lengths(sample) = length;
    for (; length < labels.extent(1); ++length) write(sample, length, used < 0 ? 0 : padding, -1, -1, 0);
  }

  NDRT_INLINE void write(std::int64_t sample, std::int64_t position, std::int64_t label, int start, int end,
                         double score) const {
    labels(sample, position) = label;
    if (!has_times) return;
    spans(sample, position, 0) = start;
    spans(sample, position, 1) = end;
    scores(sample, position) = score;
  }

  int sample_axis;  ///< Also the number of inputs before the path.
  WholeNumbers path;
  Lengths frames;
  int blank;
  int padding;
  bool has_times;
  StridedView<std::int64_t, 2> labels;
  StridedView<std::int64_t, 1> lengths;
  StridedView<const double, 2> frame_scores;
  StridedView<std::int64_t, 3> spans;
  StridedView<double, 2> scores;
};

enum WordInput : std::size_t { kWordLabels, kLabelSpans, kLabelScores, kWordStarts };

struct WordAttributes {
  std::optional<std::int64_t> separator;
};

/// Joins one sample's labels into words.
struct JoinWords {
  explicit JoinWords(const KernelCall& call)
      : labels(call, kWordLabels, 0, "label {} of sample {}, at position {}, is not a whole number"),
        has_separator(call.options<WordAttributes>().separator.has_value()),
        separator(call.options<WordAttributes>().separator.value_or(0)),
        has_starts(call.has_input(kWordStarts)),
        label_spans(call.input<std::int64_t, 3>(kLabelSpans)),
        label_scores(call.input<double, 2>(kLabelScores)),
        positions(call.output<std::int64_t, 3>(0)),
        lengths(call.output<std::int64_t, 1>(1)),
        spans(call.output<std::int64_t, 3>(2)),
        scores(call.output<double, 2>(3)) {
    if (has_starts) starts = {call, kWordStarts, 0, "word start {} of sample {}, at position {}, is not 0 or 1"};
  }

  NDRT_INLINE void operator()(std::int64_t sample) const {
    const std::int64_t most = scores.extent(1);
    std::int64_t words = 0;
    for (std::int64_t position = 0; position < most; ++position) {
      const std::int64_t first = position;
      std::int64_t frames = 0;
      double sum = 0;
      for (; position < most && is_letter(sample, position); ++position) {
        if (position > first && has_starts && starts(sample, position) != 0) break;
        const std::int64_t own = label_spans(sample, position, 1) - label_spans(sample, position, 0);
        frames += own;
        sum += label_scores(sample, position) * static_cast<double>(own);
      }
      if (position == first) continue;
      write(positions, sample, words, first, position);
      write(spans, sample, words, label_spans(sample, first, 0), label_spans(sample, --position, 1));
      scores(sample, words++) = sum / static_cast<double>(frames);
    }
    lengths(sample) = words;
    for (; words < most; ++words) {
      write(positions, sample, words, -1, -1);
      write(spans, sample, words, -1, -1);
      scores(sample, words) = 0;
    }
  }

  NDRT_INLINE bool is_letter(std::int64_t sample, std::int64_t position) const {
    return label_spans(sample, position, 0) >= 0 && !(has_separator && labels(sample, position) == separator);
  }

  NDRT_INLINE static void write(const StridedView<std::int64_t, 3>& pairs, std::int64_t sample, std::int64_t word,
                                std::int64_t begin, std::int64_t end) {
    pairs(sample, word, 0) = begin;
    pairs(sample, word, 1) = end;
  }

  WholeNumbers labels;
  WholeNumbers starts;
  bool has_separator;
  std::int64_t separator;
  bool has_starts;
  StridedView<const std::int64_t, 3> label_spans;
  StridedView<const double, 2> label_scores;
  StridedView<std::int64_t, 3> positions;
  StridedView<std::int64_t, 1> lengths;
  StridedView<std::int64_t, 3> spans;
  StridedView<double, 2> scores;
};

void collapse_on_gpu(const KernelCall& call, bool is_greedy);
void join_words_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail::ctc
