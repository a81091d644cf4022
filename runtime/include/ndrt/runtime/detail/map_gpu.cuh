#pragma once

#include <ndrt/runtime/detail/early_launch.cuh>
#include <ndrt/runtime/detail/gpu_plan.h>

#include <algorithm>
#include <utility>

namespace ndrt::detail {

inline constexpr int kMapThreads = 256;

/// N elements that move in one load or store.
template <class T, int N>
struct alignas(sizeof(T) * N) Packet {
  T items[N];
};

/// N values in the type in which T is computed.
template <class T, int N>
struct Values {
  Compute<T> items[N];
};

/// Input number `Slot` of a plan, and its value if it is a plain number.
template <class T, int Slot>
struct GpuInput {
  Compute<T> number;

  template <int N>
  __device__ Values<T, N> load(const GpuPlan& plan, const std::int32_t* offsets) const {
    const T* data = static_cast<const T*>(plan.data[Slot]);
    Values<T, N> values;
    if (data == nullptr || (N > 1 && plan.axes[0].strides[Slot] == 0)) {
      const Compute<T> constant = data == nullptr ? number : static_cast<Compute<T>>(data[offsets[Slot]]);
      for (int i = 0; i < N; ++i) values.items[i] = constant;
    } else {
      const auto packet = *reinterpret_cast<const Packet<T, N>*>(data + offsets[Slot]);
      for (int i = 0; i < N; ++i) values.items[i] = packet.items[i];
    }
    return values;
  }

  /// This thread's elements of a tile: position threadIdx.x % Edge of axis 0, and every kRows-th of axis 1.
  template <int Edge>
  __device__ auto load_tile(const GpuPlan& plan, const std::int32_t* offsets, int columns, int rows,
                            void* shared) const {
    constexpr int kRows = kMapThreads / Edge;
    constexpr int kItems = Edge / kRows;
    Values<T, kItems> values;
    const T* data = static_cast<const T*>(plan.data[Slot]);
    const int stride0 = plan.axes[0].strides[Slot];
    const int stride1 = plan.axes[1].strides[Slot];
    const bool transposed = stride1 != 0 && ::abs(stride1) < ::abs(stride0);
    // Neighbouring threads read along whichever axis is faster in memory.
    const int lane = threadIdx.x % Edge;
    const int line = threadIdx.x / Edge;
    const int lane_count = transposed ? rows : columns;
    const int line_count = transposed ? columns : rows;
    const int line_stride = transposed ? stride0 : stride1;
    const int start = offsets[Slot] + lane * (transposed ? stride1 : stride0) + line * line_stride;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      values.items[i] = number;
      if (data != nullptr && lane < lane_count && line + i * kRows < line_count) {
        values.items[i] = data[start + i * kRows * line_stride];
      }
    }
    if (transposed) {
      auto* tile = static_cast<Compute<T>(*)[Edge + 1]>(shared);
#pragma unroll
      for (int i = 0; i < kItems; ++i) tile[line + i * kRows][lane] = values.items[i];
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kItems; ++i) values.items[i] = tile[lane][line + i * kRows];
      __syncthreads();
    }
    return values;
  }
};

template <class Out, int N, class Functor, class... Loaded>
__device__ Packet<Out, N> apply_to_values(const Functor& functor, const Loaded&... values) {
  Packet<Out, N> result;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    result.items[i] = static_cast<Out>(static_cast<Compute<Out>>(functor(values.items[i]...)));
  }
  return result;
}

/// Each thread computes `Repeats` packets of N elements. It stores only after all its loads, which lets
/// them be in flight together.
template <class Out, int N, int Repeats, class Functor, class... Inputs>
__global__ void __launch_bounds__(kMapThreads)
    map_kernel(const __grid_constant__ GpuPlan plan, Functor functor, Inputs... inputs) {
  wait_for_earlier_kernels();
  const std::uint32_t first = blockIdx.x * (kMapThreads * Repeats) + threadIdx.x;
  if (first >= plan.size) return;
  std::int32_t offsets[Repeats][sizeof...(Inputs) + 1];
  Packet<Out, N> results[Repeats];
#pragma unroll
  for (int r = 0; r < Repeats; ++r) {
    plan.locate(first + r * kMapThreads < plan.size ? first + r * kMapThreads : first, 0, offsets[r]);
  }
#pragma unroll
  for (int r = 0; r < Repeats; ++r) {
    results[r] = apply_to_values<Out, N>(functor, inputs.template load<N>(plan, offsets[r])...);
  }
#pragma unroll
  for (int r = 0; r < Repeats; ++r) {
    if (first + r * kMapThreads < plan.size) {
      *reinterpret_cast<Packet<Out, N>*>(static_cast<Out*>(plan.data[0]) + offsets[r][0]) = results[r];
    }
  }
}

