#include "ops/ctc/targets.h"

#include "ops/indexing/length_checks.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail::ctc {
namespace {

void check_extents(const Shape& shape) {
  for (const std::int64_t extent : shape) {
    if (extent > kMostExtent) fail(ErrorKind::value, "expected extents of at most 2^30, got shape {}", shape);
  }
}

void check_labels(const Inference& call) {
  const Shape& data = call.input(kData).shape();
  const ArrayView& labels = call.input(kLabels);
  if (labels.ndim() != 1 && (labels.ndim() != 2 || labels.shape()[0] != data[1])) {
    fail(ErrorKind::value,
         "expected labels of shape ({}, length), or concatenated, for data of shape {}, which is (frames, samples, "
         "classes); got {}",
         data[1], data, labels.shape());
  }
  if (labels.ndim() == 1 && !call.has_input(kLabelLengths)) {
    fail(ErrorKind::value,
         "labels with one axis are concatenated, so they need label_lengths; or pad them to ({}, length)", data[1]);
  }
  if (labels.dtype() == DType::bool_) fail(ErrorKind::type, "expected integer labels, got bool");
  check_extents(labels.shape());
}

Lengths label_lengths_of(const ViewCall& call) {
  return {call, kLabelLengths, call.input(kLabels).shape().back(),
          "label length {} of sample {} is not a whole number from 0 to {}"};
}

std::int64_t longest_label(const Inference& call) {
  const Shape& labels = call.input(kLabels).shape();
  const Shape& data = call.input(kData).shape();
  if (labels.size() == 2) return labels[1];
  const std::int64_t most = std::min(labels[0], data[0] + 1);
  if (const std::optional<std::int64_t> given = call.options<Attributes>().max_label_length) {
    if (*given < 0) fail(ErrorKind::value, "expected a max_label_length of 0 or more, got {}", *given);
    return std::min(*given, most);
  }
  if (!call.is_on_host(kLabelLengths)) return most;
  const Lengths lengths = label_lengths_of(call);
  int longest = 0;
  for (int sample = 0; sample < data[1]; ++sample) longest = std::max(longest, lengths[sample]);
  return std::min<std::int64_t>(longest, most);
}

}  // namespace

int Attributes::blank_among(std::int64_t classes) const {
  if (!blank) return blank_label == BlankLabel::first ? 0 : static_cast<int>(classes) - 1;
  if (blank_label != BlankLabel::first) fail(ErrorKind::value, "expected `blank` or `blank_label`, got both");
  if (*blank < 0 || *blank >= classes) {
    fail(ErrorKind::value, "the blank {} is not one of the classes 0 to {}", *blank, classes - 1);
  }
  return static_cast<int>(*blank);
}

Lengths::Lengths(const ViewCall& call, std::size_t input, std::int64_t most, const char* message)
    : most_(static_cast<int>(most)),
      given_(call.has_input(input)),
      out_of_range_(call.reporter(ErrorKind::value, message)) {
  if (!given_) return;
  reader_ = IndexReader(call.input(input));
  stride_ = call.input(input).strides()[0];
}

Lengths Lengths::of_data(const ViewCall& call, std::size_t input) {
  return {call, input, call.input(kData).shape()[0],
          "data length {} of sample {} is not a whole number from 0 to {}"};
}

Targets::Targets(const ViewCall& call)
    : labels_(call.input(kLabels)),
      concatenated_size_(call.input(kLabels).ndim() == 1 ? call.input(kLabels).size() : -1),
      sample_stride_(call.input(kLabels).strides()[0]),
      position_stride_(call.input(kLabels).strides().back()),
      frames_(static_cast<int>(call.input(kData).shape()[0])),
      samples_(static_cast<int>(call.input(kData).shape()[1])),
      classes_(static_cast<int>(call.input(kData).shape()[2])),
      max_length_(static_cast<int>(call.plan())),
      blank_(call.options<Attributes>().blank_among(classes_)),
      refused_(call.options<Attributes>().blank_is_label ? -1 : blank_),
      padding_(call.options<Attributes>().padding()),
      blank_pads_(call.options<Attributes>().blank.has_value()),
      data_lengths_(Lengths::of_data(call, kDataLengths)),
      label_lengths_(label_lengths_of(call)),
      bad_label_(call.reporter(ErrorKind::value,
                               "label {} of sample {}, at position {}, is not one of the classes 0 to {}")),
      blank_in_label_(call.reporter(ErrorKind::value, "label {} of sample {}, at position {}, is the blank")),
      after_padding_(
          call.reporter(ErrorKind::value,
                        "label {} of sample {}, at position {}, follows the padding at position {}; pass "
                        "label_lengths, or check which class is the blank")),
      wrong_total_(
          call.reporter(ErrorKind::value, "the label lengths add up to {}, but there are {} concatenated labels")),
      too_long_(call.reporter(ErrorKind::value, "label length {} of sample {} is above max_label_length, {}")) {
  if (call.options<Attributes>().wildcard == classes_) ++classes_;
}

void Targets::find_spans_on_cpu(LabelSpan* spans) {
  if (!needs_spans()) return;
  if (is_concatenated()) {
    place(0, samples_, 0, sum_lengths(0, samples_), spans);
  } else {
    for (int sample = 0; sample < samples_; ++sample)
      spans[sample] = span_to_padding(sample, find_ends(sample, 0, 1));
  }
  spans_ = spans;
}

void check_data(const ViewCall& call) {
  const ArrayView& data = call.input(kData);
  if (data.ndim() != 3 || data.shape()[2] == 0) {
    fail(ErrorKind::value,
         "expected data of shape (frames, samples, classes), with the blank among the classes; got {}",
         data.shape());
  }
  if (!is_floating(data.dtype())) fail(ErrorKind::type, "expected floating data, got {}", data.dtype());
  check_extents(data.shape());
}

void check_lengths(const ViewCall& call, std::size_t input, const char* name, std::optional<bool> flag) {
  check_length_flag(flag, call.has_input(input), name);
  if (!call.has_input(input)) return;
  const Shape expected{call.input(kData).shape()[1]};
  if (call.input(input).shape() != expected) {
    fail(ErrorKind::value, "expected {} of shape {}, one for each sample, got {}", name, expected,
         call.input(input).shape());
  }
  if (call.input(input).dtype() == DType::bool_) fail(ErrorKind::type, "expected integers in {}, got bool", name);
}

void infer_targets(Inference& call) {
  const auto& options = call.options<Attributes>();
  check_data(call);
  check_labels(call);
  check_lengths(call, kDataLengths, "data_lengths", options.use_data_lengths);
  check_lengths(call, kLabelLengths, "label_lengths", options.use_label_lengths);
  call.set_plan(longest_label(call));

  const auto is_readable = [&](Input input) { return !call.has_input(input) || call.is_on_host(input); };
  const bool frames = is_readable(kDataLengths);
  const bool lengths = is_readable(kLabelLengths);
  const bool labels = lengths && is_readable(kLabels);
  Targets targets(call);
  std::vector<LabelSpan> spans(targets.needs_spans() ? targets.samples_ : 0);
  if (targets.is_concatenated() ? lengths : labels) targets.find_spans_on_cpu(spans.data());
  for (int sample = 0; sample < targets.samples_; ++sample) {
    if (frames) targets.data_lengths_.check(sample);
    if (lengths) targets.label_lengths_.check(sample);
    if (labels) targets.check_label(sample);
  }
}

}  // namespace ndrt::detail::ctc
