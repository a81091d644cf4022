#include <numeric>

#include "ops/engine/rows/rows_gpu.cuh"
#include "ops/moments/normalize_backward.h"

namespace ndrt::detail {
namespace {

using FloatGradient = NormalizeGradient<float>;

template <class T>
struct FusedBackward {
  static constexpr int kPackets = kFusedPerThread / kPacketWidth<T>;
  /// The shared memory in which a thread receives one row of both inputs.
  static constexpr int kStageBytes = 2 * kPackets * sizeof(uint4);

  const T* in[2];
  T* out;
  std::int64_t rows;
  int length;
  int piece_length;  ///< The share of each block of a cluster.
  unsigned cluster;
  int stages;  ///< The rows that a thread has asked for at any time.
  FloatGradient gradient;
  RowPartials<AffineGradients<float>> partials;
};

/// Adds up what the block's threads have for the same positions, and stores that as one part.
template <class T, class Positions, class Totals>
__device__ void put_part(const FusedBackward<T>& job, const Positions& positions, const Totals& totals,
                         FloatGradient::Sums* shared, RowPlace first, int count) {
  // The memory holds half of the positions at a time.
  const int half = (count + 1) / 2;
#pragma unroll 1
  for (int done = 0; done < count; done += half) {
    __syncthreads();
    positions.for_each([&]<int Width>(int slot, std::integral_constant<int, Width>, int i) {
#pragma unroll
      for (int k = 0; k < Width; ++k) {
        if (i + k >= done && i + k < done + half) shared[threadIdx.y * half + i + k - done] = totals[slot][k];
      }
    });
    __syncthreads();
    for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < half && done + i < count;
         i += blockDim.x * blockDim.y) {
      FloatGradient::Sums total{};
      for (unsigned line = 0; line < blockDim.y; ++line) total = AddEach{}(total, shared[line * half + i]);
      job.partials.put({first.row + done + i, first.part}, {}, total);
    }
  }
}

/// All gradients of layer_norm from one read. A thread takes the same positions of many rows, which must all have
/// the same misalignment, and keeps its sums for gamma and beta in registers. That leaves room for few threads, so
/// each has its next rows copied to shared memory meanwhile. Each block, or cluster, leaves one part to merge.
template <class T>
__global__ void __launch_bounds__(kMostHeldLanes, 1)
    layer_norm_backward_kernel(const __grid_constant__ FusedBackward<T> job) {
  constexpr int kPackets = FusedBackward<T>::kPackets;
  extern __shared__ uint4 stage_memory[];
  wait_for_earlier_kernels();
  const FloatGradient& op = job.gradient;
  const unsigned part = blockIdx.x / job.cluster;
  const int start = static_cast<int>(blockIdx.x % job.cluster) * job.piece_length;
  const int count = smaller(job.piece_length, job.length - start);
  const int step = static_cast<int>(gridDim.x / job.cluster * blockDim.y);
  const std::int64_t own = part * blockDim.y + threadIdx.y;
  const HeldPositions<T, kPackets> positions(job.in[0] + own * job.length + start, count);

  const auto staged = [&, first = stage_memory + threadIdx.y * blockDim.x + threadIdx.x](int stage, int input,
                                                                                         int slot) {
    return first + ((stage * 2 + input) * kPackets + slot) * kMostHeldLanes;
  };
  const auto ask_for_packets = [&](std::int64_t index, int stage) {
    if (index < job.rows) {
      if (threadIdx.x == 0) asm volatile("prefetch.global.L2 [%0];" ::"l"(op.saved + index));
      const T* const starts[] = {kept_address(job.in[0] + index * job.length + start),
                                 kept_address(job.in[1] + index * job.length + start)};
      positions.for_each([&]<int Width>(int slot, std::integral_constant<int, Width>, int i) {
        for (int input = 0; input < 2 && Width > 1; ++input)
          __pipeline_memcpy_async(staged(stage, input, slot), starts[input] + i, sizeof(uint4));
      });
    }
    __pipeline_commit();
  };
  // The rest of a row is small, and waits in registers.
  std::uint32_t edges[2] = {};
  Standardizer<float> upcoming{};
  const auto ask_for_rest = [&](std::int64_t index) {
    if (index >= job.rows) return;
    upcoming = op.saved[index];
    positions.for_each([&]<int Width>(int, std::integral_constant<int, Width>, int i) {
      for (int input = 0; input < 2 && Width == 1; ++input)
        edges[input] = load_word(job.in[input] + index * job.length + start + i);
    });
  };
#pragma unroll 1
  for (int stage = 0; stage < job.stages; ++stage) ask_for_packets(own + stage * step, stage);
  ask_for_rest(own);

  float weights[kPackets + 1][kPacketWidth<T>];
  FloatGradient::Sums totals[kPackets + 1][kPacketWidth<T>] = {};
  positions.for_each([&]<int Width>(int slot, std::integral_constant<int, Width>, int i) {
    const auto read = op.gamma.of_positions.template read<T, Width>(start + i);
#pragma unroll
    for (int k = 0; k < Width; ++k) weights[slot][k] = read[k];
  });
  if (job.cluster > 1) wait_for_cluster_to_start();

  int stage = 0;
  int turn = 0;
  // Threads past the last row still take part in the barriers.
#pragma unroll 1
  for (std::int64_t index = own; index - threadIdx.y < job.rows; index += step) {
    FloatGradient::Row row{upcoming.scale, upcoming.centre, upcoming.factor, upcoming.offset, upcoming.scale};
    float z[kPackets + 1][kPacketWidth<T>];
    float z_grads[kPackets + 1][kPacketWidth<T>];
    FloatGradient::Sums sums{};
    const auto add = [&]<std::size_t Width>(int slot, const std::array<T, Width>& x,
                                            const std::array<T, Width>& given) {
#pragma unroll
      for (std::size_t k = 0; k < Width; ++k) {
        z[slot][k] = standardizer_in(row)(x[k]);
        z_grads[slot][k] = given[k] * weights[slot][k];
        totals[slot][k] = AddEach{}(totals[slot][k], {given[k] * z[slot][k], given[k]});
        sums = AddEach{}(sums, {z_grads[slot][k] * z[slot][k], z_grads[slot][k]});
      }
    };
    __pipeline_wait_prior(job.stages - 1);
    const auto own_positions = positions.if_present(index < job.rows);
    own_positions.for_each([&]<int Width>(int slot, std::integral_constant<int, Width>, int) {
      if constexpr (Width > 1) {
        add(slot, unpack<T>(*staged(stage, 0, slot)), unpack<T>(*staged(stage, 1, slot)));
      } else {
        add(slot, std::array{from_word<T>(edges[0])}, std::array{from_word<T>(edges[1])});
      }
    });
    ask_for_packets(index + job.stages * step, stage);
    ask_for_rest(index + step);
    stage = stage + 1 < job.stages ? stage + 1 : 0;

    row = op.finish(row, combine_in_piece<true>(sums, FloatGradient::Sums{}, AddEach{}, turn ^= 1, job.cluster));
    T* const out = kept_address(job.out + index * job.length + start);
    own_positions.for_each([&]<int Width>(int slot, std::integral_constant<int, Width>, int i) {
      std::array<float, Width> results;
#pragma unroll
      for (int k = 0; k < Width; ++k) results[k] = op.from_z(row, z[slot][k], z_grads[slot][k]);
      store_rounded(out + i, results);
    });
  }
  put_part(job, positions, totals, reinterpret_cast<FloatGradient::Sums*>(stage_memory), {start, part}, count);
}

int device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&value, attribute, device);
  return value;
}

