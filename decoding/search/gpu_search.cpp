#include "decoding/search/gpu_search.h"

#include <ndrt/ops/ctc.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/indexing.h>
#include <ndrt/ops/joining.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/views.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "decoding/search/gpu_kernels.h"
#include "decoding/search/word_times.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail::beam {
namespace {

/// Nodes and a frame's candidates are counted in ints.
constexpr std::int64_t kMostCount = std::int64_t{1} << 30;

void infer_search(Inference& call) {
  const auto& job = call.options<GpuJob>();
  const std::int64_t samples = call.input(kFrames).shape()[1];
  call.output({samples, job.n_best, sizeof(GpuResult)}, DType::uint8);
  call.output({samples, job.n_best, job.longest}, DType::int32);
  call.output({samples, job.longest, job.most_labels + 1, sizeof(Emission)}, DType::uint8);
  call.output({samples, 1 + std::int64_t{job.longest} * job.pruning.width, sizeof(Node)}, DType::uint8);
  const std::int64_t prefixes = kBeamsPerBlock * std::int64_t{job.pruning.width};
  call.output({samples, prefixes > kMostSharedPrefixes ? prefixes : 0, sizeof(Prefix)}, DType::uint8);
}

constexpr OpDef kSearch = {
    .name = "ctc_beam_search",
    .inputs = {{.name = "emissions"},
               {.name = "frames", .index = true},
               {.name = "tokens"},
               {.name = "bytes", .optional = true},
               {.name = "lexicon", .optional = true},
               {.name = "hotwords", .optional = true}},
    .options = describe_options<GpuJob>(),
    .infer = infer_search,
#if NDRT_WITH_CUDA
    .gpu = launch_search,
#endif
    .constant = true,
    .dense_outputs = true,
    .several_outputs = true,
    .error_name = "BeamSearch",
};

/// Undefined for an empty table.
template <class Table>
NDArray upload(const Table& table, Context context) {
  const std::span bytes = std::as_bytes(std::span(table));
  if (bytes.empty()) return {};
  return copy_from_host(bytes.data(), bytes.size(), DType::uint8, {std::ssize(bytes)}, context);
}

std::vector<NDArray> tables_on(const Decoder& decoder, Context context) {
  const std::lock_guard held(decoder.uploads_mutex);
  std::vector<NDArray>& tables = decoder.uploads[context.device_id()];
  if (tables.empty()) {
    tables = {upload(decoder.vocabulary.tokens, context), upload(decoder.vocabulary.bytes, context),
              upload(decoder.lexicon, context)};
  }
  return tables;
}

GpuJob gpu_job_of(const Job& job, Context context, std::int64_t longest) {
  const std::int64_t classes = job.frame_rule.classes;
  // A frame's probabilities sum to 1, so few can reach the floor.
  const auto most_labels = static_cast<std::int64_t>(
      std::min(static_cast<double>(classes), 1 + 1.01 * std::exp(-double{job.frame_rule.floor})));
  // A beam that is meant to prune nothing needs no more room than there are sequences.
  std::int64_t width = 1;
  for (std::int64_t frame = 0; frame < longest && width < job.pruning.width; ++frame)
    width = 1 + width * (classes - 1);
  width = std::min<std::int64_t>(width, job.pruning.width);
  if (std::max(longest, most_labels + 1) > kMostCount / width) {
    fail(ErrorKind::value,
         "BeamSearch: on a GPU, beam_width times the frames or the classes may be at most 2^30, got {} times {}",
         width, std::max(longest, most_labels + 1));
  }
  GpuJob made{job.scorer, job.ngrams, job.frame_rule, job.pruning};
  if (job.decoder->model) made.ngrams.view = ngram_view(*job.decoder->model, context);
  made.pruning.width = static_cast<std::int32_t>(width);
  made.n_best = std::min(job.n_best, made.pruning.width);
  made.longest = static_cast<std::int32_t>(longest);
  made.most_labels = static_cast<std::int32_t>(most_labels);
  return made;
}

/// The emissions as `ctc_align` takes them. Like the search, it is to read them as float32.
NDArray logits_of(const Job& job, const NDArray& emissions) {
  if (!job.frame_rule.detects_probabilities && emissions.dtype() != DType::float64) return emissions;
  NDArray wide = emissions.astype(DType::float32);
  if (!job.frame_rule.detects_probabilities) return wide;
  const NDArray is_near_one = abs(sum(wide, 2) - 1) < FrameRule::kTolerance;
  return where(expand_dims(logical_and(is_near_one, min(wide, 2) >= 0), 2), log(wide), wide);
}

/// Aligns every sample's hypothesis of one rank.
void align_rank(const Job& job, const NDArray& logits, const std::vector<std::int64_t>& frames, std::size_t rank,
                std::vector<Hypotheses>& results) {
  const std::int64_t samples = std::ssize(results);
  std::vector<std::int64_t> lengths;
  for (const Hypotheses& own : results) lengths.push_back(rank < own.size() ? std::ssize(own[rank].labels) : 0);
  const std::int64_t longest = std::ranges::max(lengths);
  if (longest == 0) return;
  std::vector<std::int32_t> labels(samples * longest, -1);
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    if (lengths[sample] > 0) std::ranges::copy(results[sample][rank].labels, labels.begin() + sample * longest);
  }
  const CtcAlignment alignment = ctc_align(logits, array(labels, {samples, longest}, cpu()),
                                           {.data_lengths = array(frames, cpu()),
                                            .label_lengths = array(lengths, cpu()),
                                            .blank = job.frame_rule.blank});
  const std::vector<std::int64_t> spans = alignment.spans.to_vector<std::int64_t>();
  const std::vector<float> means = alignment.label_scores.to_vector<float>();
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    if (lengths[sample] == 0) continue;
    std::vector<LabelTime> times;
    for (std::int64_t i = sample * longest; i < sample * longest + lengths[sample]; ++i)
      times.push_back(
          {spans[2 * i], spans[2 * i + 1], means[i] * static_cast<double>(spans[2 * i + 1] - spans[2 * i])});
    Hypothesis& own = results[sample][rank];
    own.words = timed_words(job.decoder->vocabulary, own.labels, times);
  }
}

