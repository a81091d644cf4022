// Three kernels: the emissions of every frame, the two walks of every sample, the posteriors of every chunk.

#include <algorithm>

#include "ops/ctc/finish_gpu.cuh"
#include "ops/ctc/walk_gpu.cuh"

namespace ndrt::inline v1::detail::ctc {
namespace {

template <class Real, class Wide>
void run_forward(const KernelCall& call, Mode mode) {
  Problem<Real> problem(call, mode);
  const Sizes& sizes = problem.sizes;
  Workspace workspace(call.workspace());
  const GpuBuffers<Real, Wide> buffers(workspace, sizes, mode);
  problem.targets.find_spans_on_gpu(call.stream(), buffers.spans);
  emit_on_gpu(call, problem, buffers.table);

  const int segments = ceil_div(sizes.max_length + 1, kMostWalkers);
  const unsigned walkers = round_up(ceil_div(sizes.max_length + 1, segments), kTile);
  const dim3 jobs(sizes.samples, mode == Mode::loss_only ? 1 : 3);
  launch(walk_kernel<Real, Wide>, {jobs, walkers}, call.stream(), problem, buffers);

  const unsigned chunks = mode == Mode::loss_only ? 0 : buffers.chunks;
  const unsigned finishers = std::clamp(round_up(sizes.max_length, kTile), kTile, kMostFinishers);
  const LaunchShape shape{chunks * sizes.samples + (problem.reduces() ? 1 : 0), finishers,
                          kChunk * smaller(sizes.slots, kSlotWindow) * sizeof(Wide)};
  launch(finish_kernel<Real, Wide>, shape, call.stream(), problem, buffers, Divisor(larger(chunks, 1U)));
}

}  // namespace

std::int64_t gpu_workspace(const Sizes& sizes, Mode mode, DType dtype) {
  // The kernels count frames in 31 bits. More would need over 60 GiB even with two classes.
  if ((sizes.frames + std::int64_t{kChunk}) * sizes.samples > INT32_MAX - 128) {
    throw Error(ErrorKind::value, "a batch on the GPU must have fewer than 2^31 frames in all; split it");
  }
  return visit_precision(dtype, sizes, [&]<class Real, class Wide>(Real, Wide) {
    return Workspace::bytes_for<GpuBuffers<Real, Wide>>(sizes, mode);
  });
}

void forward_on_gpu(const KernelCall& call, Mode mode) {
  visit_precision(call.input(kData).dtype(), Sizes(call),
                  [&]<class Real, class Wide>(Real, Wide) { run_forward<Real, Wide>(call, mode); });
}

}  // namespace ndrt::inline v1::detail::ctc
