// Three kernels: the emissions of every frame, the two walks of every sample, the posteriors of every frame.

#include "ops/ctc/walk_gpu.cuh"
#include "ops/engine/softmax_row_gpu.cuh"

namespace ndrt::inline v1::detail::ctc {
namespace {

constexpr int kPositionsInFlight = 4;
// The slots that are summed at a time, in shared memory.
constexpr int kSlotWindow = 512;

template <class Real, class Part>
__global__ void __maxnreg__((kRowRegisters<Real, Part>))
    emit_kernel(const __grid_constant__ Problem<Real> problem, Scaled<Real>* table, Divisor samples) {
  const Sizes& sizes = problem.sizes;
  auto quotient = static_cast<std::uint32_t>(row_of_thread());
  const auto sample = static_cast<int>(samples.peel(quotient));
  const auto frame = static_cast<int>(quotient);
  if (frame >= sizes.frames) return;
  // With a slot for every class, the last kernel writes the whole gradient.
  Real* grad =
      problem.mode == Mode::fused && !sizes.slots_are_classes() ? &problem.grad(frame, sample, 0) : nullptr;
  if (frame >= problem.targets.frames(sample)) {
    for (int label = threadIdx.x; grad != nullptr && label < sizes.classes; label += blockDim.x) {
      grad[label * problem.grad.stride(2)] = 0;
    }
    return;
  }
  const Real* logits = &problem.logits(frame, sample, 0);
  const auto logit_of_slot = [&](int slot) {
    int label = slot;
    if (!sizes.slots_are_classes())
      label = slot == 0 ? problem.targets.blank() : larger(problem.targets.label(sample, slot - 1), 0);
    return logits[label * problem.logits.stride(2)];
  };
  SoftmaxRow<Real, Part> row(logits, problem.logits.stride(2), sizes.classes);
  const Real first_logit = static_cast<int>(threadIdx.x) < sizes.slots ? logit_of_slot(threadIdx.x) : Real{0};
  const Normaliser<Real> normaliser = row.normalise(frame_rule<Real>());
  if (grad != nullptr) row.write(grad, problem.grad.stride(2));
  if (problem.mode == Mode::recorded && threadIdx.x == 0)
    problem.saved.normalisers[sizes.row_of(sample, frame)] = normaliser;
#pragma unroll 1
  for (int slot = threadIdx.x; slot < sizes.slots; slot += blockDim.x) {
    const Real logit = slot == static_cast<int>(threadIdx.x) ? first_logit : logit_of_slot(slot);
    table[sizes.row_of(sample, frame) * sizes.slots + slot] = emission(logit, normaliser);
  }
}

/// The posteriors of one frame of an aligned sample, by a warp or a part of one.
template <class Real>
class FramePosteriors {
 public:
  using Fixed = typename Posterior<Real>::Fixed;

  __device__ FramePosteriors(const Problem<Real>& problem, const GpuBuffers<Real>& buffers, int sample, int frame)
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
      for (int k = threadIdx.x; k < count; k += blockDim.x) sums[k] = 0;
      sync_row();
      of_labels += add_shares(sums, first, length, posterior);
      sync_row();
      for (int k = threadIdx.x; k < count; k += blockDim.x) {
        if (first + k != blank_slot) write_slot(first + k, sums[k]);
      }
    }
    of_labels = combine_in_lanes(of_labels, [](Fixed a, Fixed b) { return a + b; });
    if (threadIdx.x == 0) write_slot(blank_slot, Posterior<Real>::of_blank(of_labels, blank_emission));
  }

 private:
  /// Adds the posteriors of the positions whose slots are in the window, and returns this thread's part.
  __device__ Fixed add_shares(Fixed* sums, int first, int length, const Posterior<Real>& posterior) const {
    const int* __restrict__ sum_slots = buffers_.sum_slots + std::int64_t{sample_} * problem_.sizes.max_length;
    const Scaled<Real>* __restrict__ forward = buffers_.lattices[0] + row_ * buffers_.lattice_width;
    const Scaled<Real>* __restrict__ backward = buffers_.lattices[1] + row_ * buffers_.lattice_width;
    Fixed total = 0;
    for (int start = threadIdx.x; start < length; start += kPositionsInFlight * blockDim.x) {
      int slots[kPositionsInFlight];
      Scaled<Real> arrived[kPositionsInFlight][2];
#pragma unroll
      for (int k = 0; k < kPositionsInFlight; ++k) {
        const int i = start + k * blockDim.x;
        slots[k] = i < length ? sum_slots[i] : -1;
        arrived[k][0] = i < length ? forward[i] : Scaled<Real>::zero();
        arrived[k][1] = i < length ? backward[i] : Scaled<Real>::zero();
      }
#pragma unroll
      for (int k = 0; k < kPositionsInFlight; ++k) {
        if (slots[k] < first || slots[k] >= first + kSlotWindow) continue;
        const Fixed share = posterior.of(arrived[k][0], arrived[k][1], emissions_[slots[k]]);
        using Word = std::make_unsigned_t<Fixed>;
        if (share != 0) atomicAdd(reinterpret_cast<Word*>(sums + slots[k] - first), static_cast<Word>(share));
        total += share;
      }
    }
    return total;
  }

