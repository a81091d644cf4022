#pragma once

// The row kernel for everything else: short lines, lines across the memory, and float64. A block copies its tile
// to shared memory in packets, works on it there an element at a time, and writes the results.

#include <cuda_pipeline_primitives.h>

#include "ops/engine/rows/gpu_piece.cuh"

namespace ndrt::detail {

/// How a tile lies in shared memory, and how the threads share it. Each element keeps its misalignment.
struct TileLayout {
  TileLayout(const RowTiling& tiling, int packet)
      : is_contiguous(tiling.columns.count.value() == 1), width(static_cast<std::uint32_t>(tiling.columns.step)) {
    const std::int64_t columns = tiling.columns.step;
    const std::int64_t positions = tiling.slabs.step * tiling.positions.step;
    // No packet holds elements of two runs.
    const std::int64_t padded = columns + packet - 1;
    pitch = static_cast<int>(is_contiguous ? columns : padded + ((tiling.shape.inner - padded) & (packet - 1)));
    const std::int64_t run = is_contiguous ? positions * columns : columns;
    const auto packets = static_cast<int>(ceil_div(run + packet - 1, packet));
    copiers = Divisor(is_contiguous ? kTileThreads : smaller(packets, kTileThreads / packet));
    runs_at_once = is_contiguous ? 1 : kTileThreads / static_cast<int>(copiers.value()) / packet * packet;
    elements = static_cast<int>(round_up(positions * pitch + packet, packet));
    const auto lines = static_cast<unsigned>(smaller<std::int64_t>(tiling.slabs.step * columns, kTileThreads));
    const int line_bits = std::bit_width(lines - 1);
    lane_bits = std::countr_zero(unsigned{kTileThreads}) - line_bits;
    lane_shift = tiling.shape.inner == 1 ? 0 : line_bits;
  }

  bool is_contiguous;  ///< The tile is one run of memory. Otherwise each position is one.
  Divisor width;
  Divisor copiers;   ///< The threads that copy one run.
  int runs_at_once;  ///< Runs that far apart have the same misalignment.
  int pitch;
  int elements;  ///< The room for one input.
  /// The bits of threadIdx.x that number the threads of a piece. The others number the lines.
  int lane_bits;
  int lane_shift;
};

template <class T, int Inputs>
struct TiledPiece {
  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    const int lanes = 1 << layout.lane_bits;
    const int step = layout.pitch << layout.lane_bits;
    int offset = lane * layout.pitch;
#pragma unroll 4
    for (int i = lane; i < count; i += lanes, offset += step)
      visit(offset, std::array<T, 1>{x[offset]}, std::array<T, 1>{Inputs > 1 ? y[offset] : T{}}, i);
  }

  template <class Results>
  __device__ void write(const Results& results) const {
    // Every thread of the piece has read the pivot by now.
    __syncwarp();
    T* to = out + lane * out_pitch;
    const std::int64_t step = out_pitch << layout.lane_bits;
    for_each([&](int offset, const auto& first, const auto& second, int i) {
      *to = rounded_to<T>(results(offset, first, second, i)[0]);
      to += step;
    });
  }

  template <class Value, class Combine>
  __device__ Value combine(Value value, const Value&, const Combine& combine, int) const {
    if (layout.lane_bits == 0) return value;
    const unsigned lowest = 1U << layout.lane_shift;
    const unsigned end = lowest << layout.lane_bits;
#pragma unroll 1
    for (unsigned distance = lowest; distance < smaller<unsigned>(end, kWarpSize); distance *= 2)
      value = combine(value, shuffle_xor(value, distance));
    if (end <= kWarpSize) return value;
    auto* shared = static_cast<Value*>(scratch);
    shared[threadIdx.x] = value;
    __syncthreads();
    const unsigned step = larger<unsigned>(lowest, kWarpSize);
    const Value* peers = shared + (threadIdx.x & ~(end - step));
    value = *peers;
#pragma unroll 1
    for (unsigned distance = step; distance < end; distance += step) value = combine(value, peers[distance]);
    __syncthreads();
    return value;
  }

  const TileLayout& layout;
  const T* x;
  const T* y;
  T* out;  ///< In the array, or over `x`.
  std::int64_t out_pitch;
  void* scratch;
  int lane;
  int count;
};

