#include "ops/ctc/problem.h"
#include "ops/ctc/softmax_row_gpu.cuh"

namespace ndrt::detail::ctc {
namespace {

constexpr int kMostThreads = 256;

/// The loads that a thread has in flight.
template <int Width>
constexpr int kLoads = Width > 1 ? 4 : 8;

/// A row is read and written in packets of `Width` neighbouring classes.
template <class T, int Width, class Real = Compute<T>>
__global__ void __launch_bounds__(kMostThreads)
    backward_kernel(const __grid_constant__ BackwardProblem<Real> problem, Divisor samples) {
  using Pack = Packet<T, Width>;
  auto frame = static_cast<std::uint32_t>(row_of_thread());
  const std::uint32_t sample = samples.peel(frame);
  if (frame >= static_cast<std::uint32_t>(problem.sizes.frames)) return;
  Real constant;
  const bool is_constant = problem.is_constant(frame, sample, constant);
  const Gradient<Real> gradient = problem.gradient(sample);
  const bool reads = !is_constant && gradient.has_softmax;
  const Normaliser<Real> normaliser = reads ? problem.saved.normaliser(sample, frame) : Normaliser<Real>{};
  const auto* logits = reinterpret_cast<const Pack*>(problem.data.template row<T>(frame, sample));
  auto* grad = reinterpret_cast<Pack*>(problem.grad.template row<T>(frame, sample));
  const std::int64_t in_stride = Width > 1 ? 1 : problem.data.stride();
  const std::int64_t out_stride = Width > 1 ? 1 : problem.grad.stride();
  const int packets = problem.sizes.classes / Width;
  for (int first = threadIdx.x; first < packets; first += kLoads<Width> * blockDim.x) {
    Pack held[kLoads<Width>] = {};
#pragma unroll
    for (int k = 0; k < kLoads<Width>; ++k) {
      const int index = first + k * blockDim.x;
      if (reads && index < packets) held[k] = logits[index * in_stride];
    }
#pragma unroll
    for (int k = 0; k < kLoads<Width>; ++k) {
      const int index = first + k * blockDim.x;
      for (T& item : held[k].items)
        item = static_cast<T>(reads ? gradient(problem.probability(item, normaliser), 0) : constant);
      if (index < packets) grad[index * out_stride] = held[k];
    }
  }
  if (is_constant) return;
  sync_row();
  for (int slot = threadIdx.x; slot < problem.saved.slots(); slot += blockDim.x)
    problem.template write_slot<T>(frame, sample, slot, gradient);
}

template <class T, int Width>
void run_backward(const KernelCall& call) {
  const BackwardProblem<Compute<T>> problem(call);
  const Sizes& sizes = problem.sizes;
  const LaunchShape shape = shape_for_rows(std::int64_t{sizes.frames} * sizes.samples,
                                           ceil_div(sizes.classes, Width * kLoads<Width>), kMostThreads);
  launch(backward_kernel<T, Width>, shape, call.stream(), problem, Divisor(larger(sizes.samples, 1)));
}

}  // namespace

void backward_on_gpu(const KernelCall& call) {
  const bool packed = has_packed_rows(call.input(kData), 2) && has_packed_rows(call.output(), 2);
  visit_stored(call.output().dtype(),
               [&]<class T>(T) { packed ? run_backward<T, 16 / sizeof(T)>(call) : run_backward<T, 1>(call); });
}

}  // namespace ndrt::detail::ctc
