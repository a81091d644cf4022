// A rule's loop is compiled for float and double alone. Half types reach it through a float copy of each chunk.

#include <numeric>

#include "ops/updates/update_kernel.h"

namespace ndrt::detail {
namespace {

struct WideChunk {
  float weights[kChunkSize];
  float gradients[kChunkSize];
};

void widen(const WeightEntry& entry, const Chunk& chunk, const void* source, WideChunk& wide) {
  vectorized([&] {
    with_half_weights(entry, chunk, source, [&](const auto halves) {
      for_each_element({0, 0, chunk.count}, [halves, to = &wide](std::int64_t i) {
        to->weights[i] = halves.weight(i);
        to->gradients[i] = halves.gradient(i);
      });
    });
  });
}

void narrow(const WeightEntry& entry, const Chunk& chunk, const void* source, const WideChunk& wide) {
  vectorized([&] {
    with_half_weights(entry, chunk, source, [&](const auto halves) {
      for_each_element({0, 0, chunk.count},
                       [halves, from = &wide](std::int64_t i) { halves.set(i, from->weights[i]); });
    });
  });
}

/// Calls `work(weights, entry, chunk, rates, the chunk's number)` for each chunk, unless the step is skipped.
template <bool kWrites, class Table, class Rule, class Work>
void for_each_chunk(const Table& table, const UpdateLaunch<Rule>& launch, const Work& work) {
  parallel_for(table.chunks, grain_for(kChunkSize), [&](std::int64_t begin, std::int64_t end) {
    alignas(64) WideChunk wide;
    const void* const source = launch.source;
    for (std::int64_t i = begin; i < end; ++i) {
      const Chunk chunk = table.locate(i);
      const auto& entry = table.entries[chunk.entry];
      typename Rule::Rates rates;
      if (!launch.find_rates(entry, rates)) return;
      const auto run = [&](const auto& weights) {
        vectorized([&] { work(weights, entry, chunk, rates, table.chunks_before + i); });
      };
      if (entry.dtype == DType::float64) {
        run(ChunkWeights<double>::of(entry, chunk, source));
      } else if (entry.dtype == DType::float32) {
        run(ChunkWeights<float>::of(entry, chunk, source));
      } else {
        widen(entry, chunk, source, wide);
        run(ChunkWeights<float>{wide.weights, wide.weights, wide.gradients, nullptr});
        if (kWrites) narrow(entry, chunk, source, wide);
      }
    }
  });
}

/// In a fixed number of running sums, so that the result does not depend on alignment.
template <class Real>
double sum_squares(const Real* values, int count) {
  constexpr int kLanes = 16;
  double lanes[kLanes] = {};
  int done = 0;
  for (; done + kLanes <= count; done += kLanes) {
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += double{values[done + lane]} * values[done + lane];
  }
  for (; done < count; ++done) lanes[0] += double{values[done]} * values[done];
  return std::accumulate(lanes, lanes + kLanes, 0.0);
}

template <class Table, class Rule>
void find_trust_ratios(const Table& table, const UpdateLaunch<Rule>& launch, Squares* squares) {
  std::fill_n(squares + table.chunks_before, table.chunks, Squares{});  // For a skipped step.
  for_each_chunk<false>(
      table, launch,
      [&](const auto& weights, const auto& entry, const Chunk& chunk, const auto& rates, auto number) {
        const auto elements = launch.directions(weights, entry, chunk, rates);
        decltype(weights.weight(0)) directions[kChunkSize];
        for_each_element({0, 0, chunk.count}, [&](std::int64_t i) { directions[i] = elements.preview(i); });
        squares[number] = {sum_squares(weights.sources, chunk.count), sum_squares(directions, chunk.count)};
      });
  for (int entry = 0; entry < table.count; ++entry) {
    Squares sum{};
    for (auto [i, end] = chunks_of(table, entry); i < end; ++i)
      sum = {sum.weight + squares[i].weight, sum.direction + squares[i].direction};
    launch.trust_ratios[entry] = launch.rule.trust_ratio(std::sqrt(sum.weight), std::sqrt(sum.direction));
  }
}

}  // namespace

void update_on_cpu(const UpdateCall& call) {
  for_each_launch(call, [&]<class Rule>(const auto& table, const UpdateLaunch<Rule>& launch) {
    if constexpr (Rule::kIsLayerwise) find_trust_ratios(table, launch, squares_of(call));
    for_each_chunk<true>(table, launch,
                         [&](const auto& weights, const auto& entry, const Chunk& chunk, const auto& rates,
                             std::int64_t) { launch.update(weights, entry, chunk, rates); });
  });
}

}  // namespace ndrt::detail
