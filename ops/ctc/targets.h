#pragma once

#include <ndrt/ops/ctc.h>
#include <ndrt/ops/op.h>

#include "ops/engine/index_values.h"

namespace ndrt::inline v1::detail::ctc {

/// CtcOptions without the arrays, which reach the op as inputs.
struct Attributes {
  BlankLabel blank_label = BlankLabel::first;
  std::optional<bool> use_data_lengths;
  std::optional<bool> use_label_lengths;
};

enum Input : std::size_t { kLogits, kLabels, kDataLengths, kLabelLengths };

/// The labels and lengths of a batch, read and checked in the same way on both devices. A bad value reads as
/// -1, and the `check_` functions report it too.
class Targets {
 public:
  explicit Targets(const ViewCall& call);

  NDRT_INLINE int blank() const { return blank_; }
  NDRT_INLINE int max_length() const { return max_length_; }

  NDRT_INLINE int frames(int sample) const { return data_lengths_.read(sample); }
  NDRT_INLINE int check_frames(int sample) const { return data_lengths_.check(sample); }

  /// Without label lengths this is the padded length, and the label ends at its first padding value.
  NDRT_INLINE int length_bound(int sample) const { return label_lengths_.read(sample); }
  NDRT_INLINE int check_length_bound(int sample) const { return label_lengths_.check(sample); }
  NDRT_INLINE bool ends_at_padding() const { return !label_lengths_.given; }
  NDRT_INLINE bool is_padding(int sample, int position) const {
    return entry(sample, position).is_within(padding_, padding_ + 1);
  }

  NDRT_INLINE int label(int sample, int position) const {
    const IndexValue value = entry(sample, position);
    return value.is_within(0, classes_) && value.whole != blank_ ? static_cast<int>(value.whole) : -1;
  }

  NDRT_HOST_DEVICE int check_label(int sample, int position) const {
    const int found = label(sample, position);
    if (found >= 0) return found;
    const IndexValue value = entry(sample, position);
    value.report(value.is_within(blank_, blank_ + 1) ? blank_in_label_ : bad_label_, sample, position,
                 classes_ - 1);
    return -1;
  }

 private:
  struct Lengths {
    IndexReader reader;
    std::int64_t stride = 0;
    int most = 0;
    bool given = false;
    Reporter out_of_range;

    NDRT_INLINE int read(int sample) const {
      if (!given) return most;
      const IndexValue value = reader[sample * stride];
      return value.is_within(0, most + 1) ? static_cast<int>(value.whole) : -1;
    }

    NDRT_HOST_DEVICE int check(int sample) const {
      const int length = read(sample);
      if (length < 0) reader[sample * stride].report(out_of_range, sample, most);
      return length;
    }
  };

  static Lengths describe_lengths(const ViewCall& call, Input input, std::int64_t most, const char* message);

  NDRT_INLINE IndexValue entry(int sample, int position) const {
    return labels_[sample * sample_stride_ + position * position_stride_];
  }

  IndexReader labels_;
  std::int64_t sample_stride_;
  std::int64_t position_stride_;
  int max_length_;
  int classes_;
  int blank_;
  int padding_;
  Lengths data_lengths_;
  Lengths label_lengths_;
  Reporter bad_label_;
  Reporter blank_in_label_;
};

/// For the host: the length of a sample's label, or -1 after a report.
int checked_label_length(const Targets& targets, int sample);

/// Throws if the shapes or dtypes of the inputs disagree, and reports a bad value among those on the host.
void check_inputs(const Inference& call);

}  // namespace ndrt::inline v1::detail::ctc