  __device__ void write_slot(int slot, Fixed sum) const {
    const Sizes& sizes = problem_.sizes;
    const Real posterior = Posterior<Real>::to_real(sum);
    if (problem_.mode == Mode::recorded) {
      problem_.saved.posteriors[row_ * sizes.slots + slot] = posterior;
      return;
    }
    // The first kernel wrote the softmax, which is the whole gradient where there is no posterior.
    if (sum == 0 && !sizes.slots_are_classes()) return;
    const int label =
        sizes.slots_are_classes() ? slot : buffers_.slot_classes[std::int64_t{sample_} * sizes.slots + slot];
    problem_.grad(frame_, sample_, label) = emissions_[slot].value() - posterior;
  }

  const Problem<Real>& problem_;
  const GpuBuffers<Real>& buffers_;
  int sample_;
  int frame_;
  std::int64_t row_;
  const Scaled<Real>* __restrict__ emissions_;
};

/// Each sample has `rows` rows: one for each frame, and a last one for its loss.
template <class Real>
__global__ void __launch_bounds__(128, sizeof(Real) == 4 ? 9 : 6)
    finish_kernel(const __grid_constant__ Problem<Real> problem, const __grid_constant__ GpuBuffers<Real> buffers,
                  Divisor rows) {
  extern __shared__ long long shared_sums[];
  const Sizes& sizes = problem.sizes;
  auto quotient = static_cast<std::uint32_t>(row_of_thread());
  const auto frame = static_cast<int>(rows.peel(quotient));
  const auto sample = static_cast<int>(quotient);
  if (sample >= sizes.samples) return;
  const Scaled<Real> total = buffers.totals[sample];
  Sample info = buffers.samples[sample];
  info.outcome = outcome_of(info, total);

  if (frame + 1U == rows.value()) {
    if (threadIdx.x != 0) return;
    problem.loss(sample) = loss_of(info.outcome, total);
    if (problem.mode == Mode::recorded) problem.saved.samples[sample] = info;
  } else if (Real value; has_constant_gradient(info, frame, value)) {
    const bool is_written = frame >= info.frames && !sizes.slots_are_classes();
    if (problem.mode == Mode::recorded || is_written) return;
    for (int label = threadIdx.x; label < sizes.classes; label += blockDim.x)
      problem.grad(frame, sample, label) = value;
  } else {
    auto* sums = reinterpret_cast<typename Posterior<Real>::Fixed*>(shared_sums) +
                 threadIdx.y * smaller(sizes.slots, kSlotWindow);
    FramePosteriors<Real>(problem, buffers, sample, frame).write(sums, info.length, Posterior<Real>(total));
  }
}

template <class Real>
void run_forward(const KernelCall& call, Mode mode) {
  const Problem<Real> problem(call, mode);
  const Sizes& sizes = problem.sizes;
  if (sizes.samples == 0) return;
  Workspace workspace(call.workspace());
  GpuBuffers<Real> buffers(workspace, sizes, mode);
  if (mode == Mode::recorded) buffers.slot_classes = problem.saved.slot_classes;

  const bool packed =
      has_packed_rows(call.input(kLogits), 2) && (mode != Mode::fused || has_packed_rows(call.output(1), 2));
  shape_softmax_rows<Real>(std::int64_t{sizes.frames} * sizes.samples, sizes.classes, packed,
                           [&](auto part, const LaunchShape& shape) {
                             launch(emit_kernel<Real, decltype(part)>, shape, call.stream(), problem, buffers.table,
                                    Divisor(sizes.samples));
                           });

  const int segments = ceil_div(sizes.max_length + 1, kMostWalkers);
  const unsigned walkers = round_up(ceil_div(sizes.max_length + 1, segments), kWarpSize);
  const dim3 jobs(sizes.samples, mode == Mode::loss_only ? 2 : 3);
  launch(walk_kernel<Real>, {jobs, walkers}, call.stream(), problem, buffers);

  const int rows = mode == Mode::loss_only ? 1 : sizes.frames + 1;
  LaunchShape shape =
      shape_for_rows(std::int64_t{rows} * sizes.samples, ceil_div(sizes.max_length, kPositionsInFlight), kWarpSize);
  shape.shared_bytes = shape.block.y * smaller(sizes.slots, kSlotWindow) * sizeof(Real);
  launch(finish_kernel<Real>, shape, call.stream(), problem, buffers, Divisor(rows));
}

}  // namespace

std::int64_t gpu_workspace(const Sizes& sizes, Mode mode, DType dtype) {
  // The kernels count frames in 31 bits. More would need over 60 GiB even with two classes.
  if ((sizes.frames + std::int64_t{1}) * sizes.samples > INT32_MAX - 128) {
    throw Error(ErrorKind::value, "a batch on the GPU must have fewer than 2^31 frames in all; split it");
  }
  return visit_real(dtype, [&]<class Real>(Real) { return Workspace::bytes_for<GpuBuffers<Real>>(sizes, mode); });
}

void forward_on_gpu(const KernelCall& call, Mode mode) {
  visit_real(call.output().dtype(), [&]<class Real>(Real) { run_forward<Real>(call, mode); });
}

}  // namespace ndrt::inline v1::detail::ctc
