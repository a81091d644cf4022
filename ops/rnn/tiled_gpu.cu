// Lays out the weights for the tiled scan, and starts it.

#include "ops/rnn/tiled_gpu.h"
#include "ops/rnn/tiled_kernel.cuh"

namespace ndrt::detail::rnn::tiled {
namespace {

/// How the rows and the depth of the product lie in one direction's weights.
struct Source {
  int units;
  int gates;  ///< Among the rows.
  int units_per_tile;
  int depth;
  std::int64_t row_stride;
  std::int64_t depth_stride;
};

/// The grid is (chunks, tiles, directions). It also clears the counters and the operands.
template <class Bits>
__global__ void __launch_bounds__(kChunkVectors)
    pack_kernel(const Bits* weights, Source source, const __grid_constant__ Buffers buffers) {
  constexpr int kCount = 16 / sizeof(Bits);
  weights += std::int64_t{blockIdx.z} * source.gates * source.units * source.depth;
  struct alignas(16) {
    Bits at[kCount];
  } vector;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const ChunkPosition position = position_in_chunk<sizeof(Bits)>(threadIdx.x, i);
    const int gate = position.row / source.units_per_tile;
    const int unit = blockIdx.y * source.units_per_tile + position.row % source.units_per_tile;
    const int depth = blockIdx.x * (kDepthBytes / sizeof(Bits)) + position.depth;
    const bool exists = gate < source.gates && unit < source.units && depth < source.depth;
    vector.at[i] =
        exists ? weights[(gate * source.units + unit) * source.row_stride + depth * source.depth_stride] : 0;
  }
  const std::int64_t own =
      ((std::int64_t{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * kChunkVectors + threadIdx.x;
  buffers.weights[own] = bit_cast<uint4>(vector);

  const std::int64_t threads = std::int64_t{gridDim.x} * gridDim.y * gridDim.z * kChunkVectors;
  auto* const end = reinterpret_cast<uint4*>(buffers.states);
  for (auto* zeros = reinterpret_cast<uint4*>(buffers.counters) + own; zeros < end; zeros += threads) *zeros = {};
}

/// Samples are sorted in runs of this many, which no team straddles.
constexpr int kSortedRun = 1024;
static_assert(kSortedRun % (kWarps * kLargeGroup) == 0);

__global__ void __launch_bounds__(kSortedRun) order_kernel(const __grid_constant__ Samples batch, Slot* slots) {
  __shared__ std::int64_t lengths[kSortedRun];
  const int first = blockIdx.x * kSortedRun;
  const int count = smaller(kSortedRun, static_cast<int>(batch.samples) - first);
  const int own = threadIdx.x;
  const Path path = own < count ? batch.path(first + own) : Path{};
  lengths[own] = path.length;
  __syncthreads();
  if (own >= count) return;
  int rank = 0;
  for (int i = 0; i < count; ++i) rank += lengths[i] > path.length || (lengths[i] == path.length && i < own);
  slots[first + rank] = {path, first + own};
}

template <class Pass>
bool run(const KernelCall& call, const Problem& problem, const Tiling& tiling) {
  using T = typename Pass::Stored;
  using Bits = std::conditional_t<kIsHalf<T>, std::uint16_t, std::uint32_t>;
  const auto kernel =
      tiling.group_size == kLargeGroup ? scan_kernel<Pass, kLargeGroup> : scan_kernel<Pass, kSmallGroup>;
  // A newer GPU may be running code that was compiled for an older one.
  cudaFuncAttributes compiled;
  check_start(cudaFuncGetAttributes(&compiled, kernel));
  if (compiled.ptxVersion < 80) return false;

  const Pass layer(call);
  Workspace workspace(call.workspace());
  const Buffers buffers(workspace, problem);
  const Source source{.units = static_cast<int>(problem.units),
                      .gates = Pass::kIsForward ? static_cast<int>(problem.gates) : 1,
                      .units_per_tile = static_cast<int>(problem.units_per_tile()),
                      .depth = static_cast<int>(problem.depth()),
                      .row_stride = Pass::kIsForward ? problem.units : 1,
                      .depth_stride = Pass::kIsForward ? 1 : problem.units};
  launch(pack_kernel<Bits>, {dim3(tiling.chunks, tiling.tiles, problem.directions), kChunkVectors}, call.stream(),
         reinterpret_cast<const Bits*>(layer.weights), source, buffers);
  if (layer.batch.has_lengths) {
    launch(order_kernel, {dim3(ceil_div(problem.samples, kSortedRun)), kSortedRun}, call.stream(), layer.batch,
           buffers.slots);
  }
  Processors(call).allow_all_shared_memory(kernel);
  return launch_cooperative(kernel, {dim3(tiling.blocks), kThreads, static_cast<std::size_t>(tiling.shared_bytes)},
                            call.stream(), layer, tiling, buffers);
}

template <class T>
bool run_either(const KernelCall& call, const Problem& problem, const Tiling& tiling) {
  return (problem.is_forward ? run<ForwardLayer<T>> : run<BackwardLayer<T>>)(call, problem, tiling);
}

}  // namespace

bool run(const KernelCall& call, const Problem& problem, const Tiling& tiling) {
  switch (call.input(kWeights).dtype()) {
    case DType::float16: return run_either<float16>(call, problem, tiling);
    case DType::bfloat16: return run_either<bfloat16>(call, problem, tiling);
    default: return run_either<float>(call, problem, tiling);
  }
}

std::int64_t workspace_bytes(const Problem& problem) { return Workspace::bytes_for<Buffers>(problem); }

}  // namespace ndrt::detail::rnn::tiled
