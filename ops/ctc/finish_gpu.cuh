#pragma once

// The posteriors: one block for each sample and chunk. From the borders that the walks stored, a warp walks one
// tile again in both directions. That is quicker than reading a whole lattice, and most tiles of a long label are
// skipped, since no likely path meets them.

#include <ndrt/runtime/detail/gpu_plan.h>

#include "ops/ctc/chunk_gpu.cuh"

namespace ndrt::inline v1::detail::ctc {

inline constexpr int kMostFinishers = 128;
/// The slots that are summed at a time, in shared memory.
inline constexpr int kSlotWindow = 512;

template <class Real, class Wide>
class ChunkPosteriors {
 public:
  using Fixed = typename Posterior<Wide>::Fixed;

  __device__ ChunkPosteriors(const Problem<Real>& problem, const GpuBuffers<Real, Wide>& buffers, int sample,
                             int chunk, const Sample& info)
      : problem_(problem),
        buffers_(buffers),
        sample_(sample),
        chunk_(chunk),
        length_(info.length),
        steps_(smaller(info.frames - chunk * kChunk, kChunk)),
        blank_slot_(problem.sizes.blank_slot(problem.targets.blank())),
        emissions_(buffers.table.row(sample, chunk * kChunk)),
        gradient_(problem.gradient(info.length)) {}

  __device__ void write(Fixed* sums, Scaled<Wide> total) const {
    __shared__ Fixed of_labels[kChunk];
    if (threadIdx.x < kChunk) of_labels[threadIdx.x] = 0;
    const Band band = find_band(total);
    const Posterior<Wide> posterior(total);
    for (int first = 0; first < problem_.sizes.slots; first += kSlotWindow) {
      const int count = smaller(problem_.sizes.slots - first, kSlotWindow);
      for (int k = threadIdx.x; k < kChunk * count; k += blockDim.x) sums[k] = 0;
      __syncthreads();
      for (int k = threadIdx.x / kWarpSize; k < band.tiles; k += blockDim.x / kWarpSize) {
        add_tile(k == 0 ? 0 : band.skipped + k, posterior, sums, first, count);
      }
      __syncthreads();
      write_window(sums, first, count, of_labels);
      __syncthreads();
    }
    if (static_cast<int>(threadIdx.x) >= steps_) return;
    const Scaled<Real> blank = emission_at(threadIdx.x, blank_slot_);
    write_slot(threadIdx.x, blank_slot_, problem_.targets.blank(),
               Posterior<Wide>::of_blank(of_labels[threadIdx.x], blank.is_zero()), blank);
  }

 private:
  using Number = Scaled<Wide>;
  using Word = std::make_unsigned_t<Fixed>;

  /// The tiles that matter: the first, and then after some that are skipped, the rest of `tiles`.
  struct Band {
    int skipped;
    int tiles;
  };

  __device__ Scaled<Real> emission_at(int step, int slot) const {
    return emissions_[std::int64_t{step} * problem_.sizes.slots + slot];
  }

  /// By where the likely paths are in the chunk's first frame. The first blank has no backward state to judge it
  /// by, which is why the first tile always counts.
  __device__ Band find_band(Number total) const {
    const int tiles = ceil_div(length_, kTile);
    if (chunk_ == 0) return {0, smaller(tiles, 1)};
    if (tiles <= static_cast<int>(blockDim.x / kWarpSize)) return {0, tiles};
    const Position<Wide>* before = buffers_.states_at(sample_, false, chunk_);
    const Position<Wide>* after = buffers_.states_at(sample_, true, chunk_ - 1);
    const int least = total.normalised().exponent - Posterior<Wide>::kFractionBits - 12;
    int lowest = length_;
    int highest = 0;
#pragma unroll 2
    for (int i = threadIdx.x; i < length_; i += blockDim.x) {
      const int own = larger(before[i].blank.exponent, before[i].label.exponent);
      const int arriving =
          larger(own, larger(before[larger(i - 1, 0)].label.exponent, before[i + 1].blank.exponent));
      if (arriving + larger(after[i].blank.exponent, after[i].label.exponent) < least) continue;
      lowest = smaller(lowest, i);
      highest = i;
    }
    lowest = combine_in_row(lowest, length_, [](int a, int b) { return smaller(a, b); });
    highest = combine_in_row(highest, 0, [](int a, int b) { return larger(a, b); });
    const int skipped = larger(lowest / kTile - 1, 0);
    return {skipped, larger(smaller((highest + kChunk) / kTile + 1, tiles) - skipped, 1)};
  }

