// Three kernels: the emissions of every frame, the two walks of every sample, the posteriors of every frame.

#include "ops/ctc/walk_gpu.cuh"

namespace ndrt::inline v1::detail::ctc {
namespace {

constexpr int kFramesPerBlock = 8;
// The slots that a warp sums at a time, in shared memory.
constexpr int kSlotWindow = 512;

template <class Real, int Items>
__global__ void __launch_bounds__(kMostRowThreads)
    emit_kernel(const __grid_constant__ Problem<Real> problem, Scaled<Real>* table) {
  const Sizes& sizes = problem.sizes;
  const std::int64_t frame = row_of_thread() / sizes.samples;
  const int sample = static_cast<int>(row_of_thread() - frame * sizes.samples);
  if (frame >= sizes.frames) return;
  // With a slot for every class, the last kernel writes the whole gradient.
  Real* grad = problem.mode == Mode::fused && !sizes.slots_are_classes() ? &problem.grad(frame, sample, 0) : nullptr;
  if (frame >= problem.targets.frames(sample)) {
    for (int label = threadIdx.x; grad != nullptr && label < sizes.classes; label += blockDim.x) {
      grad[label * problem.grad.stride(2)] = 0;
    }
    return;
  }
  const Real* logits = &problem.logits(frame, sample, 0);
  const SoftmaxRow<Real, Items> row(frame_rule<Real>(), logits, problem.logits.stride(2), sizes.classes);
  if (grad != nullptr) row.write(grad, problem.grad.stride(2));
  if (problem.mode == Mode::recorded && threadIdx.x == 0) {
    problem.saved.normalisers[sizes.row_of(sample, frame)] = row.normaliser();
  }
  for (int slot = threadIdx.x; slot < sizes.slots; slot += blockDim.x) {
    int label = slot;
    if (!sizes.slots_are_classes()) label = slot == 0 ? problem.targets.blank() : larger(problem.targets.label(sample, slot - 1), 0);
    table[sizes.row_of(sample, frame) * sizes.slots + slot] = emission(logits[label * problem.logits.stride(2)], row.normaliser());
  }
}

/// One warp's work: the posteriors of one frame of an aligned sample.
template <class Real>
class FramePosteriors {
 public:
  using Fixed = typename Posterior<Real>::Fixed;

  __device__ FramePosteriors(const Problem<Real>& problem, const GpuBuffers<Real>& buffers, int sample, std::int64_t frame)
      : problem_(problem),
        buffers_(buffers),
        sample_(sample),
        frame_(frame),
        row_(problem.sizes.row_of(sample, frame)),
        emissions_(buffers.table + row_ * problem.sizes.slots) {}

  __device__ void write(Fixed* sums, int length, const Posterior<Real>& posterior) const {
    const int blank_slot = problem_.sizes.blank_slot(problem_.targets.blank());
    const Scaled<Real> blank_emission = emissions_[blank_slot];
    Fixed of_labels = 0;
    for (int first = 0; first < problem_.sizes.slots; first += kSlotWindow) {
      const int count = smaller(problem_.sizes.slots - first, kSlotWindow);
      for (int k = threadIdx.x; k < count; k += kWarpSize) sums[k] = 0;
      __syncwarp();
      of_labels += add_shares(sums, first, length, posterior);
      __syncwarp();
      for (int k = threadIdx.x; k < count; k += kWarpSize) {
        if (first + k != blank_slot) write_slot(first + k, sums[k], emissions_[first + k]);
      }
    }
    of_labels = combine_in_warp(of_labels, [](Fixed a, Fixed b) { return a + b; });
    if (threadIdx.x == 0) write_slot(blank_slot, Posterior<Real>::of_blank(of_labels, blank_emission), blank_emission);
  }

 private:
  /// Adds the posteriors of the positions whose slots are in the window, and returns this thread's part.
  __device__ Fixed add_shares(Fixed* sums, int first, int length, const Posterior<Real>& posterior) const {
    const int* __restrict__ sum_slots = buffers_.sum_slots + std::int64_t{sample_} * problem_.sizes.max_length;
    const Scaled<Real>* __restrict__ forward = buffers_.lattices[0] + row_ * buffers_.lattice_width;
    const Scaled<Real>* __restrict__ backward = buffers_.lattices[1] + row_ * buffers_.lattice_width;
    constexpr int kInFlight = 4;
    Fixed total = 0;
    for (int start = threadIdx.x; start < length; start += kInFlight * kWarpSize) {
      int slots[kInFlight];
      Scaled<Real> arrived[kInFlight][2];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const int i = start + k * kWarpSize;
        slots[k] = i < length ? sum_slots[i] : -1;
        if (i >= length) continue;
        arrived[k][0] = forward[i];
        arrived[k][1] = backward[i];
      }
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        if (slots[k] < first || slots[k] >= first + kSlotWindow) continue;
        const Fixed share = posterior.of(arrived[k][0], arrived[k][1], emissions_[slots[k]]);
        using Word = std::make_unsigned_t<Fixed>;
        if (share != 0) atomicAdd(reinterpret_cast<Word*>(sums + slots[k] - first), static_cast<Word>(share));
        total += share;
      }
    }
    return total;
  }

