// A convolution as a product whose left factor is gathered from the input on its way to shared memory.

#include <utility>

#include "ops/convolution/gpu/warp_sums.cuh"

namespace ndrt::detail::fused {
namespace {

struct Arguments {
  const uint4* x;
  const uint4* weights;
  void* out;
  const void* residual;
  float* sums;  ///< Null, or where the second pass finds them.
  std::int64_t out_pitch;
  std::int64_t residual_pitch;
  Finish finish;
  Window window;  ///< In packets.
  Divisor channel_packets;
  Divisor column_tiles;
  Divisor groups;
  int rows;
  int filters;
  int padded_filters;
  int term_packets;
  int part_packets;
};

__device__ Source source_of_term(const Arguments& arguments, unsigned packet) {
  const unsigned channels = arguments.channel_packets.peel(packet);
  const Source source = arguments.window.peel_kernel(packet);
  return {source.offset + channels, packet == 0 ? source.mask : Window::kNowhere};
}

__device__ void end_stage() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int Later>
__device__ void wait_for_stage() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Later) : "memory");
#endif
  __syncthreads();
}

template <class T, int Index>
struct TileOf {
  static constexpr Tile kTile = [] {
    if constexpr (kIsHalf<T>) {
      return kHalfTiles[Index];
    } else {
      return kFloatTiles[Index];
    }
  }();
  static constexpr int kRows = kTile.rows;
  static constexpr int kColumns = kTile.columns;
  static constexpr int kWarpRows = kTile.warp_rows;
  static constexpr int kWarpColumns = kTile.warp_columns;
  static constexpr int kStages = kTile.stages;
  static constexpr int kThreads = 32 * kTile.warps();
  static constexpr int kStagePackets = kTile.stage_bytes(sizeof(T)) / kPacketBytes;
  /// The blocks that share a multiprocessor's registers. A thread needs its sums and some more.
  static constexpr int kResident =
      larger(65536 / kThreads / (kWarpRows * kWarpColumns / 32 + (kIsHalf<T> ? 64 : 88)), 1);
};

