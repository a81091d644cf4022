#include "ops/ctc/targets.h"

#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail::ctc {
namespace {

// Frames, samples, classes and positions are counted in ints.
constexpr std::int64_t kMostExtent = 1 << 30;

void check_lengths(const Inference& call, Input input, const char* name, std::optional<bool> flag) {
  if (flag && *flag != call.has_input(input)) {
    fail(ErrorKind::value,
         "use_{0} is {1}, but {0} is {2}; leave the flag out, since lengths that are given are always used", name,
         *flag, *flag ? "missing" : "given");
  }
  if (!call.has_input(input)) return;
  const Shape expected{call.input(kLogits).shape()[1]};
  if (call.input(input).shape() != expected) {
    fail(ErrorKind::value, "expected {} of shape {}, one for each sample, got {}", name, expected,
         call.input(input).shape());
  }
  if (call.input(input).dtype() == DType::bool_) fail(ErrorKind::type, "expected integers in {}, got bool", name);
}

void check_shapes(const Inference& call) {
  const ArrayView& logits = call.input(kLogits);
  const ArrayView& labels = call.input(kLabels);
  if (logits.ndim() != 3 || logits.shape()[2] == 0) {
    fail(ErrorKind::value,
         "expected logits of shape (frames, samples, classes), with the blank among the classes; got {}",
         logits.shape());
  }
  if (!is_floating(logits.dtype())) fail(ErrorKind::type, "expected floating logits, got {}", logits.dtype());
  if (labels.ndim() != 2 || labels.shape()[0] != logits.shape()[1]) {
    fail(
        ErrorKind::value,
        "expected labels of shape ({}, length) for logits of shape {}, which is (frames, samples, classes); got {}",
        logits.shape()[1], logits.shape(), labels.shape());
  }
  if (labels.dtype() == DType::bool_) fail(ErrorKind::type, "expected integer labels, got bool");
  for (const std::int64_t extent : {logits.shape()[0], logits.shape()[1], logits.shape()[2], labels.shape()[1]}) {
    if (extent > kMostExtent) fail(ErrorKind::value, "expected extents of at most 2^30, got {}", extent);
  }
  const auto& options = call.options<Attributes>();
  check_lengths(call, kDataLengths, "data_lengths", options.use_data_lengths);
  check_lengths(call, kLabelLengths, "label_lengths", options.use_label_lengths);
}

}  // namespace

Targets::Lengths Targets::describe_lengths(const ViewCall& call, Input input, std::int64_t most,
                                           const char* message) {
  if (!call.has_input(input)) return {.most = static_cast<int>(most)};
  return {IndexReader(call.input(input)), call.input(input).strides()[0], static_cast<int>(most), true,
          call.reporter(ErrorKind::value, message)};
}

Targets::Targets(const ViewCall& call)
    : labels_(call.input(kLabels)),
      sample_stride_(call.input(kLabels).strides()[0]),
      position_stride_(call.input(kLabels).strides()[1]),
      max_length_(static_cast<int>(call.input(kLabels).shape()[1])),
      classes_(static_cast<int>(call.input(kLogits).shape()[2])),
      blank_(call.options<Attributes>().blank_label == BlankLabel::first ? 0 : classes_ - 1),
      padding_(call.options<Attributes>().blank_label == BlankLabel::first ? 0 : -1),
      data_lengths_(describe_lengths(call, kDataLengths, call.input(kLogits).shape()[0],
                                     "data length {} of sample {} is not a whole number from 0 to {}")),
      label_lengths_(describe_lengths(call, kLabelLengths, max_length_,
                                      "label length {} of sample {} is not a whole number from 0 to {}")),
      bad_label_(call.reporter(ErrorKind::value,
                               "label {} of sample {}, at position {}, is not one of the classes 0 to {}")),
      blank_in_label_(call.reporter(ErrorKind::value, "label {} of sample {}, at position {}, is the blank")) {}

int checked_label_length(const Targets& targets, int sample) {
  const int bound = targets.check_length_bound(sample);
  for (int position = 0; position < bound; ++position) {
    if (targets.ends_at_padding() && targets.is_padding(sample, position)) return position;
    if (targets.check_label(sample, position) < 0) return -1;
  }
  return bound;
}

void check_inputs(const Inference& call) {
  check_shapes(call);
  const auto is_readable = [&](Input input) { return !call.has_input(input) || call.is_on_host(input); };
  const bool frames = is_readable(kDataLengths);
  const bool lengths = is_readable(kLabelLengths);
  const bool labels = lengths && is_readable(kLabels);
  const Targets targets(call);
  for (int sample = 0; sample < call.input(kLogits).shape()[1]; ++sample) {
    if (frames) targets.check_frames(sample);
    if (lengths) targets.check_length_bound(sample);
    if (labels) checked_label_length(targets, sample);
  }
}

}  // namespace ndrt::inline v1::detail::ctc
