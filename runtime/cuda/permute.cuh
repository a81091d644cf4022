#pragma once

// Two kernels for copies that permute axes. A copy has no formula to fuse, so they can move whole words and
// tiles of any shape, which the elementwise kernels cannot.

#include <ndrt/runtime/detail/map_gpu.cuh>

#include "runtime/strided/sheet_plan.h"

namespace ndrt::detail::cuda {

/// Transposes a tile of 32 x 32 squares, each `Side` elements a side. A square's rows move as single words, and it
/// is turned in registers. The plan is a tiled one, and both extents are multiples of `Side`.
template <class T, int Side>
__global__ void __launch_bounds__(kMapThreads) transpose_kernel(const __grid_constant__ GpuPlan plan) {
  using Word = Packet<T, Side>;
  constexpr int kEdge = 32 * Side;
  constexpr int kWarps = kMapThreads / 32;
  __shared__ Word words[Side][32][33];
  std::int32_t offsets[2];
  plan.locate(blockIdx.x, 2, offsets);
  std::uint32_t tile = blockIdx.x;
  const int columns = plan.axes[0].extent.value() - plan.axes[2].extent.peel(tile) * kEdge;
  const int rows = plan.axes[1].extent.value() - plan.axes[3].extent.peel(tile) * kEdge;
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;

  const T* in = static_cast<const T*>(plan.data[1]) + offsets[1] + lane * Side;
  Word squares[32 / kWarps][Side];
#pragma unroll
  for (int k = 0; k < 32 / kWarps; ++k) {
    const int column = (warp + k * kWarps) * Side;
#pragma unroll
    for (int i = 0; i < Side; ++i) {
      squares[k][i] = column < columns && lane * Side < rows
                          ? *reinterpret_cast<const Word*>(in + (column + i) * plan.axes[0].strides[1])
                          : Word{};
    }
  }
#pragma unroll
  for (int k = 0; k < 32 / kWarps; ++k) {
#pragma unroll
    for (int j = 0; j < Side; ++j) {
      Word turned;
#pragma unroll
      for (int i = 0; i < Side; ++i) turned.items[i] = squares[k][i].items[j];
      words[j][lane][warp + k * kWarps] = turned;
    }
  }
  __syncthreads();

  T* out = static_cast<T*>(plan.data[0]) + offsets[0] + lane * Side;
#pragma unroll
  for (int k = 0; k < kEdge / kWarps; ++k) {
    const int row = warp + k * kWarps;
    if (row < rows && lane * Side < columns)
      *reinterpret_cast<Word*>(out + row * plan.axes[1].strides[0]) = words[row % Side][row / Side][lane];
  }
}

/// Starts to copy `from[offsets[i]]` to `to[i]`, for every `step`-th i from `first` up to `end`.
template <class T>
__device__ void stage_elements(T* to, const T* from, const int* offsets, int first, int end, int step) {
  if constexpr (sizeof(T) >= 4) {
#pragma unroll 4
    for (int i = first; i < end; i += step) start_staging(to + i, from + offsets[i]);
  } else {
    // Narrow elements pass through registers, so several must be loaded before the first is stored.
    constexpr int kAtOnce = 12;
    for (; first < end; first += kAtOnce * step) {
      T values[kAtOnce];
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) values[k] = from[offsets[smaller(first + k * step, end - 1)]];
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        if (first + k * step < end) to[first + k * step] = values[k];
      }
    }
  }
}

/// Moves a tile of a SheetPlan through shared memory. It is read an element at a time, by tables of its columns'
/// and rows' offsets, and written in aligned packets.
template <class T>
__global__ void __launch_bounds__(SheetPlan::kThreads) sheet_kernel(const __grid_constant__ SheetPlan plan) {
  constexpr int kThreads = SheetPlan::kThreads;
  constexpr int N = 16 / sizeof(T);
  extern __shared__ uint4 staged_tiles[];
  const int tile_rows = plan.tile_rows.value();
  int* row_sources = reinterpret_cast<int*>(staged_tiles);
  int* row_destinations = row_sources + tile_rows;
  int* column_sources = row_destinations + tile_rows;
  T* tile = reinterpret_cast<T*>(staged_tiles) + plan.table_bytes / sizeof(T);

  std::uint32_t band = blockIdx.x;
  const std::uint32_t in_band = plan.band_width.peel(band);
  const int first_row = plan.band_height.peel(band) * tile_rows;
  const int unskewed = (band * plan.band_width.value() + in_band) * plan.tile_columns;
  const int first_column = larger(unskewed - plan.most_skew, 0);
  const int columns = smaller(unskewed + plan.tile_columns, plan.columns.size) - first_column;
  const int rows = smaller(tile_rows, plan.rows.size - first_row);
  for (int i = threadIdx.x; i < rows + columns; i += kThreads) {
    std::int32_t offsets[2];
    if (i < rows) {
      plan.rows.locate(first_row + i, offsets);
      row_destinations[i] = offsets[SheetPlan::kDestination];
      row_sources[i] = offsets[SheetPlan::kSource];
    } else {
      plan.columns.locate(first_column + i - rows, offsets);
      column_sources[i - rows] = offsets[SheetPlan::kSource];
    }
  }
  follow_earlier_kernel();
  if (columns <= 0) return;
  __syncthreads();

  const int step = plan.run.value() * plan.runs_at_once;
  for (int slot = threadIdx.x; slot < step * tile_rows; slot += kThreads) {
    std::uint32_t run = slot;
    const int in_run = plan.run.peel(run);
    const int row = plan.tile_rows.peel(run);
    if (row >= rows) continue;
    const T* from = static_cast<const T*>(plan.source) + row_sources[row];
    stage_elements(tile + row * plan.pitch, from, column_sources, run * plan.run.value() + in_run, columns, step);
  }
  finish_staging();

#pragma unroll 2
  for (int item = threadIdx.x; item < rows * static_cast<int>(plan.packets_in_row.value()); item += kThreads) {
    std::uint32_t row = item;
    const int packet = plan.packets_in_row.peel(row);
    T* line = static_cast<T*>(plan.destination) + row_destinations[row];
    const int skew = reinterpret_cast<std::uintptr_t>(line) / sizeof(T) & plan.most_skew;
    const int column = unskewed - skew + packet * N;
    if (column >= plan.columns.size) continue;
    PacketWords<T, N>::gather_shared(tile + (static_cast<int>(row) * plan.pitch + column - first_column), 1, 0, 0)
        .store(line + column, items_inside<N>(column, plan.columns.size));
  }
}

}  // namespace ndrt::detail::cuda
