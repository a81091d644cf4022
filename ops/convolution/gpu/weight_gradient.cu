// The weight's gradient as an implicit GEMM: a row for each filter, a column for each channel at each kernel
// position, and a term for each output position. Blocks share out the terms, and their sums are added in a fixed
// order.

#include <ndrt/runtime/detail/early_launch.cuh>

#include "ops/convolution/direct_gpu.h"
#include "ops/convolution/gpu/gather.cuh"
#include "ops/convolution/gpu/weight_gradient.h"
#include "ops/convolution/gpu/winograd.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 128;
constexpr int kWarps = kThreads / 32;
constexpr int kChunk = 32;  ///< The terms that are in shared memory at once, one for each lane to fetch.
constexpr int kPitch = kChunk + 4;

struct Arguments {
  const float* x;
  const float* y;
  float* sums;  ///< (parts, filters of all groups, columns)
  Window window;
  Divisor pixels;  ///< Of one image of y.
  Divisor column_tiles;
  Divisor row_tiles;
  unsigned x_channel_step;
  unsigned channels;  ///< Of a group, as are the filters.
  int filters;
  int all_filters;
  int columns;
  int terms;
  int part_terms;
};

/// A warp sums 32 rows. Its lanes are 4 by 8, and a lane's rows and columns are as far apart.
template <int Rows, int Columns>
__global__ void __launch_bounds__(kThreads, 3) weight_gradient_kernel(const __grid_constant__ Arguments arguments) {
  constexpr int kWarpColumns = Columns * Rows / 32 / kWarps;
  constexpr int kOwnColumns = kWarpColumns / 8;
  constexpr int kAtOnce = 8;
  extern __shared__ float4 stages[];
  __shared__ Source columns[Columns];
  __shared__ Source terms[2 * kThreads];
  const auto line = [&](int chunk, int index) {
    return stages + (chunk % 2 * (Rows + Columns) + index) * (kPitch / 4);
  };

  const int thread = threadIdx.x;
  const int lane = thread % 32;
  const int warp = thread / 32;
  unsigned group = blockIdx.x;
  const int first_column = arguments.column_tiles.peel(group) * Columns;
  const int first_row = arguments.row_tiles.peel(group) * Rows;
  const int first_term = blockIdx.y * arguments.part_terms;
  const int chunks = ceil_div(smaller(arguments.part_terms, arguments.terms - first_term), kChunk);
  if (thread < Columns) {
    unsigned channel = first_column + thread;
    Source source = arguments.window.peel_kernel(channel);
    source.offset += (group * arguments.channels + channel) * arguments.x_channel_step;
    if (channel >= arguments.channels) source.mask = Window::kNowhere;
    columns[thread] = source;
  }
  const auto find_terms = [&](int chunk) {
    terms[chunk * kChunk % (2 * kThreads) + thread] =
        arguments.window.of_output(first_term + chunk * kChunk + thread);
  };
  const auto fetch = [&](int chunk) {
    const Source term = terms[chunk * kChunk % (2 * kThreads) + lane];
#pragma unroll
    for (int first = 0; first < Columns / kWarps; first += kAtOnce) {
      const int column = warp * (Columns / kWarps) + first;
      Source sources[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) sources[i] = columns[column + i];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        start_staging_or_zeros(reinterpret_cast<float*>(line(chunk, Rows + column + i)) + lane,
                               arguments.x + (sources[i].offset + term.offset), sources[i].is_real_with(term));
      }
    }
    unsigned image = first_term + chunk * kChunk + lane;
    const int row = warp * (Rows / kWarps);
    const int real_rows = image < static_cast<unsigned>(arguments.terms) ? arguments.filters - first_row - row : 0;
    const unsigned pixel = arguments.pixels.peel(image);
    const unsigned pixels = arguments.pixels.value();
    const unsigned start =
        (image * arguments.all_filters + group * arguments.filters + first_row + row) * pixels + pixel;
#pragma unroll
    for (int i = 0; i < Rows / kWarps; ++i)
      start_staging_or_zeros(reinterpret_cast<float*>(line(chunk, row + i)) + lane,
                             arguments.y + (start + i * pixels), i < real_rows);
  };
  find_terms(0);
  __syncthreads();
  fetch(0);

  // Shared memory serves 16 bytes to each lane in half the time if neighbours read the same ones.
  const int own_row = warp / (Columns / kWarpColumns) * 32 + lane % 2 + lane / 16 * 2;
  const int own_column = warp % (Columns / kWarpColumns) * kWarpColumns + lane / 2 % 8;
  float sums[8][kOwnColumns] = {};
