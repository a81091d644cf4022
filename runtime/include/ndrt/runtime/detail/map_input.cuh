#pragma once

// How each of the GPU's elementwise kernels reads an input.

#include <ndrt/runtime/detail/map_plan.h>
#include <ndrt/runtime/detail/packet.cuh>

namespace ndrt::detail {

/// Where a thread's packet lies.
template <int Operands>
struct PacketPlace {
  std::int32_t offsets[Operands];
  std::int32_t jumps[Operands];  ///< From the last element of its row to the first of the next.
  std::uint32_t row_ends;        ///< A bit for each item that is the last of a row.
  std::uint32_t inside;          ///< A bit for each item that exists.
};

/// Where a block's tile lies. Only rows that are moved back reach its first columns.
template <int Operands>
struct TilePlace {
  std::int32_t offsets[Operands];  ///< Of column 0 of the array, in the tile's first row.
  int first_column;
  int first_row;
  int columns;  ///< Up to the end of the array or the tile.
  int rows;
};

/// Where a thread's packet lies in a tile.
struct PlaceInTile {
  int row;
  std::uint32_t phase;  ///< Its column is this and a whole number of packets.
  std::uint32_t packets;
  std::uint32_t inside;
};

/// Input number `Slot` of a plan.
template <class T, int Slot>
struct GpuInput {
  Compute<T> number;  ///< All zero bits, unless the input is a plain number.

  static __device__ const T* data(const GpuPlan& plan) { return static_cast<const T*>(plan.data[Slot]); }

  /// A half type cannot hold the number, so its packet stays zero, and the number's bits are added as it is
  /// widened.
  template <int N>
  __device__ PacketWords<T, N> number_packet() const {
    if constexpr (kIsHalf<T>) {
      return {};
    } else {
      return PacketWords<T, N>::all(number);
    }
  }

  template <int N>
  __device__ Compute<T> value(const PacketWords<T, N>& packet, int i) const {
    if constexpr (kIsHalf<T>) {
      // Either way gives the same bits. The choice lets a bfloat16 take one instruction.
      const std::uint32_t bits = __float_as_uint(packet[i]);
      return __uint_as_float(i % 2 == 0 ? bits + __float_as_uint(number) : bits | __float_as_uint(number));
    } else {
      return packet[i];
    }
  }

  __device__ PacketWords<T, 1> load(const GpuPlan& plan, const std::int32_t* offsets) const {
    return data(plan) == nullptr ? number_packet<1>() : PacketWords<T, 1>::at(data(plan) + offsets[Slot]);
  }

  template <int N, int Operands>
  __device__ PacketWords<T, N> load(const MapPlan& plan, const PacketPlace<Operands>& place) const {
    using Words = PacketWords<T, N>;
    if (plan.access[Slot] == Access::number) return number_packet<N>();
    const T* first = data(plan) + place.offsets[Slot];
    const int stride = plan.axes[0].strides[Slot];
    if (plan.access[Slot] == Access::packet && place.inside == Words::kAll) return Words::at(first);
    if (stride == 0 && place.row_ends == 0) return Words::all(*first);
    return Words::gather(first, place.inside, stride, place.row_ends, place.jumps[Slot]);
  }

  /// Where the tile starts in shared memory, so that it is aligned as it is in the array.
  template <int N, int Operands>
  static __device__ int stage_origin(const MapPlan& plan, const TilePlace<Operands>& tile) {
    const auto start = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(data(plan)) / sizeof(T));
    const std::uint32_t corner = static_cast<std::uint32_t>(tile.first_column) * plan.axes[0].strides[Slot];
    return plan.tiling.stages[Slot].start + (start + tile.offsets[Slot] + corner) % N;
  }

  /// Copies the tile to shared memory, in the aligned packets that cover each column. A thread's columns are whole
  /// packets apart, so they are all aligned alike.
  template <int N, int Operands>
  static __device__ void stage(const MapPlan& plan, const TilePlace<Operands>& tile, void* shared) {
    if (plan.access[Slot] != Access::staged) return;
    const MapTiling::Stage& stage = plan.tiling.stages[Slot];
    const int step = plan.tiling.columns_at_once;
    std::uint32_t column = threadIdx.x;
    const int packet = plan.tiling.packets_in_column.peel(column);
    if (static_cast<int>(column) >= step) return;
    column += larger(-tile.first_column, 0);
    const int top = stage_origin<N>(plan, tile) + column * stage.pitch;
    const int row = packet * N - top % static_cast<std::uint32_t>(N);
    if (row >= tile.rows) return;
    const std::uint32_t along = plan.axes[0].strides[Slot];
    const int down = plan.axes[1].strides[Slot];
    std::uint32_t from = tile.offsets[Slot] + (tile.first_column + column) * along;
    T* to = static_cast<T*>(shared) + static_cast<int>(top + column / N * stage.gap);
#pragma unroll 1
    for (; static_cast<int>(column) < tile.columns; column += step, from += step * along, to += stage.step) {
      const T* first = data(plan) + static_cast<int>(from);
      if (from + row - stage.lowest < stage.packet_starts) {
        start_staging(reinterpret_cast<Packet<T, N>*>(to + row),
                      reinterpret_cast<const Packet<T, N>*>(first + row));
        continue;
      }
#pragma unroll 1
      for (int i = larger(row, 0); i < smaller(row + N, tile.rows); ++i) start_staging(to + i, first + i * down);
    }
  }

  template <int N, int Operands>
  __device__ PacketWords<T, N> load(const MapPlan& plan, const TilePlace<Operands>& tile, const PlaceInTile& place,
                                    const void* shared) const {
    using Words = PacketWords<T, N>;
    if (plan.access[Slot] == Access::number) return number_packet<N>();
    if (plan.access[Slot] == Access::staged) {
      const MapTiling::Stage& stage = plan.tiling.stages[Slot];
      const int offset = stage_origin<N>(plan, tile) + place.row + place.phase * stage.pitch +
                         place.packets * (N * stage.pitch + stage.gap);
      return Words::gather_shared(static_cast<const T*>(shared) + offset, stage.pitch, place.phase, stage.gap);
    }
    const int along = plan.axes[0].strides[Slot];
    const std::uint32_t column = tile.first_column + place.packets * N + place.phase;
    const T* first =
        data(plan) + static_cast<int>(tile.offsets[Slot] + column * along + place.row * plan.axes[1].strides[Slot]);
    if (plan.access[Slot] == Access::packet && place.inside == Words::kAll) return Words::at(first);
    return Words::gather(first, place.inside, along);
  }
};

}  // namespace ndrt::detail