/// The grid has a block for each tile of each group, and for each part of the terms.
template <class T, int Index>
__global__ void __launch_bounds__(TileOf<T, Index>::kThreads, TileOf<T, Index>::kResident)
    implicit_gemm_kernel(const __grid_constant__ Arguments arguments) {
  using Own = TileOf<T, Index>;
  constexpr int kWidth = kPacketBytes / sizeof(T);
  constexpr int kLinePackets = Own::kColumns / kWidth;
  constexpr int kPitch = kLinePackets + 1;
  constexpr int kRowsAtOnce = Own::kThreads / kChunkPackets;
  constexpr int kLinesAtOnce = Own::kThreads / kLinePackets;
  using Sums = WarpSums<T, Own::kWarpRows, Own::kWarpColumns, kPitch>;
  extern __shared__ uint4 stages[];
  __shared__ Source row_sources[Own::kRows];

  const int thread = threadIdx.x;
  __builtin_assume(thread >= 0 && thread < Own::kThreads);
  unsigned tile = blockIdx.x;
  const int first_column = arguments.column_tiles.peel(tile) * Own::kColumns;
  const int group = arguments.groups.peel(tile);
  const int first_row = tile * Own::kRows;
  const int first_packet = blockIdx.y * arguments.part_packets;
  const int end_packet = smaller(first_packet + arguments.part_packets, arguments.term_packets);
  if (thread < Own::kRows) row_sources[thread] = arguments.window.of_output(first_row + thread);

  const uint4* const x = arguments.x + group * arguments.channel_packets.value();
  const int terms = arguments.term_packets * kWidth;
  const int weights_pitch = arguments.padded_filters / kWidth;
  const int own_packet = first_column / kWidth + thread % kLinePackets;
  const uint4* const weights =
      arguments.weights + (group * terms + thread / kLinePackets) * weights_pitch + own_packet;
  const int own_terms = own_packet < weights_pitch ? terms - thread / kLinePackets : 0;
  const auto fetch = [&](int packet, int stage) {
    if (packet < end_packet) {
      uint4* const a = stages + stage * Own::kStagePackets;
      const Source term = source_of_term(arguments, packet + thread % kChunkPackets);
      // A copy that follows a load from shared memory waits for it, so these loads all come first.
      Source rows[Own::kRows / kRowsAtOnce];
#pragma unroll
      for (int i = 0; i < Own::kRows / kRowsAtOnce; ++i)
        rows[i] = row_sources[i * kRowsAtOnce + thread / kChunkPackets];
#pragma unroll
      for (int i = 0; i < Own::kRows / kRowsAtOnce; ++i) {
        start_staging_or_zeros(a + (i * kRowsAtOnce + thread / kChunkPackets) * kRowPitch + thread % kChunkPackets,
                               x + (rows[i].offset + term.offset), rows[i].is_real_with(term));
      }
      uint4* const b = a + Own::kRows * kRowPitch + thread / kLinePackets * kPitch + thread % kLinePackets;
#pragma unroll
      for (int i = 0; i < kChunkPackets * kWidth; i += kLinesAtOnce) {
        const int line = packet * kWidth + i;
        start_staging_or_zeros(b + i * kPitch, weights + line * weights_pitch, line < own_terms);
      }
    }
    end_stage();
  };

  // The weights of a small batch are seldom in the cache, and do not depend on the layer before.
  if (tile == 0 && thread % 2 == 0) {
    for (int line = first_packet * kWidth; line < smaller(end_packet * kWidth, own_terms); line += kLinesAtOnce)
      prefetch(weights + line * weights_pitch);
  }
  __syncthreads();
  follow_earlier_kernel();
#pragma unroll 1
  for (int stage = 0; stage < Own::kStages - 1; ++stage) fetch(first_packet + stage * kChunkPackets, stage);

  const int lane = thread % 32;
  const int warp_row = thread / 32 / (Own::kColumns / Own::kWarpColumns) * Own::kWarpRows;
  const int warp_column = thread / 32 % (Own::kColumns / Own::kWarpColumns) * Own::kWarpColumns;
  const int row = first_row + warp_row + Sums::first_row(lane);
  const int column = first_column + warp_column + Sums::packet(lane) * kWidth;
  const int count = (arguments.rows - row + Sums::kLaneRows - 1) / Sums::kLaneRows;
  const T* const residual = static_cast<const T*>(arguments.residual) + row * arguments.residual_pitch +
                            group * arguments.filters + column;
  // The residual is on its way while the sums are made.
  if (arguments.residual != nullptr) {
#pragma unroll
    for (int i = 0; i < Sums::kOwnRows * Sums::kBlocks; ++i) {
      const int more = i % Sums::kBlocks * kFilterBlock;
      if (i / Sums::kBlocks < count && column + more < arguments.filters)
        prefetch(residual + i / Sums::kBlocks * Sums::kLaneRows * arguments.residual_pitch + more);
    }
  }

  Sums sums;
  int stage = 0;
#pragma unroll 1
  for (int packet = first_packet; packet < end_packet; packet += kChunkPackets) {
    wait_for_stage<Own::kStages - 2>();
    fetch(packet + (Own::kStages - 1) * kChunkPackets, (stage == 0 ? Own::kStages : stage) - 1);
    const uint4* const a = stages + stage * Own::kStagePackets;
    sums.add(a + warp_row * kRowPitch, a + Own::kRows * kRowPitch + warp_column / kWidth, lane,
             smaller(end_packet - packet + 1, kChunkPackets) / 2);
    stage = stage + 1 == Own::kStages ? 0 : stage + 1;
  }

#pragma unroll
  for (int block = 0; block < Sums::kBlocks; ++block) {
    const int filter = column + block * kFilterBlock;
    if (filter >= arguments.filters) break;
    const int padded_filter = group * arguments.padded_filters + filter;
    if (arguments.sums == nullptr) {
      write_results<T>(
          sums.sums[block], arguments.finish, padded_filter,
          {static_cast<T*>(arguments.out) + row * arguments.out_pitch + group * arguments.filters + filter,
           Sums::kLaneRows * arguments.out_pitch,
           arguments.residual == nullptr ? nullptr : residual + block * kFilterBlock,
           Sums::kLaneRows * arguments.residual_pitch, count});
      continue;
    }
    const int packed_filters = round_up(arguments.filters, kWidth);
    const std::int64_t pitch = arguments.groups.value() * packed_filters;
    float* const to = arguments.sums + (std::int64_t{blockIdx.y} * arguments.rows + row) * pitch +
                      group * packed_filters + filter;
#pragma unroll
    for (int i = 0; i < Sums::kOwnRows * kWidth; i += 4) {
      const float* const four = sums.sums[block][i / kWidth] + i % kWidth;
      if (i / kWidth < count)
        *reinterpret_cast<float4*>(to + i / kWidth * Sums::kLaneRows * pitch + i % kWidth) = {four[0], four[1],
                                                                                              four[2], four[3]};
    }
  }
}