#pragma unroll 1
  for (int chunk = 0; chunk < chunks; ++chunk) {
    finish_staging();
    if (chunk + 1 < chunks) fetch(chunk + 1);
    if (chunk % kWarps == 0) find_terms(chunk + kWarps);
#pragma unroll 2
    for (int quad = 0; quad < kChunk / 4; ++quad) {
      float4 left[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) left[i] = line(chunk, own_row + 4 * i)[quad];
#pragma unroll
      for (int j = 0; j < kOwnColumns; ++j) {
        const float4 right = line(chunk, Rows + own_column + 8 * j)[quad];
#pragma unroll
        for (int i = 0; i < 8; ++i) sums[i][j] = fmaf(left[i].x, right.x, sums[i][j]);
#pragma unroll
        for (int i = 0; i < 8; ++i) sums[i][j] = fmaf(left[i].y, right.y, sums[i][j]);
#pragma unroll
        for (int i = 0; i < 8; ++i) sums[i][j] = fmaf(left[i].z, right.z, sums[i][j]);
#pragma unroll
        for (int i = 0; i < 8; ++i) sums[i][j] = fmaf(left[i].w, right.w, sums[i][j]);
      }
    }
  }
  const int row = first_row + own_row;
  const int column = first_column + own_column;
  float* const to =
      arguments.sums +
      (std::int64_t{blockIdx.y} * arguments.all_filters + group * arguments.filters + row) * arguments.columns +
      column;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
#pragma unroll
    for (int j = 0; j < kOwnColumns; ++j) {
      if (row + 4 * i < arguments.filters && column + 8 * j < arguments.columns)
        to[4 * i * arguments.columns + 8 * j] = sums[i][j];
    }
  }
}

struct Plan {
  struct Tile {
    int rows;
    int columns;
    double microseconds;  ///< That a chunk takes a multiprocessor of an H100.
  };
  static constexpr Tile kTiles[] = {{64, 128, 1.55}, {64, 64, 0.9}, {32, 128, 0.95}, {32, 64, 0.6}};

  /// By an estimate of the time.
  explicit Plan(const ConvolutionShape& shape)
      : filters(shape.filters / shape.groups),
        columns(shape.channels / shape.groups * volume(shape.kernel)),
        size(shape.filters * columns),
        terms(shape.batch * volume(shape.output)) {
    const std::int64_t chunks = ceil_div(terms, kChunk);
    double least = 1e300;
    for (int each = 0; each < static_cast<int>(std::size(kTiles)); ++each) {
      const std::int64_t tiles =
          ceil_div(filters, kTiles[each].rows) * ceil_div(columns, kTiles[each].columns) * shape.groups;
      for (const std::int64_t wanted : {1, 2, 3, 4, 6, 9, 12}) {
        const std::int64_t own =
            ceil_div(chunks, larger<std::int64_t>(wanted * kPlannedMultiprocessors / tiles, 1));
        const std::int64_t count = ceil_div(chunks, own);
        const std::int64_t blocks = ceil_div(tiles * count, kPlannedMultiprocessors);
        // A block that is alone leaves its multiprocessor idle while it waits.
        const double time =
            (blocks + 0.5) * (own + 1) * kTiles[each].microseconds + (count > 1 ? 2 + 4e-6 * count * size : 0);
        if (time >= least) continue;
        least = time;
        tile = each;
        parts = count;
        part_terms = own * kChunk;
      }
    }
  }

