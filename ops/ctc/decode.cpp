#include "ops/ctc/decode.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/views.h>
#include <ndrt/runtime/detail/cpu.h>

#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail::ctc {
namespace {

template <class Runs>
void list_runs(const Runs& runs) {
  parallel_for(runs.lengths.extent(0), grain_for(runs.places()), [&](std::int64_t begin, std::int64_t end) {
    // A copy, whose members the compiler then knows that no result overwrites.
    const Runs own = runs;
    for (auto sample = static_cast<int>(begin); sample < end; ++sample) {
      const int used = own.items(sample);
      int place = 0;
      for (int item = 0; item < used; ++item) {
        if (own.starts(sample, item)) own.write(sample, place++, item, used);
      }
      own.lengths(sample) = place;
      for (; place < own.places(); ++place) own.pad(sample, place, used);
    }
  });
}

void collapse_on_cpu(const KernelCall& call, bool is_greedy) { list_runs(Collapse(call, is_greedy)); }

template <void (*Run)(const KernelCall&, bool), bool IsGreedy>
void collapse(const KernelCall& call) {
  Run(call, IsGreedy);
}

/// Declares the spans and the scores of `shape` labels or words. Input `scores` is what is averaged.
void infer_times(Inference& call, const Shape& shape, std::size_t scores) {
  const DType dtype = call.input(scores).dtype();
  if (!is_floating(dtype)) fail(ErrorKind::type, "expected floating scores, got {}", dtype);
  if (larger(shape[0], shape[1]) > kMostExtent)
    fail(ErrorKind::value, "expected extents of at most 2^30, got shape {}", shape);
  call.convert(scores, DType::float64);
  call.output({shape[0], shape[1], 2}, DType::int64);
  call.output(shape, widened(dtype), DType::float64);
}

void infer_collapse(Inference& call) {
  constexpr std::size_t kLengths = 1 + kPathLengths;
  const Shape& shape = call.input(kData).shape();
  check_data(call);
  check_lengths(call, kLengths, "data_lengths", call.options<Attributes>().use_data_lengths);
  if (call.has_input(kLengths) && call.is_on_host(kLengths)) {
    const Lengths frames = Lengths::of_data(call, kLengths);
    for (int sample = 0; sample < shape[1]; ++sample) frames.check(sample);
  }
  call.output({shape[1], shape[0]}, DType::int64);
  call.output({shape[1]}, DType::int64);
  if (call.has_input(1 + kFrameScores)) infer_times(call, {shape[1], shape[0]}, 1 + kFrameScores);
}

constexpr OpDef kCollapse = {
    .name = "ctc_collapse",
    .inputs = {{.name = "data"},
               {.name = "best", .optional = true},
               {.name = "probabilities", .optional = true},
               kDataLengthsInput},
    .options = describe_options<Attributes>(),
    .infer = infer_collapse,
    .cpu = collapse<collapse_on_cpu, true>,
    .gpu = NDRT_IF_CUDA(collapse<collapse_on_gpu, true>),
    .constant = true,
    .error_name = "ctc_greedy_decode",
};

/// Of each frame's likeliest class.
NDArray best_probabilities(const NDArray& data, bool log_probs) {
  const NDArray highest = max(data, 2).astype(widened(data.dtype()));
  // With the highest taken off first, large logits lose no digits.
  return log_probs ? exp(highest) : exp(-logsumexp(data - expand_dims(highest, 2), 2));
}

std::vector<NDArray> decode(const NDArray& data, const NDArray& lengths, const Attributes& options) {
  // For any other data, inference has the better message.
  const bool is_fit = data.ndim() == 3 && data.shape()[2] > 0 && is_floating(data.dtype());
  return call_op_all(kCollapse,
                     {data, is_fit ? argmax(data, 2) : NDArray(),
                      is_fit && options.times ? best_probabilities(data, options.log_probs) : NDArray(), lengths},
                     options);
}

constexpr OpDef kDecode = composite<decode>({
    .name = "ctc_greedy_decode",
    .doc = "The likeliest class of each frame, with repeats and blanks dropped. It gives padded labels and their "
           "lengths.",
    .inputs = {{.name = "data"}, kDataLengthsInput},
    .options = describe_options<Attributes>(
        kBlankLabelField, kBlankField,
        field<&Attributes::times>("times", "Also gives each label's span of frames, and its mean probability."),
        field<&Attributes::log_probs>("log_probs", "The data is log-probabilities, and not logits.")),
    .constant = true,
    .several_outputs = true,
});

void infer_tokens(Inference& call) {
  const Shape& shape = call.input(kPath).shape();
  if (shape.size() != 2 || call.input(kFrameScores).shape() != shape) {
    fail(ErrorKind::value, "expected a path and its scores of one shape, (samples, frames); got {} and {}", shape,
         call.input(kFrameScores).shape());
  }
  call.output(shape, DType::int64);
  call.output({shape[0]}, DType::int64);
  infer_times(call, shape, kFrameScores);
}

constexpr OpDef kMergeTokens = {
    .name = "ctc_merge_tokens",
    .doc =
        "The labels of a path (samples, frames), in which a negative class is a blank too. It gives them padded, "
        "their lengths, and each one's span of frames and mean score.",
    .inputs = {{.name = "path", .index = true}, {.name = "frame_scores"}},
    .options = describe_options<Attributes>(field<&Attributes::blank>(
        "blank", "The blank's class, and labels are then padded with -1. Without it, both are 0.")),
    .infer = infer_tokens,
    .cpu = collapse<collapse_on_cpu, false>,
    .gpu = NDRT_IF_CUDA(collapse<collapse_on_gpu, false>),
    .constant = true,
    .several_outputs = true,
};

void infer_words(Inference& call) {
  const Shape& shape = call.input(kWordLabels).shape();
  const ArrayView& spans = call.input(kLabelSpans);
  if (shape.size() != 2 || spans.shape() != Shape{shape[0], shape[1], 2} ||
      call.input(kLabelScores).shape() != shape) {
    fail(ErrorKind::value,
         "expected labels (samples, length), spans (samples, length, 2) and scores (samples, length); got {}, {} "
         "and "
         "{}",
         shape, spans.shape(), call.input(kLabelScores).shape());
  }
  if (call.has_input(kWordStarts) && call.input(kWordStarts).shape() != shape) {
    fail(ErrorKind::value, "expected word_starts of the labels' shape {}, got {}", shape,
         call.input(kWordStarts).shape());
  }
  if (!call.has_input(kWordStarts) && !call.options<WordAttributes>().separator)
    fail(ErrorKind::value, "give the class of the separator between words, or word_starts");
  call.convert(kLabelSpans, DType::int64);
  call.output(spans.shape(), DType::int64);
  call.output({shape[0]}, DType::int64);
  infer_times(call, shape, kLabelScores);
}

constexpr OpDef kMergeWords = {
    .name = "ctc_merge_words",
    .doc =
        "Joins labels into words, which end at a separator, and before a label whose `word_starts` is not 0. It "
        "gives each word's span of labels, the numbers of words, and each word's span of frames and mean score.",
    .inputs = {{.name = "label", .index = true},
               {.name = "spans", .index = true},
               {.name = "label_scores"},
               {.name = "word_starts", .optional = true, .index = true}},
    .options = describe_options<WordAttributes>(
        field<&WordAttributes::separator>("separator", "The class that stands between words.")),
    .infer = infer_words,
    .cpu = [](const KernelCall& call) { list_runs(JoinWords(call)); },
    .gpu = NDRT_IF_CUDA(join_words_on_gpu),
    .constant = true,
    .several_outputs = true,
};

}  // namespace
}  // namespace detail::ctc

