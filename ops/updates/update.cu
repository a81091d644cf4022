#include "ops/engine/row_threads.cuh"
#include "ops/internal/array_table.cuh"
#include "ops/updates/update_kernel.h"

namespace ndrt::detail {
namespace {

template <class Work>
NDRT_INLINE void with_weights(const WeightEntry& entry, const Chunk& chunk, const void* source, const Work& work) {
  if (entry.dtype == DType::float32) return work(ChunkWeights<float>::of(entry, chunk, source));
  if (entry.dtype == DType::float64) return work(ChunkWeights<double>::of(entry, chunk, source));
  with_half_weights(entry, chunk, source, work);
}

/// A thread's loads wait for its stores, so the block first asks for all of the chunk at once.
template <int kStates>
NDRT_INLINE void prefetch_chunk(const UpdateEntry<kStates>& entry, const Chunk& chunk, const void* source) {
#ifdef __CUDA_ARCH__
  constexpr int kLineBytes = 128;
  const int offset = threadIdx.x * kLineBytes;
  const auto ask = [&](const void* array, int element_bytes) {
    if (array == nullptr || offset >= chunk.count * element_bytes) return;
    asm volatile(
        "prefetch.global.L2 [%0];" ::"l"(static_cast<const char*>(array) + chunk.begin * element_bytes + offset));
  };
  const int wide = entry.dtype == DType::float64 ? 8 : 4;
  if (offset >= kChunkSize * wide) return;
  const int own = wide == 8 || entry.dtype == DType::float32 ? wide : 2;
  ask(source != nullptr ? source : entry.weights, own);
  ask(entry.gradients, own);
  ask(entry.masters, wide);
  for (const void* state : entry.states) ask(state, wide);
#endif
}

template <class Rule>
struct UpdateChunk {
  UpdateLaunch<Rule> launch;

  NDRT_INLINE void operator()(const UpdateEntry<Rule::kStates>& entry, const Chunk& chunk, std::int64_t) const {
    prefetch_chunk(entry, chunk, launch.source);
    typename Rule::Rates rates;
    if (!launch.find_rates(entry, rates)) return;
    with_weights(entry, chunk, launch.source,
                 [&](const auto& weights) { launch.update(weights, entry, chunk, rates); });
  }
};

/// Each sum has shared memory of its own.
template <int>
struct Plus {
  __device__ double operator()(double a, double b) const { return a + b; }
};

__device__ Squares sum_in_block(Squares own) {
  return {combine_in_row(own.weight, 0.0, Plus<0>{}), combine_in_row(own.direction, 0.0, Plus<1>{})};
}

template <class Rule>
struct SquareChunk {
  UpdateLaunch<Rule> launch;
  Squares* squares;

  NDRT_INLINE Squares sum_share(const UpdateEntry<Rule::kStates>& entry, const Chunk& chunk, int thread) const {
    prefetch_chunk(entry, chunk, launch.source);
    Squares sum{};
    typename Rule::Rates rates;
    if (!launch.find_rates(entry, rates)) return sum;
    with_weights(entry, chunk, launch.source, [&](const auto& weights) {
      const auto directions = launch.directions(weights, entry, chunk, rates);
      for (int i = thread; i < chunk.count; i += kChunkThreads) {
        const double weight = weights.weight(i), direction = directions.preview(i);
        sum.weight += weight * weight;
        sum.direction += direction * direction;
      }
    });
    return sum;
  }

  __device__ void operator()(const UpdateEntry<Rule::kStates>& entry, const Chunk& chunk,
                             std::int64_t number) const {
    const Squares sum = sum_in_block(sum_share(entry, chunk, threadIdx.x));
    if (threadIdx.x == 0) squares[number] = sum;
  }
};

constexpr int kRatioThreads = 1024;

/// A block takes one entry.
template <class Table, class Rule>
__global__ void __launch_bounds__(kRatioThreads)
    trust_ratio_kernel(const __grid_constant__ Table table, Rule rule, const Squares* squares, double* ratios) {
  const auto [begin, end] = chunks_of(table, blockIdx.x);
  Squares sum{};
  for (std::int64_t i = begin + threadIdx.x; i < end; i += kRatioThreads) {
    sum.weight += squares[i].weight;
    sum.direction += squares[i].direction;
  }
  sum = sum_in_block(sum);
  if (threadIdx.x == 0) ratios[blockIdx.x] = rule.trust_ratio(std::sqrt(sum.weight), std::sqrt(sum.direction));
}

template <class Table, class Rule>
void launch_update(const UpdateCall& call, const Table& table, const UpdateLaunch<Rule>& update) {
  if constexpr (Rule::kIsLayerwise) {
    for_each_chunk_on_gpu(call.call, table, SquareChunk<Rule>{update, squares_of(call)});
    launch(trust_ratio_kernel<Table, Rule>, {static_cast<unsigned>(table.count), kRatioThreads}, call.call.stream(),
           table, update.rule, squares_of(call), update.trust_ratios);
  }
  for_each_chunk_on_gpu(call.call, table, UpdateChunk<Rule>{update});
}

}  // namespace

void update_on_gpu(const UpdateCall& call) {
  for_each_launch(call, [&](const auto& table, const auto& update) { launch_update(call, table, update); });
}

}  // namespace ndrt::detail
