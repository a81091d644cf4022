// Three kernels: the emissions of every frame, alpha and beta of every sample, the posteriors of every chunk. For a
// small problem, starting a kernel takes as long as its work, so one block runs all three stages for a sample.

#include <algorithm>

#include "ops/ctc/emit_gpu.cuh"
#include "ops/ctc/finish_gpu.cuh"
#include "ops/ctc/walk_gpu.cuh"
#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail::ctc {
namespace {

/// blockIdx.y is the job: 0 walks forward, 1 backward, and 2 prepares for the last kernel.
template <class Real>
__global__ void __launch_bounds__(kMostWalkers, 1)
    walk_kernel(const __grid_constant__ Problem<Real> problem, const __grid_constant__ GpuBuffers<Real> buffers) {
  if (blockIdx.y == 2) {
    prefetch_emissions(problem.sizes, buffers.table, blockIdx.x);
    return list_slots(problem, buffers, blockIdx.x);
  }
  const bool backward = blockIdx.y == 1;
  const Team block{static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)};
  const SampleResult<Real> found = Walk<Real>(problem, buffers, blockIdx.x, backward, block).run();
  if (!backward && block.thread == 0) conclude(problem, buffers, blockIdx.x, found);
}

template <class Real>
__device__ void reduce_losses(const Problem<Real>& problem, const double* terms) {
  // One warp, so that the order of the sum does not depend on the other sizes.
  if (threadIdx.x >= kWarpSize) return;
  double sum = 0;
#pragma unroll 8
  for (int sample = threadIdx.x; sample < problem.sizes.samples; sample += kWarpSize) sum += terms[sample];
  sum = combine_in_lanes(sum, [](double a, double b) { return a + b; });
  if (threadIdx.x == 0) *problem.loss = static_cast<Real>(problem.objective.reduce(sum));
}

/// If the losses are reduced, one more block does that.
template <class Real>
__global__ void __launch_bounds__(kMostFinishers, sizeof(Real) == 4 ? 6 : 3)
    finish_kernel(const __grid_constant__ Problem<Real> problem, const __grid_constant__ GpuBuffers<Real> buffers,
                  Divisor chunks) {
  extern __shared__ long long shared_sums[];
  if (problem.reduces() && blockIdx.x == gridDim.x - 1) return reduce_losses(problem, buffers.terms);
  std::uint32_t sample = blockIdx.x;
  const auto chunk = static_cast<int>(chunks.peel(sample));
  finish_chunk<false>(problem, buffers, static_cast<int>(sample), chunk, buffers.results[sample],
                      {static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)}, shared_sums);
}

/// A row of threads emits each frame, half of the block takes each walk, and a warp finishes each chunk.
template <class Part>
__global__ void __launch_bounds__(kMostWalkers, 1)
    sample_kernel(const __grid_constant__ Problem<float> problem,
                  const __grid_constant__ GpuBuffers<float> buffers) {
  extern __shared__ long long shared_sums[];
  const int sample = blockIdx.x;
  const Team block = Team::whole_block();
  if (static_cast<int>(threadIdx.y) < buffers.table.frames)
    emit_frame<float, Part>(problem, buffers.table, sample, threadIdx.y);
  list_slots(problem, buffers, sample);
  const int half = block.size / 2;
  const bool backward = __shfl_sync(kWholeWarp, block.thread >= half, 0);
  const SampleResult<float> found =
      Walk<float>(problem, buffers, sample, backward, {backward ? block.thread - half : block.thread, half}).run();
  if (block.thread == block.size - 1) conclude(problem, buffers, sample, found);
  int* sums = reinterpret_cast<int*>(shared_sums) + block.warp() * kChunk * problem.sizes.slots;
  finish_chunk<true>(problem, buffers, sample, block.warp(), found, {block.lane(), kWarpSize}, sums);
}

int count_multiprocessors(Context context) {
  int count = 0;
  cuda::check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, context.device_id()),
              "describing the GPU");
  return count;
}

/// Returns false unless a block can take all of a sample's frames at once, and the GPU all the blocks. Doing them
/// in turns is slower than three kernels.
bool run_by_sample(const KernelCall& call, const Problem<float>& problem, const GpuBuffers<float>& buffers) {
  const Sizes& sizes = problem.sizes;
  if (problem.mode == Mode::loss_only || sizes.max_length >= kTile || call.input(kData).dtype() != DType::float32)
    return false;
  bool fits = false;
  shape_frames<float>(call, problem, 1, [&]<class Part>(Part, const LaunchShape& rows) {
    if constexpr (!Part::kOverflows) {
      const std::int64_t emitters = std::int64_t{buffers.table.frames} * rows.block.x;
      const int threads = emitters <= kMostWalkers / 2 ? kMostWalkers / 2 : kMostWalkers;
      fits = rows.block.x <= kWarpSize && emitters <= threads &&
             sizes.samples <= count_multiprocessors(call.context()) * (kMostWalkers / threads);
      if (!fits) return;
      const LaunchShape shape{static_cast<unsigned>(sizes.samples),
                              {rows.block.x, threads / rows.block.x},
                              buffers.table.frames * sizes.slots * sizeof(int)};
      launch(sample_kernel<Part>, shape, call.stream(), problem, buffers);
    }
  });
  return fits;
}

template <class Real>
void run_forward(const KernelCall& call, Mode mode) {
  Problem<Real> problem(call, mode);
  const Sizes& sizes = problem.sizes;
  Workspace workspace(call.workspace());
  const GpuBuffers<Real> buffers(workspace, sizes, mode);
  problem.targets.find_spans_on_gpu(call.stream(), buffers.spans);
  bool is_done = false;
  if constexpr (std::is_same_v<Real, float>) is_done = run_by_sample(call, problem, buffers);
  if (!is_done) {
    emit_on_gpu(call, problem, buffers.table);
    const int positions = sizes.max_length + 1 + (drifts(sizes.frames) && mode != Mode::loss_only ? kTile : 0);
    const unsigned walkers = round_up(ceil_div(positions, ceil_div(positions, kMostWalkers)), kTile);
    const dim3 jobs(sizes.samples, mode == Mode::loss_only ? 1 : 3);
    launch(walk_kernel<Real>, {jobs, walkers}, call.stream(), problem, buffers);
  }

  const unsigned chunks = is_done || mode == Mode::loss_only ? 0 : buffers.chunks;
  const unsigned finishers = std::clamp(round_up(sizes.max_length, kTile), kTile, kMostFinishers);
  const LaunchShape shape{chunks * sizes.samples + (problem.reduces() ? 1 : 0), finishers,
                          kChunk * smaller(sizes.slots, kSlotWindow) * sizeof(Real)};
  launch(finish_kernel<Real>, shape, call.stream(), problem, buffers, Divisor(larger(chunks, 1U)));
}

}  // namespace

std::int64_t gpu_workspace(const Sizes& sizes, Mode mode, DType dtype) {
  // The kernels count frames in 31 bits. More would need over 60 GiB even with two classes.
  if ((sizes.frames + std::int64_t{kChunk}) * sizes.samples > INT32_MAX - 128) {
    throw Error(ErrorKind::value, "a batch on the GPU must have fewer than 2^31 frames in all; split it");
  }
  return visit_real(dtype, [&]<class Real>(Real) { return Workspace::bytes_for<GpuBuffers<Real>>(sizes, mode); });
}

void forward_on_gpu(const KernelCall& call, Mode mode) {
  visit_real(call.input(kData).dtype(), [&]<class Real>(Real) { run_forward<Real>(call, mode); });
}

}  // namespace ndrt::detail::ctc