/// Starts to copy `runs` runs of `run` elements. `before` and `after` count the array's elements before `from`, and
/// from there on.
template <class T>
__device__ void load_tile(T* to, const T* from, const TileLayout& layout, std::int64_t inner, int runs, int run,
                          std::int64_t before, std::int64_t after) {
  constexpr int kWidth = kPacketWidth<T>;
  std::uint32_t own_run = threadIdx.x;
  const int own_packet = static_cast<int>(layout.copiers.peel(own_run));
  if (own_run >= layout.runs_at_once) return;
  const int step = static_cast<int>(layout.copiers.value()) * kWidth;
  const int start = own_packet * kWidth - misalignment_of(from + own_run * inner);
  const auto for_each_packet = [&](const auto& copy) {
    const T* source = from + own_run * inner;
    T* target = to + own_run * layout.pitch;
#pragma unroll 1
    for (int index = static_cast<int>(own_run); index < runs; index += layout.runs_at_once) {
#pragma unroll 1
      for (int first = start; first < run; first += step) copy(target + first, source + first);
      source += layout.runs_at_once * inner;
      target += layout.runs_at_once * layout.pitch;
    }
  };
  const auto copy_packet = [](T* target, const T* source) {
    __pipeline_memcpy_async(target, source, sizeof(uint4));
  };
  // A packet may take in neighbours of the tile, but nothing from outside the array.
  if (before >= kWidth && (runs - 1) * inner + run + kWidth <= after) return for_each_packet(copy_packet);
  for_each_packet([&](T* target, const T* source) {
    const std::int64_t first = source - from;
    if (first >= -before && first + kWidth <= after) return copy_packet(target, source);
#pragma unroll 1
    for (int k = 0; k < kWidth; ++k) {
      if (first + k >= 0 && first + k < after) target[k] = source[k];
    }
  });
}

/// One run, between places of the same misalignment.
template <class T>
__device__ void store_tile(T* to, const T* from, int count) {
  constexpr int kWidth = kPacketWidth<T>;
  const int thread = static_cast<int>(threadIdx.x);
  const int head = smaller(count, -misalignment_of(to) & (kWidth - 1));
  const int end = head + ((count - head) & -kWidth);
#pragma unroll 2
  for (int i = head + thread * kWidth; i < end; i += kTileThreads * kWidth)
    *reinterpret_cast<uint4*>(to + i) = *reinterpret_cast<const uint4*>(from + i);
  const int edge = thread < head ? thread : end + thread - head;
  if (edge < count) to[edge] = from[edge];
}

template <class T, class Op>
__global__ void __launch_bounds__(kTileThreads, sizeof(T) == 8 ? 2 : 5)
    tiled_rows_kernel(const __grid_constant__ GpuRowJob<T, Op> job, const __grid_constant__ TileLayout layout) {
  extern __shared__ uint4 tile_memory[];
  __shared__ alignas(8)
      std::byte scratch[kTileThreads * larger(sizeof(typename Op::Survey), sizeof(typename Op::Sums))];
  wait_for_earlier_kernels();
  const RowShape& shape = job.tiling.shape;
  const RowTile tile = job.tiling[job.tile_number()];
  const int runs = layout.is_contiguous ? 1 : tile.count;
  const int run = layout.is_contiguous ? tile.slabs * tile.count * tile.width : tile.width;

  T* tiles[Op::kInputs];
#pragma unroll
  for (int input = 0; input < Op::kInputs; ++input) {
    const T* from = job.in[input] + tile.offset;
    tiles[input] = reinterpret_cast<T*>(tile_memory) + input * layout.elements + misalignment_of(from);
    load_tile(tiles[input], from, layout, shape.inner, runs, run, tile.offset, shape.size() - tile.offset);
  }
  __pipeline_commit();
  const int lines = tile.slabs * tile.width;
#pragma unroll 1
  for (int line = static_cast<int>(threadIdx.x); line < lines; line += kTileThreads)
    job.prefetch_for(job.tiling.place_of(tile, line).row);
  __pipeline_wait_prior(0);
  __syncthreads();

  // Where each position is a run, neighbouring threads write neighbouring elements, and need no copy back.
  const bool is_copied_back = layout.is_contiguous && misalignment_of(job.out) == misalignment_of(job.in[0]);
  T* const out = is_copied_back ? tiles[0] : job.out + tile.offset;
  const int lane = static_cast<int>(threadIdx.x >> layout.lane_shift) & ((1 << layout.lane_bits) - 1);
  const int at_once = kTileThreads >> layout.lane_bits;
  const int own =
      static_cast<int>(layout.lane_shift == 0 ? threadIdx.x >> layout.lane_bits : threadIdx.x & (at_once - 1));
#pragma unroll 1
  for (int done = 0; done < lines; done += at_once) {
    // Threads past the last line still take part in the barriers.
    const bool has_line = done + own < lines;
    const int line = has_line ? done + own : 0;
    auto slab = static_cast<std::uint32_t>(line);
    const auto column = static_cast<int>(layout.width.peel(slab));
    const int start = static_cast<int>(slab) * tile.count * layout.pitch + column;
    const TiledPiece<T, Op::kInputs> piece{
        layout, tiles[0] + start,         tiles[Op::kInputs - 1] + start, out + start, shape.inner, scratch,
        lane,   has_line ? tile.count : 0};
    const RowPlace place = job.tiling.place_of(tile, line);
    const bool has_pivot = has_line && job.phase == RowPhase::whole;
    const T* pivot =
        !Op::kNeedsPivot || has_pivot ? piece.x : job.in[0] + (has_line ? shape.start_of(place.row) : 0);
    process_piece(job, piece, place, tile.first_position, pivot, has_line && lane == 0);
  }

  if constexpr (Op::kWrites) {
    if (job.phase == RowPhase::sum || !is_copied_back) return;
    __syncthreads();
    store_tile(job.out + tile.offset, tiles[0], run);
  }
}

}  // namespace ndrt::detail
