#include <ndrt/decoding/beam_search.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>

#include "decoding/search/cpu_search.h"
#include "decoding/search/gpu_search.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail::beam {

struct Stream {
  Stream(std::shared_ptr<const Decoder> decoder, const SearchOptions& options)
      : job(std::move(decoder), options), search(job) {}

  Job job;
  CpuSearch search;
  bool is_inside_chunk = false;
};

namespace {

/// Fewer frames than this are not worth waking a thread for.
constexpr std::int64_t kFramesPerThread = 128;

void check_emissions(const NDArray& emissions, int axes, const Job& job) {
  if (emissions.ndim() != axes) {
    fail(ErrorKind::value, "BeamSearch: expected emissions of shape {}, got {}",
         axes == 2 ? "(frames, classes)" : "(frames, samples, classes)", emissions.shape());
  }
  if (!is_floating(emissions.dtype()))
    fail(ErrorKind::type, "BeamSearch: expected emissions of a floating type, got {}", emissions.dtype());
  if (emissions.shape()[axes - 1] != job.frame_rule.classes) {
    fail(
        ErrorKind::value,
        "BeamSearch: the emissions, of shape {}, have {} classes, but the vocabulary has {} tokens, with the blank",
        emissions.shape(), emissions.shape()[axes - 1], job.frame_rule.classes);
  }
}

std::vector<std::int64_t> checked_lengths(const NDArray& lengths, const Shape& shape) {
  std::vector<std::int64_t> frames(shape[1], shape[0]);
  if (!lengths.defined()) return frames;
  if (lengths.ndim() != 1 || lengths.size() != shape[1]) {
    fail(ErrorKind::value,
         "BeamSearch: emissions of shape {} are (frames, samples, classes), so expected {} lengths, got shape {}",
         shape, shape[1], lengths.shape());
  }
  const std::vector<double> given = lengths.to_vector<double>();
  for (std::size_t sample = 0; sample < given.size(); ++sample) {
    const double length = given[sample];
    if (!(length >= 0 && length <= static_cast<double>(shape[0])) || length != std::floor(length)) {
      fail(ErrorKind::value, "BeamSearch: the length of sample {} is {}, expected a whole number from 0 to {}",
           sample, length, shape[0]);
    }
    frames[sample] = static_cast<std::int64_t>(length);
  }
  return frames;
}

/// The same elements, where the CPU can read them.
NDArray on_host(const NDArray& emissions) {
  NDArray local = emissions.context().is_gpu() ? emissions.detach().copyto(cpu()) : emissions;
  local.wait_to_read();
  return local;
}

bool runs_on_gpu(const NDArray& emissions, const Job& job) {
  return emissions.context().is_gpu() && !job.decoder->callback.score;
}

std::vector<Hypotheses> search_on_cpu(const Job& job, const std::vector<Rows>& utterances) {
  // The longest go first, so that the threads end together.
  std::vector<std::size_t> order(utterances.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](std::size_t sample) { return utterances[sample].frames; });
  std::int64_t frames = 0;
  for (const Rows& rows : utterances) frames += rows.frames;
  const std::int64_t most_threads = job.decoder->callback.score ? 1 : 1 + frames / kFramesPerThread;

  std::vector<Hypotheses> results(utterances.size());
  std::atomic<std::size_t> next = 0;
  parallel_for(std::min(most_threads, std::ssize(utterances)), 1, [&](std::int64_t, std::int64_t) {
    for (std::size_t i = next++; i < order.size(); i = next++) {
      CpuSearch search(job);
      search.feed(utterances[order[i]]);
      results[order[i]] = search.hypotheses();
    }
  });
  return results;
}

}  // namespace
}  // namespace detail::beam

using namespace detail::beam;

BeamSearch::BeamSearch(const std::vector<std::string>& tokens, const DecoderOptions& options)
    : decoder_(std::make_shared<const Decoder>(tokens, options)) {}

Hypotheses BeamSearch::decode(const NDArray& emissions, const SearchOptions& options) const {
  return std::move(decode_each({&emissions, 1}, options)[0]);
}

std::vector<Hypotheses> BeamSearch::decode_batch(const NDArray& emissions, const NDArray& lengths,
                                                 const SearchOptions& options) const {
  const Job job(decoder_, options);
  check_emissions(emissions, 3, job);
  const std::vector<std::int64_t> frames = checked_lengths(lengths, emissions.shape());
  if (runs_on_gpu(emissions, job)) return search_on_gpu(job, emissions, frames);
  const NDArray local = on_host(emissions);
  std::vector<Rows> utterances(frames.size(), Rows::of(detail::view_of(local)));
  for (std::int64_t sample = 0; sample < std::ssize(frames); ++sample) {
    utterances[sample].first = sample * local.strides()[1];
    utterances[sample].frames = frames[sample];
  }
  return search_on_cpu(job, utterances);
}

std::vector<Hypotheses> BeamSearch::decode_each(std::span<const NDArray> utterances,
                                                const SearchOptions& options) const {
  const Job job(decoder_, options);
  for (const NDArray& emissions : utterances) {
    check_emissions(emissions, 2, job);
    if (emissions.context() != utterances[0].context()) {
      detail::fail(ErrorKind::value, "BeamSearch: expected utterances on one context, got {} and {}",
                   utterances[0].context(), emissions.context());
    }
  }
  if (!utterances.empty() && runs_on_gpu(utterances[0], job)) return search_on_gpu(job, utterances);
  std::vector<NDArray> locals;
  std::vector<Rows> rows;
  for (const NDArray& emissions : utterances)
    rows.push_back(Rows::of(detail::view_of(locals.emplace_back(on_host(emissions)))));
  return search_on_cpu(job, rows);
}

DecodingStream BeamSearch::stream(const SearchOptions& options) const {
  return DecodingStream(std::make_unique<Stream>(decoder_, options));
}

DecodingStream::DecodingStream(std::unique_ptr<Stream> impl) : impl_(std::move(impl)) {}
DecodingStream::DecodingStream(DecodingStream&&) noexcept = default;
DecodingStream& DecodingStream::operator=(DecodingStream&&) noexcept = default;
DecodingStream::~DecodingStream() = default;

void DecodingStream::feed(const NDArray& emissions) {
  check_emissions(emissions, 2, impl_->job);
  const NDArray local = on_host(emissions);
  if (std::exchange(impl_->is_inside_chunk, true)) {
    detail::fail(ErrorKind::state,
                 "BeamSearch: an error stopped this stream inside a chunk, so more frames would "
                 "repeat or skip some. Begin a new stream");
  }
  impl_->search.feed(Rows::of(detail::view_of(local)));
  impl_->is_inside_chunk = false;
}

Hypotheses DecodingStream::hypotheses() { return impl_->search.hypotheses(); }

}  // namespace ndrt
