// The gradient of a max pool on the CPU. One thread has a channel to itself, so it can add each output's gradient
// to its place, in order. That is less work than the gather that a GPU does.

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>

#include "ops/engine/windows/window_job.h"

namespace ndrt::detail {
namespace {

/// Some neighbouring channels of a sample. Their positions are `from` apart in `given`, and `to` apart in `out`.
template <class Real, class Position>
void unpool_channels(const WindowJob& job, const Real* given, const Position* positions, Real* out,
                     std::int64_t channels) {
  constexpr std::uint32_t kNone = sizeof(Position) == 2 ? kNoShortPosition : kNoPosition;
  const std::int64_t from = job.in.steps[2];
  const std::int64_t to = job.out.steps[2];
  const std::int64_t inputs = job.input_positions();
  const std::int64_t outputs = job.output_positions();
  if (to == channels) std::fill_n(out, outputs * channels, Real{0});
  for (std::int64_t i = 0; to != channels && i < outputs; ++i) std::fill_n(out + i * to, channels, Real{0});
  const auto add = [=](std::int64_t source, std::int64_t lane) {
    if (positions[source] < kNone) out[positions[source] * to + lane] += given[source];
  };
  for (std::int64_t i = 0; channels == 1 && i < inputs; ++i) add(i * from, 0);
  for (std::int64_t i = 0; channels > 1 && i < inputs; ++i) {
    for (std::int64_t lane = 0; lane < channels; ++lane) add(i * from + lane, lane);
  }
}

template <class Real>
void unpool(const WindowJob& job) {
  const bool is_across = job.in.channel == 1 && job.out.channel == 1;
  // Threads share the channels of a sample only if there are too few samples, and then in whole cache lines.
  const auto parts = ceil_div<std::int64_t>(num_threads(), job.samples);
  const std::int64_t block = is_across ? round_up(ceil_div(job.channels, parts), 16) : 1;
  const std::int64_t blocks = ceil_div(job.channels, block);
  const std::int64_t work = block * (4 * job.input_positions() + job.output_positions());
  parallel_for(job.samples * blocks, grain_for(work), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t item = begin; item < end; ++item) {
      const std::int64_t sample = item / blocks;
      const std::int64_t channel = item % blocks * block;
      const std::int64_t offset = sample * job.in.sample + channel * job.in.channel;
      const auto run = [&](const auto* positions) {
        unpool_channels(job, reinterpret_cast<const Real*>(job.in.data) + offset, positions + offset,
                        reinterpret_cast<Real*>(job.out.data) + sample * job.out.sample + channel * job.out.channel,
                        std::min(block, job.channels - channel));
      };
      job.positions != nullptr ? run(job.positions) : run(job.short_positions);
    }
  });
}

}  // namespace

void unpool_on_cpu(const WindowJob& job) { job.dtype == DType::float64 ? unpool<double>(job) : unpool<float>(job); }

}  // namespace ndrt::detail
