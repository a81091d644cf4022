// Three kernels: the emissions of every frame, alpha and beta of every sample, the posteriors of every chunk. A
// short sample's lattice fits in shared memory, and then one block does it all.

#include "ops/ctc/gpu_buffers.cuh"
#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail::ctc {
namespace {

template <class Real>
void run_forward(const KernelCall& call, Mode mode) {
  Problem<Real> problem(call, mode);
  Workspace workspace(call.workspace());
  const GpuBuffers<Real> buffers(workspace, problem.sizes, mode);
  problem.targets.find_spans_on_gpu(call.stream(), buffers.spans);
  bool is_done = false;
  if constexpr (std::is_same_v<Real, float>) is_done = run_resident(call, problem, buffers);
  if (!is_done) {
    emit_on_gpu(call, problem, buffers);
    walk_on_gpu(call, problem, buffers);
  }
  finish_on_gpu(call, problem, buffers, !is_done && mode != Mode::loss_only);
}

}  // namespace

int describe_gpu(const KernelCall& call, cudaDeviceAttr attribute) {
  int value = 0;
  cuda::check(cudaDeviceGetAttribute(&value, attribute, call.context().device_id()), "describing the GPU");
  return value;
}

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