namespace detail {
OpList ctc_decode_ops() { return {&ctc::kDecode, &ctc::kMergeTokens, &ctc::kMergeWords}; }
}  // namespace detail

CtcDecoding ctc_greedy_decode(const NDArray& data, const CtcOptions& options) {
  const std::vector<NDArray> results =
      call_op_all(detail::ctc::kDecode, {data, options.data_lengths}, detail::ctc::Attributes::of(options));
  return {results[0], results[1]};
}

CtcTokens ctc_greedy_decode_with_times(const NDArray& data, const CtcOptions& options) {
  auto attributes = detail::ctc::Attributes::of(options);
  attributes.times = true;
  const std::vector<NDArray> results = call_op_all(detail::ctc::kDecode, {data, options.data_lengths}, attributes);
  return {results[0], results[1], results[2], results[3]};
}

CtcTokens ctc_merge_tokens(const NDArray& path, const NDArray& frame_scores, std::optional<std::int64_t> blank) {
  const std::vector<NDArray> results =
      call_op_all(detail::ctc::kMergeTokens, {path, frame_scores}, detail::ctc::Attributes{.blank = blank});
  return {results[0], results[1], results[2], results[3]};
}

CtcWords ctc_merge_words(const NDArray& labels, const NDArray& spans, const NDArray& label_scores,
                         const CtcWordOptions& options) {
  const std::vector<NDArray> results =
      call_op_all(detail::ctc::kMergeWords, {labels, spans, label_scores, options.word_starts},
                  detail::ctc::WordAttributes{options.separator});
  return {results[0], results[1], results[2], results[3]};
}

}  // namespace ndrt