/// Without word times. A sample begins at its offset among the elements of `emissions`.
std::vector<Hypotheses> search(const Job& job, const NDArray& emissions, const std::vector<std::int64_t>& frames,
                               const std::vector<std::int64_t>& offsets) {
  const Context context = emissions.context();
  const GpuJob gpu_job = gpu_job_of(job, context, std::ranges::max(frames));
  const std::vector<NDArray> tables = tables_on(*job.decoder, context);
  std::vector<std::int64_t> both = frames;
  both.insert(both.end(), offsets.begin(), offsets.end());
  const std::vector<NDArray> outputs = call_op_all(kSearch,
                                                   {emissions, array(both, {2, std::ssize(frames)}, cpu()),
                                                    tables[0], tables[1], tables[2], upload(job.hotwords, context)},
                                                   gpu_job);

  const std::vector<std::uint8_t> bytes = outputs[kResults].to_vector<std::uint8_t>();
  std::vector<GpuResult> found(bytes.size() / sizeof(GpuResult));
  std::memcpy(found.data(), bytes.data(), bytes.size());
  const std::int64_t longest = std::max(std::ranges::max(found, {}, &GpuResult::length).length, 0);
  const std::vector<std::int32_t> backwards =
      outputs[kLabels][{ellipsis, Slice{0, longest}}].to_vector<std::int32_t>();

  std::vector<Hypotheses> results(frames.size());
  for (std::int64_t i = 0; i < std::ssize(found); ++i) {
    Hypotheses& own = results[i / gpu_job.n_best];
    if (found[i].health != Health::sound) {
      own = hypotheses_of(found[i].health);
    } else if (found[i].length >= 0) {
      const std::span labels(backwards.data() + i * longest, found[i].length);
      own.push_back(job.hypothesis_of(found[i].prefix, {labels.rbegin(), labels.rend()}));
    }
  }
  return results;
}

void add_word_times(const Job& job, const NDArray& emissions, const std::vector<std::int64_t>& frames,
                    std::vector<Hypotheses>& results) {
  const NDArray logits = logits_of(job, emissions);
  const std::size_t ranks = std::ranges::max_element(results, {}, &Hypotheses::size)->size();
  for (std::size_t rank = 0; rank < ranks; ++rank) align_rank(job, logits, frames, rank, results);
}

}  // namespace

std::vector<Hypotheses> search_on_gpu(const Job& job, const NDArray& emissions,
                                      const std::vector<std::int64_t>& frames) {
  if (frames.empty()) return {};
  std::vector<std::int64_t> offsets;
  for (std::int64_t sample = 0; sample < std::ssize(frames); ++sample)
    offsets.push_back(sample * emissions.strides()[1]);
  const NDArray data = emissions.detach();
  std::vector<Hypotheses> results = search(job, data, frames, offsets);
  if (job.word_times) add_word_times(job, data, frames, results);
  return results;
}

std::vector<Hypotheses> search_on_gpu(const Job& job, std::span<const NDArray> utterances) {
  std::vector<NDArray> parts;
  std::vector<std::int64_t> frames;
  std::vector<std::int64_t> offsets;
  std::int64_t elements = 0;
  for (const NDArray& emissions : utterances) {
    parts.push_back(emissions.detach());
    frames.push_back(emissions.shape()[0]);
    offsets.push_back(std::exchange(elements, elements + emissions.size()));
  }
  if (parts.size() == 1) return search_on_gpu(job, expand_dims(parts[0], 1), frames);
  const NDArray joined = concat(parts, 0);
  std::vector<Hypotheses> results = search(job, joined, frames, offsets);
  if (!job.word_times) return results;
  // Alignment takes a padded batch. Any row serves as padding, which is never read.
  const std::int64_t samples = std::ssize(frames);
  const std::int64_t longest = std::ranges::max(frames);
  std::vector<std::int64_t> rows(longest * samples);
  for (std::int64_t sample = 0, row = 0; sample < samples; ++sample) {
    for (std::int64_t frame = 0; frame < frames[sample]; ++frame) rows[frame * samples + sample] = row++;
  }
  add_word_times(job, take(joined, array(rows, {longest, samples}, cpu())), frames, results);
  return results;
}

}  // namespace ndrt::detail::beam
