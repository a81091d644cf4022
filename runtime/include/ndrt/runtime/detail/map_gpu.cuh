#pragma once

#include <ndrt/runtime/detail/early_launch.cuh>
#include <ndrt/runtime/detail/map_input.cuh>

#include <algorithm>
#include <utility>

namespace ndrt::detail {

/// Waits for the kernel ahead, and lets the blocks of the next take the places that this one's leave. They then
/// wait there, so the GPU does not stand idle between two kernels.
__device__ inline void follow_earlier_kernel() {
  wait_for_earlier_kernels();
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <auto Kernel, class... Arguments>
void launch_following(const LaunchShape& shape, StreamHandle stream, const Arguments&... arguments) {
  launch_kernel(Kernel, shape, stream, waits_by_itself<Kernel>(), arguments...);
}

template <class Out, int N, class... Inputs, class Functor, class... Packets>
__device__ PacketWords<Out, N> apply_to_packets(const Functor& functor, const Inputs&... inputs,
                                                const Packets&... packets) {
  Compute<Out> results[N];
#pragma unroll
  for (int i = 0; i < N; ++i) results[i] = static_cast<Compute<Out>>(functor(inputs.value(packets, i)...));
  return PacketWords<Out, N>::rounded(results);
}

/// Each thread computes `Repeats` elements. It stores only after all its loads, which lets them be in flight
/// together.
template <class Out, int Repeats, class Functor, class... Inputs>
__global__ void __launch_bounds__(kMapThreads)
    map_kernel(const __grid_constant__ GpuPlan plan, Functor functor, Inputs... inputs) {
  follow_earlier_kernel();
  const std::uint32_t first = blockIdx.x * (kMapThreads * Repeats) + threadIdx.x;
  if (first >= plan.size) return;
  std::int32_t offsets[Repeats][sizeof...(Inputs) + 1];
  Out results[Repeats];
#pragma unroll
  for (int r = 0; r < Repeats; ++r) {
    plan.locate(first + r * kMapThreads < plan.size ? first + r * kMapThreads : first, 0, offsets[r]);
  }
#pragma unroll
  for (int r = 0; r < Repeats; ++r) {
    results[r] = apply_to_packets<Out, 1, Inputs...>(functor, inputs..., inputs.load(plan, offsets[r])...)[0];
  }
#pragma unroll
  for (int r = 0; r < Repeats; ++r) {
    if (first + r * kMapThreads < plan.size) static_cast<Out*>(plan.data[0])[offsets[r][0]] = results[r];
  }
}

/// Each thread computes one aligned packet of the output, which may run over the ends of rows.
template <class Out, int N, class Functor, class... Inputs>
__global__ void __launch_bounds__(kMapThreads)
    map_packets_kernel(const __grid_constant__ MapPlan plan, Functor functor, Inputs... inputs) {
  follow_earlier_kernel();
  constexpr int kOperands = sizeof...(Inputs) + 1;
  const std::uint32_t first = (blockIdx.x * kMapThreads + threadIdx.x) * N;
  if (first >= plan.size) return;
  PacketPlace<kOperands> place;
  place.inside = items_inside<N>(0, plan.size - first);
  std::uint32_t row = first;
  const std::uint32_t column = plan.axes[0].extent.peel(row);
  const std::uint32_t last = plan.axes[0].extent.value() - 1;
  place.row_ends = plan.row_starts << smaller<std::uint32_t>(last - column, N) & PacketWords<Out, N>::kAll >> 1;
#pragma unroll
  for (int k = 0; k < kOperands; ++k) {
    place.offsets[k] = row * plan.axes[1].strides[k];
    place.jumps[k] = plan.axes[1].strides[k];
  }
  if (plan.rank > 2) {
    plan.locate(row, 1, place.offsets);
    if (place.row_ends != 0) plan.locate(row + 1, 1, place.jumps);
#pragma unroll
    for (int k = 0; k < kOperands; ++k) place.jumps[k] -= place.offsets[k];
  }
#pragma unroll
  for (int k = 0; k < kOperands; ++k) {
    place.jumps[k] -= last * plan.axes[0].strides[k];
    place.offsets[k] += column * plan.axes[0].strides[k];
  }
  apply_to_packets<Out, N, Inputs...>(functor, inputs..., inputs.template load<N>(plan, place)...)
      .store(static_cast<Out*>(plan.data[0]) + place.offsets[0], place.inside);
}

/// Each block computes one tile, and turns its transposed inputs in shared memory.
template <class Out, int N, class Functor, class... Inputs>
__global__ void __launch_bounds__(kMapThreads)
    map_tiles_kernel(const __grid_constant__ MapPlan plan, Functor functor, Inputs... inputs) {
  follow_earlier_kernel();
  extern __shared__ uint4 staged_tiles[];
  constexpr int kOperands = sizeof...(Inputs) + 1;
  const MapTiling& tiling = plan.tiling;
  const int width = plan.axes[0].extent.value();
  TilePlace<kOperands> tile;
  std::uint32_t index = blockIdx.x;
  const std::uint32_t in_band = tiling.band_width.peel(index);
  tile.first_row = tiling.band_height.peel(index) * tiling.rows;
  tile.first_column =
      (tiling.bands.peel(index) * tiling.band_width.value() + in_band) * tiling.columns - tiling.most_skew;
  tile.columns = smaller(tiling.columns + tiling.most_skew, width - tile.first_column);
  tile.rows = smaller<int>(tiling.rows, plan.axes[1].extent.value() - tile.first_row);
  plan.locate(index, 2, tile.offsets);
#pragma unroll
  for (int k = 0; k < kOperands; ++k) tile.offsets[k] += tile.first_row * plan.axes[1].strides[k];
  (inputs.template stage<N>(plan, tile, staged_tiles), ...);
  finish_staging();

  // A thread's rows are so far apart that all are skewed alike.
  const int lanes = 1 << tiling.lane_bits;
  const int first_row = threadIdx.x >> tiling.lane_bits;
  const int row_step = kMapThreads >> tiling.lane_bits;
  if (first_row >= tile.rows) return;
  Out* line = static_cast<Out*>(plan.data[0]) + (tile.offsets[0] + first_row * plan.axes[1].strides[0]);
  const std::uint32_t start = ~(reinterpret_cast<std::uintptr_t>(line) / sizeof(Out)) & tiling.most_skew;
  const int end = tile.first_column + smaller<int>(start + tiling.columns, tile.columns);
  PlaceInTile place{.phase = start % N, .packets = start / N + (threadIdx.x & (lanes - 1))};
#pragma unroll 1
  for (int column = tile.first_column + place.packets * N + place.phase; column < end;
       column += lanes * N, place.packets += lanes) {
    place.inside = items_inside<N>(column, width);
    Out* first = line + column;
#pragma unroll 1
    for (place.row = first_row; place.row < tile.rows; place.row += row_step) {
      apply_to_packets<Out, N, Inputs...>(functor, inputs...,
                                          inputs.template load<N>(plan, tile, place, staged_tiles)...)
          .store(first, place.inside);
      first += std::int64_t{row_step} * plan.axes[1].strides[0];
    }
  }
}

/// Rare combinations of types can do without the tuned kernels, which cost build time and megabytes.
enum class Tuning { full, general_only };

template <Tuning Level, class Out, int N, class Functor, class... Inputs>
void launch_map_plan(StreamHandle stream, const Plan& plan, const Functor& functor, const Inputs&... inputs) {
  const auto launch_piece = [&](MapKernel kernel, const MapPlan& piece) {
    // Four elements of 8 bytes keep the memory as busy as a packet does.
    if constexpr (Level == Tuning::full && N > 2) {
      if (kernel == MapKernel::packets) {
        return launch_following<map_packets_kernel<Out, N, Functor, Inputs...>>(
            {ceil_div(piece.size, kMapThreads * N), kMapThreads}, stream, piece, functor, inputs...);
      }
    }
    if constexpr (Level == Tuning::full) {
      if (kernel == MapKernel::tiles) {
        return launch_following<map_tiles_kernel<Out, N, Functor, Inputs...>>(
            {piece.size, kMapThreads, piece.tiling.shared_bytes}, stream, piece, functor, inputs...);
      }
    }
    constexpr int kRepeats = 4;
    launch_following<map_kernel<Out, kRepeats, Functor, Inputs...>>(
        {ceil_div(piece.size, kMapThreads * kRepeats), kMapThreads}, stream, static_cast<const GpuPlan&>(piece),
        functor, inputs...);
  };
  const MapLauncher launcher = [](const void* closure, MapKernel kernel, const MapPlan& piece) {
    (*static_cast<const decltype(launch_piece)*>(closure))(kernel, piece);
  };
  split_map_for_gpu(plan, Level == Tuning::full ? N : 1, launcher, &launch_piece);
}

template <Tuning Level, class Out, class... In, class Functor, std::size_t... I, class... Views>
void launch_map(StreamHandle stream, const Functor& functor, std::index_sequence<I...>, const ArrayView& out,
                const Views&... in) {
  Plan plan({&out, &in...});
  ((plan.data[I + 1] = in.is_number() ? nullptr : plan.data[I + 1]), ...);
  launch_map_plan<Level, Out, 16 / std::max({sizeof(Out), sizeof(In)...})>(
      stream, plan, functor, GpuInput<In, I + 1>{in.is_number() ? read_number<Compute<In>>(in) : Compute<In>{}}...);
}

/// out = functor(in...) on the GPU. The views have the dtypes of Out and In, or are numbers.
template <class Out, class... In, class Functor, class... Views>
void map_on_gpu(StreamHandle stream, const Functor& functor, const ArrayView& out, const Views&... in) {
  launch_map<Tuning::full, Out, In...>(stream, functor, std::index_sequence_for<In...>{}, out, in...);
}

}  // namespace ndrt::detail