/// Each block computes one square tile, turning its transposed inputs in shared memory.
template <class Out, int Edge, int Width, class Functor, class... Inputs>
__global__ void __launch_bounds__(kMapThreads)
    map_tiled_kernel(const __grid_constant__ GpuPlan plan, Functor functor, Inputs... inputs) {
  wait_for_earlier_kernels();
  constexpr int kRows = kMapThreads / Edge;
  constexpr int kItems = Edge / kRows;
  __shared__ alignas(8) std::byte shared[Edge * (Edge + 1) * Width];
  std::int32_t offsets[sizeof...(Inputs) + 1];
  plan.locate(blockIdx.x, 2, offsets);
  std::uint32_t tile = blockIdx.x;
  const int columns = plan.axes[0].extent.value() - plan.axes[2].extent.peel(tile) * Edge;
  const int rows = plan.axes[1].extent.value() - plan.axes[3].extent.peel(tile) * Edge;

  const auto results = apply_to_values<Out, kItems>(
      functor, inputs.template load_tile<Edge>(plan, offsets, columns, rows, shared)...);

  const int column = threadIdx.x % Edge;
  const int row = threadIdx.x / Edge;
  const int start = offsets[0] + column * plan.axes[0].strides[0] + row * plan.axes[1].strides[0];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (column < columns && row + i * kRows < rows) {
      static_cast<Out*>(plan.data[0])[start + i * kRows * plan.axes[1].strides[0]] = results.items[i];
    }
  }
}

/// Rare combinations of types can do without the tuned kernels, which cost build time and megabytes.
enum class Tuning { full, general_only };

template <auto Kernel>
struct Chosen {};

template <Tuning Level, class Out, class... In, class Functor, std::size_t... I, class... Views>
void launch_map(StreamHandle stream, const Functor& functor, std::index_sequence<I...>, const ArrayView& out,
                const Views&... in) {
  constexpr int kVector = 16 / std::max({sizeof(Out), sizeof(In)...});
  constexpr int kWidth = std::max({std::size_t{1}, sizeof(Compute<In>)...});
  constexpr int kEdge = kWidth > 4 ? 32 : 64;
  constexpr int kRepeats = 4;

  const auto launch_piece = [&](GpuKernel kernel, const GpuPlan& piece) {
    const auto run = [&]<auto Kernel>(Chosen<Kernel>, std::uint32_t blocks) {
      launch_early<Kernel>({blocks, kMapThreads}, stream, piece, functor,
                           GpuInput<In, I + 1>{in.is_number() ? read_number<Compute<In>>(in) : Compute<In>{}}...);
    };
    if constexpr (Level == Tuning::full) {
      if (kernel == GpuKernel::vectorised) {
        return run(Chosen<map_kernel<Out, kVector, 1, Functor, GpuInput<In, I + 1>...>>{},
                   ceil_div(piece.size, kMapThreads));
      }
      if (kernel == GpuKernel::tiled) {
        return run(Chosen<map_tiled_kernel<Out, kEdge, kWidth, Functor, GpuInput<In, I + 1>...>>{}, piece.size);
      }
    }
    run(Chosen<map_kernel<Out, 1, kRepeats, Functor, GpuInput<In, I + 1>...>>{},
        ceil_div(piece.size, kMapThreads * kRepeats));
  };

  Plan plan({&out, &in...});
  ((plan.data[I + 1] = in.is_number() ? nullptr : plan.data[I + 1]), ...);
  for_each_gpu_piece(plan, Level == Tuning::full ? GpuKernelSet{kVector, kEdge} : GpuKernelSet{}, launch_piece);
}

/// out = functor(in...) on the GPU. The views have the dtypes of Out and In, or are numbers.
template <class Out, class... In, class Functor, class... Views>
void map_on_gpu(StreamHandle stream, const Functor& functor, const ArrayView& out, const Views&... in) {
  launch_map<Tuning::full, Out, In...>(stream, functor, std::index_sequence_for<In...>{}, out, in...);
}

}  // namespace ndrt::detail
