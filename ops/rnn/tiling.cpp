#include "ops/rnn/tiling.h"

#include <algorithm>
#include <climits>
#include <cmath>

namespace ndrt::detail::rnn::tiled {
namespace {

/// Nothing if the GPU or the workspace is too small, or if the kernel's 32-bit indices are.
std::optional<Tiling> tile(const Problem& problem, int group_size, int groups, int splits, int processors,
                           int shared_bytes) {
  const std::int64_t teams = ceil_div(problem.samples, group_size * groups);
  const std::int64_t tiles = problem.directions * teams * problem.tiles();
  const std::int64_t items = tiles * splits;
  const std::int64_t chunks_per_split = ceil_div(problem.chunks(), splits);
  const int scratch = scratch_floats(problem.element_bytes, group_size);
  const int fixed_bytes = kWarps * scratch * 4 + kTurnsBytes;
  const std::int64_t counters = problem.directions * teams + (splits > 1 ? tiles : 0);
  if (splits > processors || fixed_bytes > shared_bytes || counters > kMostCounters ||
      (splits > 1 && items * groups * scratch > kMostPartialSums) || items > INT_MAX / 2 ||
      problem.tiles() > UINT16_MAX || problem.directions * problem.samples * problem.units > INT_MAX) {
    return std::nullopt;
  }
  const int resident =
      static_cast<int>(std::min<std::int64_t>(chunks_per_split, (shared_bytes - fixed_bytes) / kChunkBytes));
  // The splits of a tile wait for each other, so they must fall to different blocks at the same time.
  const int blocks = std::min(static_cast<int>(items), processors / splits * splits);
  return Tiling{.group_size = group_size,
                .groups = groups,
                .teams = static_cast<int>(teams),
                .tiles = static_cast<int>(problem.tiles()),
                .chunks = static_cast<int>(problem.chunks()),
                .splits = splits,
                .chunks_per_split = static_cast<int>(chunks_per_split),
                .resident_chunks = resident,
                .items = static_cast<int>(items),
                .blocks = blocks,
                .shared_bytes = fixed_bytes + resident * kChunkBytes};
}

// The estimates are in microseconds, and were fitted to an H100's times. They only rank the ways to scan.

constexpr double kCacheBytes = 40e6;
constexpr double kMemoryBytesPerMicrosecond = 2.7e6;

double weight_bytes(const Problem& problem) {
  return static_cast<double>(problem.directions * problem.gates * problem.units * problem.units) *
         problem.element_bytes;
}

/// How many items the busiest block has in a mean step, if lengths fall evenly from the longest.
double mean_items(const Tiling& tiling, double fill) {
  double while_falling = 0;
  for (int teams = 1; teams <= tiling.teams; ++teams)
    while_falling += ceil_div(tiling.items / tiling.teams * teams, tiling.blocks);
  return std::lerp(while_falling / tiling.teams, ceil_div(tiling.items, tiling.blocks),
                   std::max(2 * fill - 1, 0.0));
}

double tiled_step_time(const Problem& problem, const Tiling& tiling, double fill) {
  const bool is_large = tiling.group_size == kLargeGroup;
  const int samples = static_cast<int>(std::min(std::int64_t{tiling.groups} * tiling.group_size, problem.samples));
  const double items = mean_items(tiling, fill);
  const double per_chunk = problem.element_bytes == 4 ? (is_large ? 1.48 : 0.49) : (is_large ? 0.44 : 0.19);
  const double product = per_chunk * ceil_div(tiling.chunks_per_split, kWarps / tiling.groups);
  const double exchange = tiling.splits > 1 ? 0.36 + 0.015 * samples : 0;
  const std::int64_t passes =
      ceil_div(samples * problem.units_per_tile(),
               tiling.splits * kThreads * updates_at_once(problem.units_per_tile(), tiling.group_size));
  const double updates = static_cast<double>(passes) * (is_large ? 2.0 : 0.74);
  // Each group of a block fetches the chunks that are not resident. Only float32's arithmetic hides that.
  const double fetched =
      (items * tiling.chunks_per_split - tiling.resident_chunks) * ceil_div(samples, tiling.group_size);
  const double fetching = problem.element_bytes == 4 && is_large ? 0 : 0.025 * fetched;
  // Weights that the second-level cache cannot hold come from memory, once for each team.
  const double streamed =
      weight_bytes(problem) > kCacheBytes
          ? (items * tiling.chunks_per_split - tiling.resident_chunks) * tiling.blocks * kChunkBytes
          : 0;
  return items * (1.9 + exchange + updates) +
         std::max(items * product + fetching, streamed / kMemoryBytesPerMicrosecond);
}

double cublas_step_time(const Problem& problem) {
  constexpr double kHostTime = 12;
  // cuBLAS is fast on the tensor cores only if rows are multiples of 16 bytes.
  const bool is_fast = problem.element_bytes == 2 && problem.units % 8 == 0;
  const auto samples = static_cast<double>(problem.samples);
  const double terms = weight_bytes(problem) / problem.element_bytes * samples;
  const double update_bytes =
      samples * static_cast<double>(problem.directions * problem.units) * 8 * problem.element_bytes;
  const double moving = (weight_bytes(problem) + update_bytes) / kMemoryBytesPerMicrosecond;
  if (is_fast) return std::max(kHostTime, 5 + terms / 250e6 + moving);
  // Without the tensor cores, only a large product comes near the GPU's peak.
  const bool is_large = problem.element_bytes == 4 && problem.units % 4 == 0 && terms > 4e9;
  return std::max(kHostTime, is_large ? 25 + terms / 22e6 : 9 + terms / 16e6 + moving);
}

}  // namespace

std::optional<Tiling> choose_tiling(const Problem& problem, std::int64_t steps, double fill, int processors,
                                    int shared_bytes) {
  const double packing = 3 * weight_bytes(problem) / kMemoryBytesPerMicrosecond;
  double least = cublas_step_time(problem) - packing / static_cast<double>(std::max<std::int64_t>(steps, 1));
  std::optional<Tiling> best;
  for (const int group_size : {kSmallGroup, kLargeGroup}) {
    for (int groups = 1; groups <= kWarps; groups *= 2) {
      for (const int splits : {1, 2, 3, 4, 6, 8, 16}) {
        const std::optional<Tiling> tiling = tile(problem, group_size, groups, splits, processors, shared_bytes);
        if (!tiling) continue;
        if (const double time = tiled_step_time(problem, *tiling, fill); time < least) {
          least = time;
          best = tiling;
        }
      }
    }
  }
  return best;
}

}  // namespace ndrt::detail::rnn::tiled
