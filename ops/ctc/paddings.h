#pragma once

// Turns masks of padding into lengths, and into an order of the frames in which the padded ones come last.

#include "ops/engine/index_values.h"
#include "ops/internal/ctc/schema.h"

namespace ndrt::detail::ctc {

/// A mask of shape (samples, extent), with 1 for padding and 0 for an entry that is kept.
class Padding {
 public:
  enum class Entry { kept, padded, bad };

  /// Without `misplaced`, the padding may be anywhere.
  Padding(const ArrayView& mask, Reporter not_a_flag, Reporter misplaced = {})
      : reader_(mask), extent_(static_cast<int>(mask.shape()[1])), not_a_flag_(not_a_flag), misplaced_(misplaced) {}

  NDRT_INLINE int extent() const { return extent_; }

  /// Reports a bad entry.
  NDRT_HOST_DEVICE Entry read(int sample, int position) const {
    const std::int64_t offset = std::int64_t{sample} * extent_ + position;
    const IndexValue value = reader_[offset];
    if (!value.is_within(0, 2)) {
      value.report(not_a_flag_, sample, position);
      return Entry::bad;
    }
    if (value.whole == 1) return Entry::padded;
    if (!misplaced_ || position == 0 || !reader_[offset - 1].is_within(1, 2)) return Entry::kept;
    misplaced_(sample, position);
    return Entry::bad;
  }

 private:
  IndexReader reader_;
  int extent_;
  Reporter not_a_flag_;
  Reporter misplaced_;
};

/// The op's inputs and outputs. A sample with a bad entry gets a length of -1.
struct Paddings {
  explicit Paddings(const KernelCall& call);

  /// `kept_before` of the frames before this one are kept. The padded ones fill the order from its end.
  NDRT_INLINE void place(int sample, int frame, bool is_kept, int kept_before) const {
    const int index = is_kept ? kept_before : frames.extent() - 1 - (frame - kept_before);
    frame_order[std::int64_t{sample} * frames.extent() + index] = frame;
  }

  int samples;
  Padding frames;
  Padding labels;
  int* data_lengths;
  int* label_lengths;
  int* frame_order;
};

void read_paddings_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail::ctc