  __device__ void write_slot(int slot, Fixed sum, Scaled<Real> emitted) const {
    const Sizes& sizes = problem_.sizes;
    const Real posterior = Posterior<Real>::to_real(sum);
    if (problem_.mode == Mode::recorded) {
      problem_.saved.posteriors[row_ * sizes.slots + slot] = posterior;
      return;
    }
    const int label = sizes.slots_are_classes() ? slot : buffers_.slot_classes[std::int64_t{sample_} * sizes.slots + slot];
    if (label >= 0) problem_.grad(frame_, sample_, label) = emitted.value() - posterior;
  }

  const Problem<Real>& problem_;
  const GpuBuffers<Real>& buffers_;
  int sample_;
  std::int64_t frame_;
  std::int64_t row_;
  const Scaled<Real>* __restrict__ emissions_;
};

/// One warp for each of a sample's `rows`: one for each frame, and a last one for its loss.
template <class Real>
__global__ void __launch_bounds__(kFramesPerBlock* kWarpSize)
    finish_kernel(const __grid_constant__ Problem<Real> problem, const __grid_constant__ GpuBuffers<Real> buffers, int rows) {
  extern __shared__ long long shared_sums[];
  const Sizes& sizes = problem.sizes;
  const std::int64_t sample = row_of_thread() / rows;
  const std::int64_t frame = row_of_thread() - sample * rows;
  if (sample >= sizes.samples) return;
  const Scaled<Real> total = buffers.totals[sample];
  Sample info = buffers.samples[sample];
  info.outcome = outcome_of(info, total);

  if (frame == rows - 1) {
    if (threadIdx.x != 0) return;
    problem.loss(sample) = loss_of(info.outcome, total);
    if (problem.mode == Mode::recorded) problem.saved.samples[sample] = info;
  } else if (Real value; has_constant_gradient(info, frame, value)) {
    const bool is_written = frame >= info.frames && !sizes.slots_are_classes();
    if (problem.mode == Mode::recorded || is_written) return;
    for (int label = threadIdx.x; label < sizes.classes; label += kWarpSize) problem.grad(frame, sample, label) = value;
  } else {
    auto* sums = reinterpret_cast<typename Posterior<Real>::Fixed*>(shared_sums) + threadIdx.y * smaller(sizes.slots, kSlotWindow);
    FramePosteriors<Real>(problem, buffers, static_cast<int>(sample), frame).write(sums, info.length, Posterior<Real>(total));
  }
}

template <class Real>
void run_forward(const KernelCall& call, Mode mode) {
  const Problem<Real> problem(call, mode);
  const Sizes& sizes = problem.sizes;
  Workspace workspace(call.workspace());
  GpuBuffers<Real> buffers(workspace, sizes, mode);
  if (mode == Mode::recorded) buffers.slot_classes = problem.saved.slot_classes;

  shape_rows<Real>(std::int64_t{sizes.frames} * sizes.samples, sizes.classes, [&](auto items, const LaunchShape& shape) {
    launch(emit_kernel<Real, decltype(items)::value>, shape, call.stream(), problem, buffers.table);
  });

  const int segments = ceil_div(sizes.max_length + 1, kMostWalkers);
  const unsigned walkers = round_up(ceil_div(sizes.max_length + 1, segments), kWarpSize);
  const dim3 jobs(sizes.samples, mode == Mode::loss_only ? 2 : 3);
  launch(walk_kernel<Real>, {jobs, walkers}, call.stream(), problem, buffers);

  const int rows = mode == Mode::loss_only ? 1 : sizes.frames + 1;
  const auto blocks = static_cast<unsigned>(ceil_div(std::int64_t{rows} * sizes.samples, kFramesPerBlock));
  const std::size_t shared_bytes = kFramesPerBlock * smaller(sizes.slots, kSlotWindow) * sizeof(Real);
  launch(finish_kernel<Real>, {blocks, {kWarpSize, kFramesPerBlock}, shared_bytes}, call.stream(), problem, buffers, rows);
}

}  // namespace

std::int64_t gpu_workspace(const Sizes& sizes, Mode mode, DType dtype) {
  return visit_real(dtype, [&]<class Real>(Real) { return Workspace::bytes_for<GpuBuffers<Real>>(sizes, mode); });
}

void forward_on_gpu(const KernelCall& call, Mode mode) {
  visit_real(call.output().dtype(), [&]<class Real>(Real) { run_forward<Real>(call, mode); });
}

}  // namespace ndrt::inline v1::detail::ctc
