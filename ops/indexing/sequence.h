#pragma once

#include <ndrt/ops/indexing.h>
#include <ndrt/ops/op.h>

#include "ops/engine/index_values.h"
#include "ops/internal/math.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {

struct SequenceOptions : SequenceMaskOptions {
  bool reverses = false;
};

/// The lengths of a batch of sequences.
class SequenceLengths {
 public:
  explicit SequenceLengths(const ViewCall& call)
      : reader_(call.input(1)),
        stride_(call.input(1).strides()[0]),
        steps_(call.input(0).shape()[call.options<SequenceOptions>().axis]),
        reporter_(call.reporter(ErrorKind::value, "length {} of sample {} is not a whole number from 0 to {}")) {}

  /// -1, after a report, for a bad length.
  NDRT_INLINE std::int64_t operator[](std::int64_t sample) const {
    const IndexValue length = reader_[sample * stride_];
    if (length.is_within(0, steps_ + 1)) return length.whole;
    length.report(reporter_, sample, steps_);
    return -1;
  }

 private:
  IndexReader reader_;
  std::int64_t stride_;
  std::int64_t steps_;
  Reporter reporter_;
};

/// One element of a dense array that is masked or reversed.
template <class T>
struct SequenceElement {
  AroundAxis second;  ///< Axis 1.
  bool time_first;
  bool reverses;
  T masked;
  SequenceLengths lengths;
  const T* in;
  T* out;

  NDRT_INLINE void operator()(std::int64_t i) const {
    const std::int64_t slice = i / second.inner;
    const std::int64_t on_first = slice / second.extent;
    const std::int64_t on_second = slice - on_first * second.extent;
    const std::int64_t step = time_first ? on_first : on_second;
    const std::int64_t length = lengths[time_first ? on_second : on_first];
    if (length < 0) {
      out[i] = math::invalid_value<T>();
    } else if (step >= length) {
      out[i] = reverses ? in[i] : masked;
    } else {
      out[i] = in[reverses ? i + (length - 1 - 2 * step) * second.extent * second.inner : i];
    }
  }
};

template <class Device>
void run_sequence(const KernelCall& call) {
  const auto& options = call.options<SequenceOptions>();
  const ArrayView& out = call.output();
  visit_domain<Domain::any>(out.dtype(), [&]<class T>(T) {
    Device::for_each(call, out.size(),
                     SequenceElement<T>{{out.shape(), 1},
                                        options.axis == 0,
                                        options.reverses,
                                        convert<T>(options.value),
                                        SequenceLengths(call),
                                        call.input(0).data<T>(),
                                        out.data<T>()});
  });
}

void run_sequence_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
