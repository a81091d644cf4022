#pragma once

// The emissions of one frame, whose row stays in its threads' registers meanwhile.

#include "ops/ctc/gpu_buffers.cuh"
#include "ops/engine/softmax_row_gpu.cuh"

namespace ndrt::detail::ctc {

/// For a frame past its sample's `frames`.
template <class Real>
__device__ void emit_idle_frame(const Problem<Real>& problem, const Table<Real>& table, int sample, int frame,
                                int frames) {
  const Sizes& sizes = problem.sizes;
  if (problem.writes_gradient() && frame < sizes.frames)
    problem.grad.fill(frame, sample, sizes.classes, 0, threadIdx.x, blockDim.x);
  if (frame >= round_up(frames, kChunk)) return;
#pragma unroll 1
  for (int slot = threadIdx.x; slot < sizes.slots; slot += blockDim.x) {
    table.row(sample, frame)[slot] =
        slot == sizes.blank_slot(problem.targets.blank()) ? Scaled<Real>::one() : Scaled<Real>::zero();
  }
}

/// Also writes the gradient's softmax term, or saves the normaliser for backward.
template <class T, class Part, class Real>
__device__ void emit_frame(const Problem<Real>& problem, const Table<Real>& table, int sample, int frame) {
  const Sizes& sizes = problem.sizes;
  const Targets& targets = problem.targets;
  if (const int frames = targets.frames(sample); frame >= frames)
    return emit_idle_frame(problem, table, sample, frame, frames);
  // The row's loads start first, so that they overlap the labels' loads, which depend on each other.
  SoftmaxRow<T, Part> row(problem.data.template row<T>(frame, sample), problem.data.stride(), sizes.classes);
  const auto logit_of_slot = [&](int slot) {
    int label = sizes.slots_are_classes() ? slot : targets.blank();
    if (!sizes.slots_are_classes() && slot > 0) {
      const LabelSpan room = targets.room(sample);
      if (slot <= room.length) label = larger(targets.label(room, slot - 1), 0);
    }
    return problem.data.template row<T>(frame, sample)[label * problem.data.stride()];
  };
  const T first_logit = static_cast<int>(threadIdx.x) < sizes.slots ? logit_of_slot(threadIdx.x) : T{};
  const Real weight =
      problem.gradient(problem.objective.averages() ? targets.span(sample).length : 0).softmax_weight();
  const Normaliser<Real> softmax = row.normalise(frame_rule<Real>());
  if (problem.writes_gradient())
    row.template write<true>(problem.grad.template row<T>(frame, sample), problem.grad.stride(), weight);
  const Normaliser<Real> normaliser = problem.input_rule(softmax);
  if (problem.mode == Mode::recorded && threadIdx.x == 0) problem.saved.set_normaliser(sample, frame, normaliser);
#pragma unroll 1
  for (int slot = threadIdx.x; slot < sizes.slots; slot += blockDim.x) {
    const Real logit = slot == static_cast<int>(threadIdx.x) ? first_logit : logit_of_slot(slot);
    table.row(sample, frame)[slot] = emission(logit, normaliser);
  }
}

/// Calls `run(RowPart<...>{}, launch shape)` as suits `rows` rows of the call's data, which holds T.
template <class T, class Real, class Run>
void shape_frames(const KernelCall& call, const Problem<Real>& problem, std::int64_t rows, const Run& run) {
  const bool packed = has_packed_rows(call.input(kData), 2) &&
                      (!problem.writes_gradient() || has_packed_rows(call.output(call.num_outputs() - 1), 2));
  shape_softmax_rows<T>(rows, problem.sizes.classes, packed, run);
}

/// The kernel for every frame of the batch.
template <class Real>
void emit_on_gpu(const KernelCall& call, const Problem<Real>& problem, const Table<Real>& table);

}  // namespace ndrt::detail::ctc
