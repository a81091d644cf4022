#pragma once

// Between layers, a batch is a matrix with a row for each step of each sample.

#include <ndrt/ops/op.h>

#include "ops/engine/index_values.h"
#include "ops/internal/math.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail::rnn {

/// Padded rows are in the order of a (T, N) array. Packed rows hold one sample after another and no padding, so the
/// products do no work on padding, but packing needs lengths that the host knows.
struct BatchSize {
  std::int64_t steps = 0;
  std::int64_t samples = 0;
  std::int64_t rows = 0;
};

struct Batch : BatchSize {
  NDArray lengths;  ///< Undefined if all samples are full.
  NDArray starts;   ///< Each sample's first row, if they are packed.

  /// `lengths` may be undefined.
  static Batch of(const NDArray& data, const NDArray& lengths);

  /// From (T, N, K), with zeros for any padding.
  NDArray to_rows(const NDArray& data) const;
  NDArray from_rows(const NDArray& matrix) const;
};

/// The first two inputs of every op that works on rows.
enum { kLengths, kStarts };
inline constexpr InputDef kLengthsInput = {
    .name = "sequence_length", .optional = true, .index = true, .dense = true, .saved = true};
inline constexpr InputDef kStartsInput = {.name = "starts", .optional = true, .index = true, .saved = true};

inline constexpr const char* kBadLength = "length {} of sample {} is not a whole number from 0 to {}";

/// The rows of one sample, in the order in which one direction visits them.
struct Path {
  std::int64_t first = 0;
  std::int64_t stride = 0;
  std::int64_t length = 0;

  NDRT_INLINE std::int64_t operator[](std::int64_t step) const { return first + step * stride; }
  NDRT_INLINE Path reversed() const { return {(*this)[length - 1], -stride, length}; }
};

/// A Batch as a kernel sees it.
struct Samples : BatchSize {
  Samples(const ViewCall& call, const BatchSize& size)
      : BatchSize(size),
        has_lengths(call.has_input(kLengths)),
        lengths(has_lengths ? IndexReader(call.input(kLengths)) : IndexReader()),
        starts(call.has_input(kStarts) ? call.input(kStarts).data<std::int64_t>() : nullptr) {}

  NDRT_INLINE bool has_padding() const { return has_lengths && starts == nullptr; }
  NDRT_INLINE bool is_bad(std::int64_t sample) const {
    return has_lengths && !lengths[sample].is_within(0, steps + 1);
  }

  /// A sample with a bad length is full. Its rows have been made NaN.
  NDRT_INLINE Path path(std::int64_t sample, bool reversed = false) const {
    const std::int64_t length = has_lengths && !is_bad(sample) ? lengths[sample].whole : steps;
    const Path forward = starts == nullptr ? Path{sample, samples, length} : Path{starts[sample], 1, length};
    return reversed ? forward.reversed() : forward;
  }

  bool has_lengths;
  IndexReader lengths;
  const std::int64_t* starts;
};

struct RowOptions : BatchSize {
  bool to_rows = true;
};

/// Moves one element of the (T, N, K) array to its row or back.
template <class T>
struct RowElement {
  Samples batch;
  Reporter reporter;
  bool to_rows;
  std::int64_t width;
  const T* in;
  T* out;

  NDRT_INLINE void operator()(std::int64_t i) const {
    const std::int64_t line = i / width;
    const std::int64_t step = line / batch.samples;
    const std::int64_t sample = line - step * batch.samples;
    const Path path = batch.path(sample);
    const std::int64_t in_rows = path[step] * width + (i - line * width);
    if (batch.is_bad(sample)) {
      batch.lengths[sample].report(reporter, sample, batch.steps);
      out[i] = math::invalid_value<T>();
    } else if (step < path.length) {
      out[to_rows ? in_rows : i] = in[to_rows ? i : in_rows];
    } else if (!to_rows || batch.has_padding()) {
      out[i] = T{};
    }
  }
};

template <class Device>
void move_rows(const KernelCall& call) {
  const auto& options = call.options<RowOptions>();
  visit_domain<Domain::real>(call.output().dtype(), [&]<class T>(T) {
    const std::int64_t width = call.output().shape().back();
    Device::for_each(call, options.steps * options.samples * width,
                     RowElement<T>{Samples(call, options), call.reporter(ErrorKind::value, kBadLength),
                                   options.to_rows, width, call.input(2).data<T>(), call.output().data<T>()});
  });
}

void move_rows_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail::rnn
