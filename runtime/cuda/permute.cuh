#pragma once

// Two kernels for copies that permute axes. A copy has no formula to fuse, so they can move whole words and
// tiles of any shape, which the elementwise kernels cannot.

#include <ndrt/runtime/detail/map_gpu.cuh>

#include "runtime/strided/box_plan.h"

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

/// Moves boxes through shared memory, reading each in the source's order and writing it in the destination's.
/// All boxes have one shape, so a thread works out its places in them once, and then takes several.
template <class T>
__global__ void __launch_bounds__(BoxPlan::kMostThreads, sizeof(T) == 8 ? 1 : 2)
    box_kernel(const __grid_constant__ BoxPlan plan) {
  extern __shared__ long long shared_box[];
  T* box = reinterpret_cast<T*>(shared_box);
  constexpr int kItems = BoxPlan::kItems;
  std::int32_t in_offsets[kItems];
  std::int32_t out_offsets[kItems];
  std::uint32_t places[kItems];  // In shared memory: to fill in the low half, and to drain in the high.
#pragma unroll
  for (int k = 0; k < kItems; ++k) {
    const std::uint32_t item = smaller(threadIdx.x + k * blockDim.x, plan.volume - 1);
    const BoxPlan::Place from = plan.place(BoxPlan::kSource, item);
    const BoxPlan::Place to = plan.place(BoxPlan::kDestination, item);
    in_offsets[k] = from.offset;
    out_offsets[k] = to.offset;
    places[k] = from.shared | to.shared << 16;
  }

  T values[kItems];
  std::int32_t corner[2];
  const auto load = [&](std::uint32_t index) {
    plan.locate(index, corner);
#pragma unroll
    for (int k = 0; k < kItems; ++k)
      values[k] = static_cast<const T*>(plan.source)[corner[BoxPlan::kSource] + in_offsets[k]];
  };
  const auto is_mine = [&](int k) { return threadIdx.x + k * blockDim.x < plan.volume; };
  load(blockIdx.x);
  for (std::uint32_t index = blockIdx.x; index < plan.boxes; index += gridDim.x) {
#pragma unroll
    for (int k = 0; k < kItems; ++k) {
      if (is_mine(k)) box[places[k] & 0xffff] = values[k];
    }
    __syncthreads();
    T* out = static_cast<T*>(plan.destination) + corner[BoxPlan::kDestination];
    if (index + gridDim.x < plan.boxes) load(index + gridDim.x);
#pragma unroll
    for (int k = 0; k < kItems; ++k) {
      if (is_mine(k)) out[out_offsets[k]] = box[places[k] >> 16];
    }
    __syncthreads();
  }
}

}  // namespace ndrt::detail::cuda