  std::int64_t filters;  ///< Of a group.
  std::int64_t columns;
  std::int64_t size;
  std::int64_t terms;
  int tile = 0;
  std::int64_t parts = 1;
  std::int64_t part_terms = 0;
};

template <int Index>
void launch_tiles(const KernelCall& call, const Plan& plan, Arguments arguments) {
  constexpr Plan::Tile kTile = Plan::kTiles[Index];
  constexpr auto kKernel = weight_gradient_kernel<kTile.rows, kTile.columns>;
  constexpr int kBytes = 2 * (kTile.rows + kTile.columns) * kPitch * sizeof(float);
  allow_shared_bytes<kKernel>(call.context().device_id(), kBytes);
  arguments.column_tiles = divisor(ceil_div(plan.columns, kTile.columns));
  arguments.row_tiles = divisor(ceil_div(plan.filters, kTile.rows));
  const unsigned tiles =
      arguments.column_tiles.value() * arguments.row_tiles.value() * (arguments.all_filters / arguments.filters);
  launch(kKernel, {dim3(tiles, static_cast<unsigned>(plan.parts)), kThreads, kBytes}, call.stream(), arguments);
}

std::optional<std::int64_t> workspace(ConvolutionPass pass, const ConvolutionShape& shape, DType dtype, Context) {
  if (pass != ConvolutionPass::weight || dtype != DType::float32 || shape.channels_last ||
      !has_small_coordinates(shape) || shape.kernel[0] + shape.kernel[1] + shape.kernel[2] > kMostKernelExtents ||
      shape.batch * larger(shape.channels * volume(shape.input), shape.filters * volume(shape.output)) > kMostIndex)
    return std::nullopt;
  // cuDNN's Winograd engines are deterministic, and up to three times as fast.
  if (suits_winograd(shape) && cudnn_backend() != nullptr) return std::nullopt;
  const Plan plan(shape);
  // The tiles of smaller groups would be mostly padding.
  constexpr std::int64_t kFewestWeights = 64;
  if (plan.size > kMostIndex / 64 || (shape.groups > 1 && plan.size / shape.groups < kFewestWeights))
    return std::nullopt;
  return plan.parts > 1 ? plan.parts * plan.size * std::int64_t{sizeof(float)} : 0;
}

bool run(const KernelCall& call, ConvolutionPass, const ConvolutionShape& shape,
         const ConvolutionOperands& operands) {
  const Plan plan(shape);
  const auto narrow = [](std::int64_t value) { return static_cast<int>(value); };
  const std::int64_t pixels = volume(shape.input);
  float* const out = operands.weight->data<float>();
  const Arguments arguments{
      .x = operands.x->data<float>(),
      .y = operands.y->data<float>(),
      .sums = plan.parts > 1 ? reinterpret_cast<float*>(call.workspace().data()) : out,
      .window = Window(shape, {shape.channels * pixels, shape.input[1] * shape.input[2], shape.input[2], 1}),
      .pixels = divisor(volume(shape.output)),
      .x_channel_step = static_cast<unsigned>(pixels),
      .channels = static_cast<unsigned>(shape.channels / shape.groups),
      .filters = narrow(plan.filters),
      .all_filters = narrow(shape.filters),
      .columns = narrow(plan.columns),
      .terms = narrow(plan.terms),
      .part_terms = narrow(plan.part_terms),
  };
  constexpr decltype(&launch_tiles<0>) kLaunches[] = {launch_tiles<0>, launch_tiles<1>, launch_tiles<2>,
                                                      launch_tiles<3>};
  kLaunches[plan.tile](call, plan, arguments);
  if (plan.parts > 1) add_parts_on_gpu(call.stream(), arguments.sums, narrow(plan.parts), *operands.weight);
  return true;
}

}  // namespace

const ConvolutionBackend& weight_gradient_backend() {
  static constexpr ConvolutionBackend kBackend{workspace, run};
  return kBackend;
}

}  // namespace ndrt::detail
