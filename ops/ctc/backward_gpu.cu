#include "ops/ctc/problem.h"
#include "ops/engine/row_threads.cuh"

namespace ndrt::inline v1::detail::ctc {
namespace {

constexpr int kItems = 8;
constexpr int kMostThreads = 256;

template <class Real>
__global__ void __launch_bounds__(kMostThreads)
    backward_kernel(const __grid_constant__ BackwardProblem<Real> problem) {
  const std::int64_t frame = row_of_thread() / problem.grad.extent(1);
  const std::int64_t sample = row_of_thread() - frame * problem.grad.extent(1);
  if (frame >= problem.grad.extent(0)) return;
  const int classes = static_cast<int>(problem.grad.extent(2));
  if (Real value; has_constant_gradient(problem.saved.samples[sample], frame, value)) {
    for (int label = threadIdx.x; label < classes; label += blockDim.x) problem.grad(frame, sample, label) = value;
    return;
  }
  if (problem.slots < classes) {
    const Normaliser<Real> normaliser = problem.saved.normalisers[problem.row_of(sample, frame)];
    const Real weight = problem.loss_grad(sample);
    for (int first = threadIdx.x; first < classes; first += kItems * blockDim.x) {
      Real logits[kItems];
#pragma unroll
      for (int k = 0; k < kItems; ++k) {
        const int label = first + k * blockDim.x;
        logits[k] = label < classes ? problem.logits(frame, sample, label) : Real{0};
      }
#pragma unroll
      for (int k = 0; k < kItems; ++k) {
        const int label = first + k * blockDim.x;
        if (label < classes)
          problem.grad(frame, sample, label) = problem.probability(logits[k], normaliser) * weight;
      }
    }
    sync_row();
  }
  for (int slot = threadIdx.x; slot < problem.slots; slot += blockDim.x) problem.write_slot(frame, sample, slot);
}

template <class Real>
void run_backward(const KernelCall& call) {
  const BackwardProblem<Real> problem(call);
  const std::int64_t rows = problem.grad.extent(0) * problem.grad.extent(1);
  launch(backward_kernel<Real>, shape_for_rows(rows, ceil_div(problem.grad.extent(2), kItems), kMostThreads),
         call.stream(), problem);
}

}  // namespace

void backward_on_gpu(const KernelCall& call) {
  visit_real(call.output().dtype(), [&]<class Real>(Real) { run_backward<Real>(call); });
}

}  // namespace ndrt::inline v1::detail::ctc
