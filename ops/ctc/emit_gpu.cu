// The emissions of every frame, whose row stays in registers meanwhile.

#include "ops/ctc/gpu_buffers.cuh"
#include "ops/engine/softmax_row_gpu.cuh"

namespace ndrt::inline v1::detail::ctc {
namespace {

template <class T, class Part, class Real = Compute<T>>
__global__ void __maxnreg__((kRowRegisters<T, Part>))
    emit_kernel(const __grid_constant__ Problem<Real> problem, const __grid_constant__ Table<Real> table,
                Divisor samples) {
  const Sizes& sizes = problem.sizes;
  const Targets& targets = problem.targets;
  auto quotient = static_cast<std::uint32_t>(row_of_thread());
  const auto sample = static_cast<int>(samples.peel(quotient));
  const auto frame = static_cast<int>(quotient);
  if (frame >= table.frames) return;
  const int frames = targets.frames(sample);
  const LabelSpan span = targets.span(sample);
  const int used_slots = sizes.slots_are_classes() ? sizes.slots : larger(span.length, 0) + 1;
  if (frame >= frames) {
    if (problem.writes_gradient() && frame < sizes.frames)
      problem.grad.fill(frame, sample, sizes.classes, 0, threadIdx.x, blockDim.x);
    if (frame >= round_up(frames, kChunk)) return;
#pragma unroll 1
    for (int slot = threadIdx.x; slot < used_slots; slot += blockDim.x) {
      table.row(sample, frame)[slot] =
          slot == sizes.blank_slot(targets.blank()) ? Scaled<Real>::one() : Scaled<Real>::zero();
    }
    return;
  }
  const T* logits = problem.data.template row<T>(frame, sample);
  const auto logit_of_slot = [&](int slot) -> Real {
    int label = slot;
    if (!sizes.slots_are_classes()) label = slot == 0 ? targets.blank() : larger(targets.label(span, slot - 1), 0);
    return logits[label * problem.data.stride()];
  };
  SoftmaxRow<T, Part> row(logits, problem.data.stride(), sizes.classes);
  const Real first_logit = static_cast<int>(threadIdx.x) < used_slots ? logit_of_slot(threadIdx.x) : Real{0};
  const Real softmax_weight = problem.gradient(span.length).softmax_weight();
  const Normaliser<Real> normaliser = problem.input_rule(row.normalise(frame_rule<Real>()));
  if (problem.writes_gradient())
    row.write(problem.grad.template row<T>(frame, sample), problem.grad.stride(), softmax_weight);
  if (problem.mode == Mode::recorded && threadIdx.x == 0) problem.saved.set_normaliser(sample, frame, normaliser);
#pragma unroll 1
  for (int slot = threadIdx.x; slot < used_slots; slot += blockDim.x) {
    const Real logit = slot == static_cast<int>(threadIdx.x) ? first_logit : logit_of_slot(slot);
    table.row(sample, frame)[slot] = emission(logit, normaliser);
  }
}

}  // namespace

template <class Real>
void emit_on_gpu(const KernelCall& call, const Problem<Real>& problem, const Table<Real>& table) {
  const Sizes& sizes = problem.sizes;
  const ArrayView& data = call.input(kData);
  const bool packed = has_packed_rows(data, 2) &&
                      (!problem.writes_gradient() || has_packed_rows(call.output(call.num_outputs() - 1), 2));
  visit_stored(data.dtype(), [&]<class T>(T) {
    if constexpr (std::is_same_v<Compute<T>, Real>) {
      shape_softmax_rows<T>(std::int64_t{table.frames} * sizes.samples, sizes.classes, packed,
                            [&](auto part, const LaunchShape& shape) {
                              launch(emit_kernel<T, decltype(part)>, shape, call.stream(), problem, table,
                                     Divisor(larger(sizes.samples, 1)));
                            });
    }
  });
}

template void emit_on_gpu(const KernelCall&, const Problem<float>&, const Table<float>&);
template void emit_on_gpu(const KernelCall&, const Problem<double>&, const Table<double>&);

}  // namespace ndrt::inline v1::detail::ctc
