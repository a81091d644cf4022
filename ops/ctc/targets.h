#pragma once

// The labels and lengths of a batch, read and checked in the same way on both devices. A bad value reads as -1, and
// the `check` functions report it too.

#include "ops/engine/index_values.h"
#include "ops/internal/ctc/schema.h"

namespace ndrt::detail::ctc {

class Lengths {
 public:
  /// If the input is not given, every length is `most`.
  Lengths(const ViewCall& call, std::size_t input, std::int64_t most, const char* message);
  static Lengths of_data(const ViewCall& call, std::size_t input);

  NDRT_INLINE bool is_given() const { return given_; }

  NDRT_INLINE int operator[](int sample) const {
    if (!given_) return most_;
    const IndexValue value = reader_[sample * stride_];
    return value.is_within(0, most_ + 1) ? static_cast<int>(value.whole) : -1;
  }

  NDRT_HOST_DEVICE int check(int sample) const {
    const int length = (*this)[sample];
    if (length < 0) reader_[sample * stride_].report(out_of_range_, sample, most_);
    return length;
  }

 private:
  IndexReader reader_;
  std::int64_t stride_ = 0;
  int most_;
  bool given_;
  Reporter out_of_range_;
};

/// Where a sample's label lies in the labels' memory.
struct alignas(16) LabelSpan {
  std::int64_t first;
  int length;
};

class Targets {
 public:
  explicit Targets(const ViewCall& call);

  NDRT_INLINE int blank() const { return blank_; }
  NDRT_INLINE int frames(int sample) const { return data_lengths_[sample]; }

  NDRT_INLINE LabelSpan span(int sample) const {
    return spans_ != nullptr ? spans_[sample] : LabelSpan{sample * sample_stride_, label_lengths_[sample]};
  }

  /// A span that covers the label and can be read, without waiting for a padded label's length.
  NDRT_INLINE LabelSpan room(int sample) const {
    return is_concatenated() ? spans_[sample] : LabelSpan{sample * sample_stride_, max_length_};
  }

  NDRT_INLINE int label(const LabelSpan& span, int position) const {
    const IndexValue value = entry(span.first, position);
    return value.is_within(0, classes_) && value.whole != refused_ ? static_cast<int>(value.whole) : -1;
  }

  /// Reports the first bad length or label of a sample, and returns whether there is none.
  NDRT_HOST_DEVICE bool check(int sample) const {
    if (data_lengths_.check(sample) < 0 || label_lengths_.check(sample) < 0) return false;
    return check_label(sample);
  }

  /// A repeated class needs a blank between.
  NDRT_HOST_DEVICE int frames_needed(int sample) const {
    const LabelSpan own = span(sample);
    int needed = own.length;
    for (int i = 1; i < own.length; ++i) needed += label(own, i) == label(own, i - 1) ? 1 : 0;
    return needed;
  }

  // Unless labels are padded and have lengths, their spans must be found before any of the above is used.

  bool needs_spans() const { return is_concatenated() || !label_lengths_.is_given(); }
  NDRT_INLINE bool is_concatenated() const { return concatenated_size_ >= 0; }
  void find_spans_on_cpu(LabelSpan* spans);
  void find_spans_on_gpu(StreamHandle stream, LabelSpan* spans);

  /// The positions of a padded label's first padding, and of its last entry that is not padding.
  struct Ends {
    int first_padding;
    int last_label;
  };

  /// Looks at `position`, and at every `step`th after it.
  NDRT_INLINE Ends find_ends(int sample, int position, int step) const {
    Ends ends{max_length_, -1};
    for (; position < max_length_; position += step) {
      const IndexValue value = entry(sample * sample_stride_, position);
      if (value.is_within(padding_, padding_ + 1) || (blank_pads_ && value.is_within(blank_, blank_ + 1))) {
        ends.first_padding = smaller(ends.first_padding, position);
      } else {
        ends.last_label = position;
      }
    }
    return ends;
  }

  /// Reports a label that follows the padding, since it would not be scored.
  NDRT_HOST_DEVICE LabelSpan span_to_padding(int sample, Ends ends) const {
    const std::int64_t first = sample * sample_stride_;
    if (ends.last_label < ends.first_padding) return {first, ends.first_padding};
    entry(first, ends.last_label).report(after_padding_, sample, ends.last_label, ends.first_padding);
    return {first, -1};
  }

  /// For concatenated labels: the sum of some samples' lengths. A bad one makes any total wrong.
  NDRT_HOST_DEVICE std::int64_t sum_lengths(int begin, int end) const {
    std::int64_t sum = 0;
    for (int sample = begin; sample < end; ++sample) {
      const int length = label_lengths_.check(sample);
      sum += length < 0 ? kBadLength : length;
    }
    return sum;
  }

  /// Places those samples after `skipped` labels. Unless all lengths add up, no label can be found.
  NDRT_HOST_DEVICE void place(int begin, int end, std::int64_t skipped, std::int64_t total,
                              LabelSpan* spans) const {
    const bool adds_up = total == concatenated_size_;
    if (!adds_up && begin == 0 && total < kBadLength) wrong_total_(total, concatenated_size_);
    for (int sample = begin; sample < end; ++sample) {
      const int length = adds_up ? label_lengths_[sample] : -1;
      // A label that is longer than the frames stays impossible when it is cut to `max_length_`.
      const bool fits = length <= max_length_ || max_length_ > frames_;
      if (!fits) too_long_(length, sample, max_length_);
      spans[sample] = {skipped * position_stride_, fits ? smaller(length, max_length_) : -1};
      skipped += larger(length, 0);
    }
  }

 private:
  friend void infer_targets(Inference& call);

  static constexpr std::int64_t kBadLength = std::int64_t{1} << 32;

  NDRT_INLINE IndexValue entry(std::int64_t first, int position) const {
    return labels_[first + position * position_stride_];
  }

  NDRT_HOST_DEVICE bool check_label(int sample) const {
    const LabelSpan own = span(sample);
    for (int position = 0; position < own.length; ++position) {
      if (label(own, position) >= 0) continue;
      const IndexValue value = entry(own.first, position);
      value.report(value.is_within(blank_, blank_ + 1) ? blank_in_label_ : bad_label_, sample, position,
                   classes_ - 1);
      return false;
    }
    return own.length >= 0;
  }

  IndexReader labels_;
  const LabelSpan* spans_ = nullptr;
  std::int64_t concatenated_size_;  ///< -1 if labels are padded.
  std::int64_t sample_stride_;
  std::int64_t position_stride_;
  int frames_;
  int samples_;
  int classes_;
  int max_length_;
  int blank_;
  int refused_;  ///< The class that no label may hold, or -1.
  int padding_;
  bool blank_pads_;
  Lengths data_lengths_;
  Lengths label_lengths_;
  Reporter bad_label_;
  Reporter blank_in_label_;
  Reporter after_padding_;
  Reporter wrong_total_;
  Reporter too_long_;
};

}  // namespace ndrt::detail::ctc
