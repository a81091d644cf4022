// The emissions of every frame. A frame's row stays in its threads' registers meanwhile.

#include "ops/ctc/emit_gpu.cuh"
#include "ops/ctc/softmax_row_gpu.cuh"

namespace ndrt::detail::ctc {
namespace {

/// Does not wait for a padded label's length, so past that it gives anything from -1 to the last class.
__device__ int label_or_padding(const Targets& targets, int sample, int position) {
  const LabelSpan room = targets.room(sample);
  return position < room.length ? targets.label(room, position) : -1;
}

/// A block waits for its sample's length and labels as well as for its row, and meanwhile asks nothing of memory.
/// So each prefetches a row of its sample that is this many frames on. INT_MAX stands for none.
int choose_frames_ahead(const KernelCall& call) {
  const ArrayView& data = call.input(kData);
  // A fifth of the cache is too much: the rows leave it before they are read.
  const std::int64_t bytes_ahead = describe_gpu(call, cudaDevAttrL2CacheSize) / 20;
  const std::int64_t frame_bytes = data.shape()[1] * data.shape()[2] * itemsize(data.dtype());
  if (data.strides()[2] != 1 || frame_bytes == 0 || frame_bytes > 2 * bytes_ahead) return INT_MAX;
  return static_cast<int>(ceil_div(bytes_ahead, frame_bytes));
}

/// As emit_narrow_frame, for a row of any length.
template <class T, class Part, class Real>
__device__ void emit_frame(const Problem<Real>& problem, const Table<Real>& table, int sample, int frame,
                           int frames_ahead) {
  const Sizes& sizes = problem.sizes;
  const Targets& targets = problem.targets;
  const int frames = targets.frames(sample);
  if (frame >= frames) {
    if (problem.writes_gradient() && frame < sizes.frames)
      problem.grad.fill(frame, sample, sizes.classes, 0, threadIdx.x, blockDim.x);
    return emit_idle_frame(problem, {table.row(sample, frame)}, frame, frames);
  }
  if (frames - frame > frames_ahead) {
    const T* later = problem.data.template row<T>(frame + frames_ahead, sample);
    const int first = threadIdx.x * (Part::kLoads * Part::kWidth);
    if (first < sizes.classes) prefetch_to_l2(later + first);
  }
  // The row's loads start first, so that they overlap the labels' loads, which depend on each other.
  const T* logits = problem.data.template row<T>(frame, sample);
  SoftmaxRow<T, Part> row(logits, problem.data.stride(), sizes.classes);
  const auto logit_of_slot = [&](int slot) {
    int label = sizes.slots_are_classes() ? slot : targets.blank();
    if (!sizes.slots_are_classes() && slot > 0) label = larger(label_or_padding(targets, sample, slot - 1), 0);
    return logits[label * problem.data.stride()];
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

template <class T, class Part, class Real = Compute<T>>
__global__ void __maxnreg__((kRowRegisters<T, Part>))
    emit_kernel(const __grid_constant__ Problem<Real> problem, const __grid_constant__ Table<Real> table,
                Divisor samples, int frames_ahead) {
  auto frame = static_cast<std::uint32_t>(row_of_thread());
  const auto sample = static_cast<int>(samples.peel(frame));
  if (static_cast<int>(frame) < table.frames)
    emit_frame<T, Part>(problem, table, sample, static_cast<int>(frame), frames_ahead);
}

template <class T, class Real = Compute<T>>
__global__ void emit_narrow_kernel(const __grid_constant__ Problem<Real> problem,
                                   const __grid_constant__ Table<Real> table, Divisor samples) {
  const Targets& targets = problem.targets;
  auto number = static_cast<std::uint32_t>(row_of_thread());
  const auto sample = static_cast<int>(samples.peel(number));
  const auto frame = static_cast<int>(number);
  emit_narrow_frame<T>(problem, {table.row(sample, frame)}, sample, frame, targets.frames(sample),
                       problem.objective.averages() ? targets.span(sample).length : 0,
                       [&](int position) { return label_or_padding(targets, sample, position); });
}

}  // namespace

template <class Real>
void emit_on_gpu(const KernelCall& call, const Problem<Real>& problem, const GpuBuffers<Real>& buffers) {
  const Sizes& sizes = problem.sizes;
  const std::int64_t rows = std::int64_t{buffers.table.frames} * sizes.samples;
  const auto run = [&](auto* kernel, const LaunchShape& shape, auto... more) {
    launch(kernel, shape, call.stream(), problem, buffers.table, Divisor(larger(sizes.samples, 1)), more...);
  };
  const bool packed = has_packed_rows(call.input(kData), 2) &&
                      (!problem.writes_gradient() || has_packed_rows(call.output(call.num_outputs() - 1), 2));
  visit_stored(call.input(kData).dtype(), [&]<class T>(T) {
    if constexpr (std::is_same_v<Compute<T>, Real>) {
      if (sizes.classes <= kNarrowClasses) return run(emit_narrow_kernel<T>, shape_for_rows(rows, kFrameLanes));
      const int frames_ahead = choose_frames_ahead(call);
      shape_softmax_rows<T>(rows, sizes.classes, packed, [&]<class Part>(Part, const LaunchShape& shape) {
        // Only narrow rows are held four elements to a thread.
        if constexpr (Part::kLoads * Part::kWidth > 4) run(emit_kernel<T, Part>, shape, frames_ahead);
      });
    }
  });
}

template void emit_on_gpu(const KernelCall&, const Problem<float>&, const GpuBuffers<float>&);
template void emit_on_gpu(const KernelCall&, const Problem<double>&, const GpuBuffers<double>&);

}  // namespace ndrt::detail::ctc
