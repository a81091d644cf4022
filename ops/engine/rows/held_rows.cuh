#pragma once

// The row kernel for dense lines, which it keeps in registers. blockDim.x threads share a piece: a power of two, or
// whole warps. From sm_90 on, the blocks of a cluster share a line that is too long for one.

#include "ops/engine/rows/cluster_launch.cuh"
#include "ops/engine/rows/packets.cuh"

namespace ndrt::detail {

/// Gives each thread of a piece the combination of their values. Calls with no barrier between them differ in
/// `turn`, which is 0 or 1. With `OwnBarrier`, a line does not wait for the others of its block, but few blocks fit
/// a multiprocessor.
template <bool OwnBarrier = false, class Value, class Combine>
__device__ Value combine_in_piece(Value value, const Value& identity, const Combine& combine, int turn,
                                  unsigned cluster) {
  const auto in_lanes = [&](unsigned first, unsigned end) {
#pragma unroll
    for (unsigned distance = first; distance < end; distance *= 2)
      value = combine(value, shuffle_xor(value, distance));
  };
  if (blockDim.x < kWarpSize) {
#pragma unroll 1
    for (unsigned distance = 1; distance < blockDim.x; distance *= 2)
      value = combine(value, shuffle_xor(value, distance));
    return value;
  }
  in_lanes(1, kWarpSize);
  if (blockDim.x == kWarpSize) return value;

  __shared__ Value of_warps[2][kMostClusterBlocks * kMostHeldLanes / kWarpSize];
  const unsigned lane = threadIdx.x % kWarpSize;
  const unsigned warps = blockDim.x / kWarpSize;
  Value* shared = of_warps[turn] + threadIdx.y * warps;
  if (cluster == 1) {
    if (lane == 0) shared[threadIdx.x / kWarpSize] = value;
    if constexpr (OwnBarrier) {
      asm volatile("bar.sync %0, %1;" ::"r"(threadIdx.y + 1), "r"(blockDim.x) : "memory");
    } else {
      __syncthreads();
    }
  } else {
#if __CUDA_ARCH__ >= 900
    Value* own = shared + __clusterRelativeBlockRank() * warps + threadIdx.x / kWarpSize;
    if (lane < cluster) *static_cast<Value*>(__cluster_map_shared_rank(own, lane)) = value;
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
#endif
  }
  // With few warps, each eight lanes work out the whole.
  const unsigned count = warps * cluster;
  const unsigned own = count <= 8 ? lane % 8 : lane;
  value = own < count ? shared[own] : identity;
  if (count > 8) {
#pragma unroll 1
    for (unsigned warp = own + kWarpSize; warp < count; warp += kWarpSize) value = combine(value, shared[warp]);
    in_lanes(8, kWarpSize);
  }
  in_lanes(1, 8);
  return value;
}

template <class T, int Inputs, int Packets>
class HeldPiece {
 public:
  static constexpr int kWidth = kPacketWidth<T>;

  /// Only starts the loads. All arrays have the same misalignment.
  __device__ HeldPiece(const T* const (&in)[2], T* out, std::int64_t offset, int count, int cluster = 1)
      : positions_(in[0] + offset, count), out_(out + offset), cluster_(cluster) {
    const T* const starts[] = {kept_address(in[0] + offset), kept_address(in[Inputs - 1] + offset)};
    positions_.for_each([&]<int Width>(int slot, std::integral_constant<int, Width>, int i) {
#pragma unroll
      for (int input = 0; input < Inputs; ++input) {
        if constexpr (Width > 1) {
          packets_[input][slot] = *reinterpret_cast<const uint4*>(starts[input] + i);
        } else {
          edges_[input] = starts[input][i];
        }
      }
    });
  }

  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    positions_.for_each([&]<int Width>(int slot, std::integral_constant<int, Width>, int i) {
      if constexpr (Width > 1) {
        visit(slot, unpack<T>(packets_[0][slot]), unpack<T>(packets_[Inputs - 1][slot]), i);
      } else {
        visit(slot, std::array<T, 1>{edges_[0]}, std::array<T, 1>{edges_[Inputs - 1]}, i);
      }
    });
  }