/// How many blocks, or clusters, share the rows out: a multiple of `period` that nearly fills some waves of
/// `resident`.
std::int64_t count_parts(std::int64_t resident, std::int64_t period, std::int64_t most) {
  std::int64_t filled = resident;
  while (filled % period * 10 > filled && filled + resident <= most) filled += resident;
  return larger(smaller(filled, most) / period, std::int64_t{1}) * period;
}

template <class T>
bool run_fused(const RowJob& job, const FloatGradient& gradient, const AffineGradients<float>& affine,
               std::int64_t most_parts) {
  constexpr auto kKernel = layer_norm_backward_kernel<T>;
  constexpr int kStageBytes = kMostHeldLanes * FusedBackward<T>::kStageBytes;
  constexpr int kOtherBytes = 4096;
  constexpr int kMostStages = 2;
  const RowShape& shape = job.shape;
  const auto cluster = static_cast<unsigned>(ceil_div(shape.length, kMostHeldLanes * kFusedPerThread));
  const std::int64_t piece_length =
      smaller(round_up(ceil_div(shape.length, cluster), kPacketWidth<T>), shape.length);
  const int lanes = held_lanes<T>(job, piece_length, kFusedPerThread);
  const int stages =
      smaller((device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - kOtherBytes) / kStageBytes, kMostStages);
  if (lanes == 0 || stages == 0 || (cluster > 1 && !ClusterLaunch::is_possible<kKernel>())) return false;
  const dim3 block(lanes, cluster > 1 ? 1 : kMostHeldLanes / lanes);
  const int shared_bytes = stages * kStageBytes;
  cudaFuncSetAttribute(kKernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  ClusterLaunch in_clusters(kKernel, block, cluster, job.stream, shared_bytes);
  const int resident =
      cluster > 1 ? in_clusters.resident_clusters() : device_attribute(cudaDevAttrMultiProcessorCount);
  if (resident == 0) return false;

  const std::int64_t period = kPacketWidth<T> / std::gcd<std::int64_t>(block.y * shape.length, kPacketWidth<T>);
  const std::int64_t parts = smaller(count_parts(resident, period, most_parts), ceil_div(shape.outer, block.y));
  Workspace workspace(job.workspace);
  const FusedBackward<T> fused{{reinterpret_cast<const T*>(job.in[0]), reinterpret_cast<const T*>(job.in[1])},
                               reinterpret_cast<T*>(job.out),
                               shape.outer,
                               static_cast<int>(shape.length),
                               static_cast<int>(piece_length),
                               cluster,
                               stages,
                               gradient,
                               {workspace, shape.length, larger<std::int64_t>(parts, 2)}};
  if (cluster > 1) {
    in_clusters.run(parts, fused);
  } else {
    launch_early<kKernel>({static_cast<unsigned>(parts), block, static_cast<std::size_t>(shared_bytes)}, job.stream,
                          fused);
  }
  merge_rows(job.stream, affine, fused.partials, shape.length, parts);
  return true;
}

}  // namespace

void normalize_backward_on_gpu(const KernelCall& call) {
  run_normalize_backward<RowsOnGpu>(
      call, [&]<class Gradient>(const RowJob& job, const Gradient& gradient, const auto& affine) {
        if constexpr (std::is_same_v<typename Gradient::Real, float>) {
          const auto run = job.dtype == DType::float32   ? run_fused<float>
                           : job.dtype == DType::float16 ? run_fused<float16>
                                                         : run_fused<bfloat16>;
          return run(job, gradient, affine, fused_affine_parts(call.context(), job.shape, job.dtype));
        } else {
          return false;
        }
      });
}

}  // namespace ndrt::detail
