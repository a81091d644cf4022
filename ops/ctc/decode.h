#pragma once

#include "ops/ctc/targets.h"

namespace ndrt::detail::ctc {

/// The inputs of the op that collapses the argmax. Input 0 is the data, of which only the shape is used.
enum CollapseInput : std::size_t { kBestClasses = 1, kLengthsToCollapse };

/// Drops repeats and blanks from one sample's best classes.
struct Collapse {
  explicit Collapse(const KernelCall& call)
      : best(call.input<std::int64_t, 2>(kBestClasses)),
        frames(Lengths::of_data(call, kLengthsToCollapse)),
        blank(call.options<Attributes>().blank_among(call.input(kData).shape()[2])),
        padding(call.options<Attributes>().padding()),
        labels(call.output<std::int64_t, 2>(0)),
        lengths(call.output<std::int64_t, 1>(1)) {}

  NDRT_INLINE void operator()(std::int64_t sample) const {
    const int used = frames.check(static_cast<int>(sample));
    std::int64_t length = 0;
    std::int64_t previous = blank;
    for (int frame = 0; frame < used; ++frame) {
      const std::int64_t label = best(frame, sample);
      if (label != previous && label != blank) labels(sample, length++) = label;
      previous = label;
    }
    lengths(sample) = length;
    for (; length < labels.extent(1); ++length) labels(sample, length) = used < 0 ? 0 : padding;
  }

  StridedView<const std::int64_t, 2> best;
  Lengths frames;
  int blank;
  int padding;
  StridedView<std::int64_t, 2> labels;
  StridedView<std::int64_t, 1> lengths;
};

template <class Device>
void run_collapse(const KernelCall& call) {
  Device::for_each(call, call.output(1).size(), Collapse(call));
}

void run_collapse_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail::ctc