  template <class Results>
  __device__ void write(const Results& results) const {
    T* const out = kept_address(out_);
    for_each([&](int k, const auto& x, const auto& y, int i) { store_rounded(out + i, results(k, x, y, i)); });
  }

  template <class Value, class Combine>
  __device__ Value combine(const Value& value, const Value& identity, const Combine& combine, int turn) const {
    return combine_in_piece(value, identity, combine, turn, cluster_);
  }

 private:
  HeldPositions<T, Packets> positions_;
  T* out_;
  unsigned cluster_;
  uint4 packets_[Inputs][Packets];
  T edges_[Inputs];
};

/// The piece of this thread, in a tiling of dense lines. It is RowTiling's arithmetic, less what `inner` of 1
/// spares.
struct DensePiece {
  __device__ DensePiece(const RowTiling& tiling, std::uint32_t tile) {
    const std::uint32_t position = tiling.positions.count.peel(tile);
    const std::int64_t own = std::uint64_t{tiling.slabs.count.peel(tile)} * blockDim.y + threadIdx.y;
    // Threads past the last line still take part in the barriers.
    const bool has_line = own < tiling.shape.outer;
    const std::int64_t within = std::uint64_t{position} * static_cast<std::uint32_t>(tiling.positions.step);
    place = {has_line ? own : 0, tile * tiling.positions.count.value() + position};
    first = tile * tiling.shape.length + within;
    row_start = place.row * tiling.shape.length;
    offset = row_start + within + tile * (tiling.shape.outer * tiling.shape.length);
    count = has_line ? tiling.positions.length_of(position) : 0;
  }

  RowPlace place;
  std::int64_t first;
  std::int64_t row_start;
  std::int64_t offset;
  int count;
};

template <class T, class Op>
__global__ void __launch_bounds__(kMostHeldLanes, 2)
    held_rows_kernel(const __grid_constant__ GpuRowJob<T, Op> job, int cluster) {
  constexpr bool kSharesLines = Op::kSums && Op::kWrites;
  const DensePiece own(job.tiling, job.tile_number());
  wait_for_earlier_kernels();
  const HeldPiece<T, Op::kInputs, Op::kHeldBytes / 16 / Op::kInputs> piece(job.in, job.out, own.offset, own.count,
                                                                           kSharesLines ? cluster : 1);
  if (!Op::kWrites && threadIdx.x == 0) job.prefetch_for(own.place.row);
  if (kSharesLines && cluster > 1) wait_for_cluster_to_start();
  const bool leads = own.count > 0 && threadIdx.x == 0 && (cluster == 1 || own.place.part == 0);
  process_piece(job, piece, own.place, own.first, job.in[0] + own.row_start, leads);
}

/// The threads for each piece of `count` elements, or 0 if the job's lines cannot be held.
template <class T>
int held_lanes(const RowJob& job, std::int64_t count, int per_thread) {
  const int shift = misalignment_of(reinterpret_cast<const T*>(job.in[0]));
  for (const std::byte* other : {job.in[1], job.out}) {
    if (other != nullptr && misalignment_of(reinterpret_cast<const T*>(other)) != shift) return 0;
  }
  const int lanes = lanes_to_hold(count, per_thread);
  const std::int64_t packets = ceil_div(count, kPacketWidth<T>);
  // Neighbours then read whole sectors.
  if (shift == 0 && job.shape.length % kPacketWidth<T> == 0)
    return larger(lanes, packets >= 12 ? 4 : packets > 1 ? 2 : 1);
  return packets > 2 * kPacketWidth<T> ? larger(lanes, 2 * kPacketWidth<T>) : 0;
}

}  // namespace ndrt::detail