Arguments arguments_for(const Call& call, const GemmPlan& plan, const GemmSizes& sizes, void* workspace) {
  const ConvolutionShape& shape = call.shape;
  const int width = kPacketBytes / itemsize(call.dtype);
  const auto narrow = [](std::int64_t value) { return static_cast<int>(value); };
  const auto& strides = call.x.strides;
  return {
      .x = static_cast<const uint4*>(call.x.data),
      .weights = static_cast<const uint4*>(call.weights),
      .out = call.out.data,
      .residual = plan.has_second_pass ? nullptr : call.residual.data,
      .sums = plan.has_second_pass ? static_cast<float*>(workspace) : nullptr,
      .out_pitch = call.out.pitch().value_or(0),
      .residual_pitch = call.residual.pitch().value_or(0),
      .finish = call.finish,
      .window = Window(shape, {strides[0] / width, strides[2] / width, strides[3] / width, strides[4] / width}),
      .channel_packets = divisor(sizes.channel_packets),
      .groups = divisor(shape.groups),
      .rows = narrow(sizes.rows),
      .filters = narrow(sizes.filters),
      .padded_filters = narrow(sizes.padded_filters),
      .term_packets = narrow(sizes.term_packets),
      .part_packets = narrow(ceil_div(sizes.chunks, plan.parts) * kChunkPackets),
  };
}

template <class T, int Index>
void launch_tiles(const Call& call, const GemmPlan& plan, void* workspace) {
  using Own = TileOf<T, Index>;
  constexpr auto kKernel = implicit_gemm_kernel<T, Index>;
  allow_shared_bytes<kKernel>(call.device, plan.most_shared_bytes);
  const GemmSizes sizes(call.shape, call.dtype);
  Arguments arguments = arguments_for(call, plan, sizes, workspace);
  arguments.column_tiles = divisor(ceil_div(sizes.filters, Own::kColumns));
  launch_following<kKernel>(
      {dim3(plan.tiles, plan.parts), Own::kThreads, static_cast<std::size_t>(plan.shared_bytes)}, call.stream,
      arguments);
}

}  // namespace

void implicit_gemm(const Call& call, const GemmPlan& plan, void* workspace) {
  visit_fused(call.dtype, [&]<class T>(T) {
    [&]<int... Index>(std::integer_sequence<int, Index...>) {
      ((plan.tile == Index ? launch_tiles<T, Index>(call, plan, workspace) : void()), ...);
    }(std::make_integer_sequence<int, kIsHalf<T> ? std::size(kHalfTiles) : std::size(kFloatTiles)>());
  });
  if (plan.has_second_pass) finish_sums(call, static_cast<const float*>(workspace), plan.parts);
}

bool has_kernels() {
  cudaFuncAttributes attributes{};
  cuda::check(cudaFuncGetAttributes(&attributes, implicit_gemm_kernel<float, 0>), "asking about a kernel");
  return attributes.ptxVersion >= 80;
}

}  // namespace ndrt::detail::fused
