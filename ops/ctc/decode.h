#pragma once

// From a path to its labels and their times, and from those to words. Both list the runs among a sample's items.
// `items(sample)` counts those, and `starts(sample, item)` tells whether a run begins. `write` puts that run in its
// place in the results, `pad` fills one of the other `places()`, and `lengths` takes the number of runs.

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

NDRT_INLINE void write_span(const StridedView<std::int64_t, 3>& spans, int sample, int place, std::int64_t begin,
                            std::int64_t end) {
  spans(sample, place, 0) = begin;
  spans(sample, place, 1) = end;
}

/// Drops repeats and blanks from a path.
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

  NDRT_INLINE int items(int sample) const { return frames.check(sample); }
  NDRT_INLINE std::int64_t places() const { return labels.extent(1); }

  NDRT_INLINE bool starts(int sample, int frame) const {
    const std::int64_t label = path(sample, frame);
    return label != blank && label >= 0 && (frame == 0 || label != path(sample, frame - 1));
  }

  NDRT_INLINE void write(int sample, int place, int first, int used) const {
    const std::int64_t label = labels(sample, place) = path(sample, first);
    if (!has_times) return;
    int frame = first;
    double sum = 0;
    for (; frame < used && path(sample, frame) == label; ++frame)
      sum += sample_axis == 0 ? frame_scores(sample, frame) : frame_scores(frame, sample);
    write_span(spans, sample, place, first, frame);
    scores(sample, place) = sum / (frame - first);
  }

  NDRT_INLINE void pad(int sample, int place, int used) const {
    labels(sample, place) = used < 0 ? 0 : padding;
    if (!has_times) return;
    write_span(spans, sample, place, -1, -1);
    scores(sample, place) = 0;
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

/// Joins labels into words.
struct JoinWords {
  explicit JoinWords(const KernelCall& call)
      : labels(call, kWordLabels, 0, "label {} of sample {}, at position {}, is not a whole number"),
        has_separator(call.options<WordAttributes>().separator.has_value()),
        separator(call.options<WordAttributes>().separator.value_or(0)),
        has_marks(call.has_input(kWordStarts)),
        label_spans(call.input<std::int64_t, 3>(kLabelSpans)),
        label_scores(call.input<double, 2>(kLabelScores)),
        positions(call.output<std::int64_t, 3>(0)),
        lengths(call.output<std::int64_t, 1>(1)),
        spans(call.output<std::int64_t, 3>(2)),
        scores(call.output<double, 2>(3)) {
    if (has_marks) marks = {call, kWordStarts, 0, "word start {} of sample {}, at position {}, is not 0 or 1"};
  }

  NDRT_INLINE int items(int /*sample*/) const { return static_cast<int>(places()); }
  NDRT_INLINE std::int64_t places() const { return scores.extent(1); }

  NDRT_INLINE bool starts(int sample, int position) const {
    return is_letter(sample, position) &&
           (position == 0 || is_marked(sample, position) || !is_letter(sample, position - 1));
  }

  NDRT_INLINE void write(int sample, int place, int first, int used) const {
    int position = first;
    std::int64_t frames = 0;
    double sum = 0;
    do {
      const std::int64_t own = label_spans(sample, position, 1) - label_spans(sample, position, 0);
      frames += own;
      sum += label_scores(sample, position) * static_cast<double>(own);
    } while (++position < used && is_letter(sample, position) && !is_marked(sample, position));
    write_span(positions, sample, place, first, position);
    write_span(spans, sample, place, label_spans(sample, first, 0), label_spans(sample, position - 1, 1));
    scores(sample, place) = sum / static_cast<double>(frames);
  }

  NDRT_INLINE void pad(int sample, int place, int /*used*/) const {
    write_span(positions, sample, place, -1, -1);
    write_span(spans, sample, place, -1, -1);
    scores(sample, place) = 0;
  }

  NDRT_INLINE bool is_letter(int sample, int position) const {
    return label_spans(sample, position, 0) >= 0 && !(has_separator && labels(sample, position) == separator);
  }
  NDRT_INLINE bool is_marked(int sample, int position) const { return has_marks && marks(sample, position) != 0; }

  WholeNumbers labels;
  WholeNumbers marks;
  bool has_separator;
  std::int64_t separator;
  bool has_marks;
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
