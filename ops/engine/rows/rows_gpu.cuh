#pragma once

// The row engine on the GPU: it picks a kernel, and merges the parts of rows that one launch cannot hold.

#include <algorithm>

#include "ops/engine/rows/held_rows.cuh"
#include "ops/engine/rows/streamed_rows.cuh"
#include "ops/engine/rows/tiled_rows.cuh"

namespace ndrt::detail {

inline constexpr int kMergeThreads = 512;

/// blockDim.y threads, a power of two and at most `parts`, merge the parts of each row.
template <class Op>
__global__ void __launch_bounds__(kMergeThreads)
    merge_rows_kernel(const __grid_constant__ Op op, const RowPartials<Op> partials, std::int64_t rows,
                      std::int64_t parts) {
  __shared__ SummaryOf<Op> shared[kMergeThreads];
  wait_for_earlier_kernels();
  const std::int64_t row = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const bool has_row = row < rows;
  SummaryOf<Op> whole{};
  if (has_row) {
    whole = partials.get({row, threadIdx.y});
#pragma unroll 4
    for (std::int64_t part = threadIdx.y + blockDim.y; part < parts; part += blockDim.y)
      whole = partials.merge(op, whole, partials.get({row, part}));
  }
  whole = merge_down_block(op, whole, shared);
  if (has_row && threadIdx.y == 0) partials.finish(op, row, whole);
}

template <class Op>
void merge_rows(StreamHandle stream, const Op& op, const RowPartials<Op>& partials, std::int64_t rows,
                std::int64_t parts) {
  constexpr std::int64_t kEnoughThreads = 1 << 17;
  const unsigned lanes = std::bit_floor(static_cast<unsigned>(
      std::clamp<std::int64_t>(std::min(parts / 2, kEnoughThreads / rows), 1, kMergeThreads)));
  const unsigned at_once = kMergeThreads / lanes;
  launch_early<merge_rows_kernel<Op>>({static_cast<unsigned>(ceil_div(rows, at_once)), {at_once, lanes}}, stream,
                                      op, partials, rows, parts);
}

/// Calls `launch_phase()` for each phase that the job needs.
template <class T, class Op, class Launch>
void run_phases(GpuRowJob<T, Op>& job, [[maybe_unused]] StreamHandle stream, const Launch& launch_phase) {
  if constexpr (Op::kSums) {
    if (job.tiling.parts() > 1) {
      job.phase = RowPhase::sum;
      launch_phase();
      merge_rows(stream, job.op, job.partials, job.tiling.shape.rows(), job.tiling.parts());
      job.phase = RowPhase::write;
    }
  }
  if (Op::kWrites || job.phase == RowPhase::whole) launch_phase();
}

/// Returns false, having done nothing, if the lines cannot be held in registers.
template <class T, class Op>
bool run_held_rows(const RowJob& job, const Op& op) {
  constexpr auto kKernel = held_rows_kernel<T, Op>;
  constexpr int kPerThread = Op::kHeldBytes / sizeof(T) / Op::kInputs;
  if (job.shape.inner != 1) return false;
  const bool may_share = Op::kSums && Op::kWrites && job.shape.repeats == 1 &&
                         job.shape.length > kMostHeldLanes * kPerThread && ClusterLaunch::is_possible<kKernel>();
  RowTiling tiling = tile_for_registers(job.shape, kPerThread, Op::kWrites, may_share ? kMostClusterBlocks : 1);
  const auto lanes = static_cast<unsigned>(held_lanes<T>(job, tiling.positions.step, kPerThread));
  if (lanes == 0) return false;
  const dim3 block(lanes, ceil_div(128U, lanes));
  tiling.slabs = Cut(job.shape.outer, block.y);

  const bool shares = may_share && tiling.parts() <= kMostClusterBlocks;
  GpuRowJob<T, Op> held(job, op, tiling, shares ? 1 : tiling.parts(), Workspace(job.workspace));
  if (shares) {
    const auto cluster = static_cast<int>(tiling.parts());
    ClusterLaunch(kKernel, block, cluster, job.stream).run(job.shape.outer, held, cluster);
  } else {
    run_phases(held, job.stream,
               [&] { launch_early<kKernel>({static_cast<unsigned>(tiling.tiles()), block}, job.stream, held, 1); });
  }
  return true;
}

template <class T, class Op>
void run_streamed_rows(const RowJob& job, const Op& op, const RowTiling& tiling) {
  const auto width = static_cast<unsigned>(tiling.columns.step);
  const LaunchShape shape{static_cast<unsigned>(tiling.tiles()), {width, kTileThreads / width}};
  GpuRowJob<T, Op> streamed(job, op, tiling, tiling.parts(), Workspace(job.workspace));
  run_phases(streamed, job.stream, [&] { launch_early<streamed_rows_kernel<T, Op>>(shape, job.stream, streamed); });
}

template <class T, class Op>
void run_tiled_rows(const RowJob& job, const Op& op) {
  const RowTiling tiling = tile_for_shared_memory(job.shape, sizeof(T), Op::kInputs);
  const TileLayout layout(tiling, kPacketWidth<T>);
  const LaunchShape shape{static_cast<unsigned>(tiling.tiles()), kTileThreads,
                          sizeof(T) * Op::kInputs * layout.elements};
  GpuRowJob<T, Op> tiled(job, op, tiling, tiling.parts(), Workspace(job.workspace));
  run_phases(tiled, job.stream, [&] { launch_early<tiled_rows_kernel<T, Op>>(shape, job.stream, tiled, layout); });
}

template <class T, class Op>
void run_rows_on_gpu(const RowJob& job, const Op& op) {
  if constexpr (sizeof(T) < 8 && Op::kHeldBytes > 0) {
    if (run_held_rows<T>(job, op)) return;
  }
  if constexpr (sizeof(T) < 8 && !Op::kWrites) {
    if (const auto tiling = tile_for_streaming(job.shape, sizeof(T))) return run_streamed_rows<T>(job, op, *tiling);
  }
  run_tiled_rows<T>(job, op);
}

/// The GPU's row engine: see RowsOnCpu.
struct RowsOnGpu {
  template <class Visit>
  static void with_flag(bool flag, const Visit& visit) {
    visit(flag);
  }

  template <class Op>
  static void run(const RowJob& job, const Op& op) {
    if (job.shape.size() == 0) return;
    if constexpr (std::is_same_v<typename Op::Real, double>) {
      run_rows_on_gpu<double>(job, op);
    } else if (job.dtype == DType::float32) {
      run_rows_on_gpu<float>(job, op);
    } else {
      job.dtype == DType::float16 ? run_rows_on_gpu<float16>(job, op) : run_rows_on_gpu<bfloat16>(job, op);
    }
  }

  template <class Op>
  static void run(const KernelCall& call, const RowShape& shape, const Op& op) {
    run(RowJob(call, shape, Op::kInputs, Op::kWrites), op);
  }
};

}  // namespace ndrt::detail