  /// Adds the posteriors of a tile's positions whose slots are in the window.
  __device__ void add_tile(int tile, const Posterior<Wide>& posterior, Fixed* sums, int first, int count) const {
    const int lane = threadIdx.x % kWarpSize;
    const int position = tile * kTile + lane;
    const int* sum_slots = buffers_.sum_slots + std::int64_t{sample_} * problem_.sizes.max_length;
    const auto slot_at = [&](int i) { return i >= 0 && i < length_ ? sum_slots[i] : blank_slot_; };
    const auto state_at = [&](bool backward) {
      return position < length_ ? buffers_.states_at(sample_, backward, chunk_)[position]
                                : Position<Wide>{Number::zero(), Number::zero()};
    };
    // Equal labels share a slot, so it also tells which differ.
    const int slot = slot_at(position);
    const bool differs[] = {slot != slot_at(position - 1), slot != slot_at(position + 1)};
    Position<Wide> states[] = {state_at(false), state_at(true)};
    const bool counts = position < length_ && slot >= first && slot < first + count;

    // For each step: what enters the tile going forward, what does going backward, and the blank's emission.
    __shared__ alignas(16) Number shared_by_warps[kMostFinishers / kWarpSize][3][kChunk];
    auto& shared = shared_by_warps[threadIdx.x / kWarpSize];
    const int row = lane / kChunk;
    const int order = row == 0 ? tile : length_ / kTile - tile;
    Number entry = Number::zero();
    if (row < 2 && order > 0) entry = buffers_.crossings_at(sample_, row == 1, order - 1, chunk_)[lane % kChunk];
    if (row == 2) entry = emission_at(lane % kChunk, blank_slot_).template as<Wide>();
    Number emitted[kChunk];
#pragma unroll
    for (int step = 0; step < kChunk; ++step) emitted[step] = emission_at(step, slot).template as<Wide>();
    if (!__any_sync(kWholeWarp, counts)) return;
    __syncwarp();
    if (row < 3) shared[row][lane % kChunk] = entry;
    __syncwarp();

    Number forward[kChunk];
    Fixed shares[kChunk];
    const auto emissions_of = [&](int step) { return Position<Wide>{shared[2][step], emitted[step]}; };
    walk_chunk<false>(states[0], differs[0], shared[0], emissions_of,
                      [&](int step, Number, Number arrived) { forward[step] = arrived; });
    walk_chunk<true>(
        states[1], differs[1], shared[1], [&](int back) { return emissions_of(kChunk - 1 - back); },
        [&](int back, Number, Number arrived) {
          const int step = kChunk - 1 - back;
          shares[step] = posterior.of(forward[step], arrived, emitted[step]);
        });
#pragma unroll
    for (int step = 0; step < kChunk; ++step) {
      if (counts && shares[step] != 0)
        atomicAdd(reinterpret_cast<Word*>(sums + step * count + slot - first), static_cast<Word>(shares[step]));
    }
  }

  /// Writes the window's slots but the blank's, and adds them up for each step. A run of threads takes each step.
  __device__ void write_window(const Fixed* sums, int first, int count, Fixed* of_labels) const {
    constexpr int kInFlight = 4;
    const int run = blockDim.x / kChunk;
    const int step = threadIdx.x / run;
    if (step >= steps_) return;
    const bool looks_up = problem_.mode != Mode::recorded;
    const int* slot_classes = buffers_.slot_classes + std::int64_t{sample_} * problem_.sizes.slots;
    Fixed total = 0;
    for (int start = threadIdx.x % run; start < count; start += kInFlight * run) {
      Fixed found[kInFlight];
      int labels[kInFlight];
      Scaled<Real> emitted[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const int k = start + i * run;
        found[i] = k < count ? sums[step * count + k] : 0;
        labels[i] = looks_up && found[i] != 0 ? slot_classes[first + k] : 0;
        emitted[i] = looks_up && found[i] != 0 ? emission_at(step, first + k) : Scaled<Real>::zero();
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const int k = start + i * run;
        total += found[i];
        if (k < count && first + k != blank_slot_) write_slot(step, first + k, labels[i], found[i], emitted[i]);
      }
    }
    if (total != 0) atomicAdd(reinterpret_cast<Word*>(of_labels + step), static_cast<Word>(total));
  }

  __device__ void write_slot(int step, int slot, int label, Fixed sum, Scaled<Real> emitted) const {
    const int frame = chunk_ * kChunk + step;
    const auto posterior = static_cast<Real>(Posterior<Wide>::to_real(sum));
    if (problem_.mode == Mode::recorded) {
      problem_.saved.posteriors(sample_, frame)[slot] = posterior;
    } else if (sum != 0) {
      problem_.grad.set(frame, sample_, label, gradient_(emitted.value(), posterior));
    }
  }

  const Problem<Real>& problem_;
  const GpuBuffers<Real, Wide>& buffers_;
  int sample_;
  int chunk_;
  int length_;
  int steps_;
  int blank_slot_;
  const Scaled<Real>* emissions_;
  Gradient<Real> gradient_;
};

template <class Real>
__device__ void reduce_losses(const Problem<Real>& problem, const double* terms) {
  double sum = 0;
#pragma unroll 8
  for (int sample = threadIdx.x; sample < problem.sizes.samples; sample += blockDim.x) sum += terms[sample];
  sum = combine_in_row(sum, 0.0, [](double a, double b) { return a + b; });
  if (threadIdx.x == 0) *problem.loss = static_cast<Real>(problem.objective.reduce(sum));
}

/// If the losses are reduced, one more block does that.
template <class Real, class Wide>
__global__ void __launch_bounds__(kMostFinishers, sizeof(Wide) == 4 ? 6 : 3)
    finish_kernel(const __grid_constant__ Problem<Real> problem,
                  const __grid_constant__ GpuBuffers<Real, Wide> buffers, Divisor chunks) {
  extern __shared__ long long shared_sums[];
  if (problem.reduces() && blockIdx.x == gridDim.x - 1) return reduce_losses(problem, buffers.terms);
  std::uint32_t quotient = blockIdx.x;
  const auto chunk = static_cast<int>(chunks.peel(quotient));
  const auto sample = static_cast<int>(quotient);
  const Scaled<Wide> total = buffers.totals[sample];
  const Sample info = buffers.samples[sample];
  if (chunk * kChunk >= info.frames) return;
  if (Real value; has_constant_gradient(info, chunk * kChunk, value)) {
    const int end = problem.writes_gradient() ? smaller((chunk + 1) * kChunk, info.frames) : 0;
    for (int frame = chunk * kChunk; frame < end; ++frame)
      problem.grad.fill(frame, sample, problem.sizes.classes, value, threadIdx.x, blockDim.x);
    return;
  }
  using Chunk = ChunkPosteriors<Real, Wide>;
  Chunk(problem, buffers, sample, chunk, info).write(reinterpret_cast<typename Chunk::Fixed*>(shared_sums), total);
}

}  // namespace ndrt::inline v1::detail::ctc
