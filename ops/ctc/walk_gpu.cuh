#pragma once

// The recurrence: one block for each sample and direction, one thread for each position.
//
// A position needs only its neighbour's last value, which comes by a shuffle. Between warps it goes through
// shared memory, and each warp runs one chunk of steps behind the one before it. So the block meets at a
// barrier once a chunk, and within a chunk nothing waits for memory: its emissions were loaded a chunk ahead.

#include "ops/ctc/gpu_buffers.cuh"

namespace ndrt::inline v1::detail::ctc {

/// The length of a sample's label, 0 if it is bad. The whole block calls this.
__device__ inline int label_length(const Targets& targets, int sample) {
  const int bound = larger(targets.length_bound(sample), 0);
  if (!targets.ends_at_padding()) return bound;
  __shared__ int first_padding;
  if (threadIdx.x == 0) first_padding = bound;
  __syncthreads();
  int position = threadIdx.x;
  while (position < bound && !targets.is_padding(sample, position)) position += blockDim.x;
  if (position < bound) atomicMin(&first_padding, position);
  __syncthreads();
  return first_padding;
}

/// Checks a sample, and lists its slots for the kernel that sums posteriors.
template <class Real>
__device__ void describe_sample(const Problem<Real>& problem, const GpuBuffers<Real>& buffers, int sample,
                                int length) {
  const Sizes& sizes = problem.sizes;
  int* sum_slots = buffers.sum_slots + std::int64_t{sample} * sizes.max_length;
  int* slot_classes = buffers.slot_classes + std::int64_t{sample} * sizes.slots;
  int frames = 0;
  bool bad = false;
  if (threadIdx.x == 0) {
    frames = problem.targets.check_frames(sample);
    bad = frames < 0 || problem.targets.check_length_bound(sample) < 0;
  }
  for (int slot = threadIdx.x; slot < sizes.slots; slot += blockDim.x) {
    int label = sizes.slots_are_classes() ? slot : problem.targets.blank();
    if (!sizes.slots_are_classes() && slot > 0)
      label = slot <= length ? problem.targets.label(sample, slot - 1) : -1;
    slot_classes[slot] = label;
  }
  for (int i = threadIdx.x; i < length; i += blockDim.x)
    bad |= (sum_slots[i] = problem.targets.check_label(sample, i)) < 0;
  bad = __syncthreads_or(bad);
  if (threadIdx.x == 0) buffers.samples[sample] = {frames < 0 ? sizes.frames : frames, bad ? -1 : length, {}};
  if (bad || sizes.slots_are_classes() || problem.mode == Mode::loss_only) return;

  for (int i = threadIdx.x; i < length; i += blockDim.x) {
    const int label = sum_slots[i];
    int first = i + 1;
#pragma unroll 8
    for (int slot = i; slot > 0; --slot) first = slot_classes[slot] == label ? slot : first;
    sum_slots[i] = first;
  }
}

template <class Real>
class Walk {
 public:
  __device__ Walk(const Problem<Real>& problem, const GpuBuffers<Real>& buffers, int sample, int length,
                  bool backward)
      : problem_(problem), buffers_(buffers), sample_(sample), length_(length), backward_(backward) {
    frames_ = larger(problem.targets.frames(sample), 0);
    chunks_ = ceil_div(frames_, kChunk);
  }

  __device__ void run() const {
    __shared__ Number ends[2];  // The last blank, and the last label.
    for (int first = 0; first <= length_; first += blockDim.x) {
      const int i = first + threadIdx.x;
      const Position<Real> last = walk_segment(first);
      if (i == length_) ends[0] = last.blank;
      if (i == length_ - 1) ends[1] = last.label;
      __syncthreads();
    }
    if (threadIdx.x == 0 && !backward_) buffers_.totals[sample_] = length_ > 0 ? ends[0] + ends[1] : ends[0];
  }

 private:
  using Number = Scaled<Real>;
  static constexpr int kChunk = kStepsPerNormalisation * 4 / sizeof(Real);  // Bounded by the registers.

  /// Where one thread reads and writes. The walk begins with as many idle steps as make its chunks whole.
  struct Cursor {
    const Number* blank_emission;
    const Number* label_emission;
    Number* lattice;
    int table_step;
    int lattice_step;
    bool stores;
    bool differs;
  };

  __device__ int idle_steps() const { return chunks_ * kChunk - frames_; }

  __device__ Cursor cursor_at(int i) const {
    const Sizes& sizes = problem_.sizes;
    const int direction = backward_ ? -1 : 1;
    const bool has_label = i < length_;
    const int position = backward_ ? length_ - 1 - i : i;
    const int label = has_label ? problem_.targets.label(sample_, position) : -1;
    const int previous = has_label && i > 0 ? problem_.targets.label(sample_, position - direction) : -1;
    const int blank_slot = sizes.blank_slot(problem_.targets.blank());
    const std::int64_t row = sizes.row_of(sample_, backward_ ? frames_ - 1 + idle_steps() : -idle_steps());
    const Number* emissions = buffers_.table + row * sizes.slots;
    return {emissions + blank_slot,
            emissions + (label < 0 ? blank_slot : sizes.slot_of(position, label)),
            buffers_.lattices[backward_] + row * buffers_.lattice_width + position,
            direction * sizes.slots,
            direction * buffers_.lattice_width,
            has_label && problem_.mode != Mode::loss_only,
            label != previous};
  }

  /// A chunk's emissions: this thread's label's at every step, and the blank's at one, which the warp shares.
  struct Emissions {
    Number label[kChunk];
    Number blank;
  };

  /// The emissions of an idle step leave the starting state as it is.
  __device__ static Emissions load(const Cursor& cursor, int idle) {
    Emissions emissions;
#pragma unroll
    for (int j = 0; j < kChunk; ++j) {
      emissions.label[j] = j < idle ? Number::zero() : cursor.label_emission[std::int64_t{j} * cursor.table_step];
    }
    const int step = threadIdx.x % kChunk;
    emissions.blank = step < idle ? Number::one() : cursor.blank_emission[std::int64_t{step} * cursor.table_step];
    return emissions;
  }

  __device__ static void advance(Position<Real>& state, const Cursor& cursor, const Emissions& emissions, int idle,
                                 const Number* blank_emissions, const Number* inbox, Number* outbox) {
    const unsigned lane = threadIdx.x % kWarpSize;
    Number outgoing[kChunk];
    Number arrived[kChunk];
#pragma unroll
    for (int j = 0; j < kChunk; ++j) {
      outgoing[j] = state.label;
      Number shuffled;
      shuffled.exponent = __shfl_up_sync(kWholeWarp, state.label.exponent, 1);
      shuffled.mantissa = __shfl_up_sync(kWholeWarp, state.label.mantissa, 1);
      arrived[j] = state.advance(choose(lane == 0, inbox[j], shuffled), cursor.differs, blank_emissions[j],
                                 emissions.label[j]);
    }
    state.normalise();
    // Stores come last: between the steps they would hold up the loads and the registers behind them.
#pragma unroll
    for (int j = 0; j < kChunk; ++j) {
      if (lane == kWarpSize - 1) outbox[j] = outgoing[j];
      if (j >= (cursor.stores ? idle : kChunk)) cursor.lattice[std::int64_t{j} * cursor.lattice_step] = arrived[j];
    }
  }

  /// Walks the positions from `first` on through every frame, and returns this thread's last state.
  __device__ Position<Real> walk_segment(int first) const {
    // Warp w reads mail[w] and writes mail[w + 1]. Chunks take the two halves in turn.
    __shared__ alignas(16) Number mail[kMostWalkers / kWarpSize + 1][2][kChunk];
    __shared__ alignas(16) Number blank_emissions[kMostWalkers / kWarpSize][2][kChunk];
    const int warp = threadIdx.x / kWarpSize;
    const int lane = threadIdx.x % kWarpSize;
    const int warps = ceil_div(smaller<int>(length_ + 1 - first, blockDim.x), kWarpSize);
    const bool takes_carry = first > 0 && threadIdx.x < kChunk;
    const bool gives_carry = first + static_cast<int>(blockDim.x) <= length_ && warp == warps - 1;
    Number* carry = buffers_.carries + (std::int64_t{sample_} * 2 + backward_) * buffers_.carry_length + lane;

    Position<Real> state{first + threadIdx.x == 0 ? Number::one() : Number::zero(), Number::zero()};
    if (chunks_ == 0) return state;
    Cursor cursor = cursor_at(first + threadIdx.x);
    Emissions emissions = load(cursor, idle_steps());
    if (lane < kChunk) blank_emissions[warp][0][lane] = emissions.blank;
    if (threadIdx.x < kChunk) mail[0][0][lane] = mail[0][1][lane] = takes_carry ? *carry : Number::zero();
    __syncwarp();

    const unsigned own_chunks = warp < warps ? chunks_ : 0;
    for (int chunk = -warp; chunk < chunks_ + warps - 1 - warp; ++chunk) {
      if (static_cast<unsigned>(chunk) < own_chunks) {
        // The last chunk loads one row over and over, which is cheaper than a branch round the loads.
        const bool has_next = chunk + 1 < chunks_;
        const std::int64_t jump = std::int64_t{has_next ? kChunk : kChunk - 1} * cursor.table_step;
        cursor.blank_emission += jump;
        cursor.label_emission += jump;
        if (!has_next) cursor.table_step = 0;
        const Emissions next = load(cursor, 0);
        const Number carried = has_next && takes_carry ? carry[(chunk + 1) * kChunk] : Number::zero();

        const int half = chunk & 1;
        advance(state, cursor, emissions, chunk == 0 ? idle_steps() : 0, blank_emissions[warp][half],
                mail[warp][half], mail[warp + 1][half]);
        cursor.lattice += std::int64_t{kChunk} * cursor.lattice_step;
        emissions = next;
        if (lane < kChunk) blank_emissions[warp][1 - half][lane] = next.blank;
        if (takes_carry) mail[0][1 - half][lane] = carried;
        __syncwarp();
        if (gives_carry && lane < kChunk) carry[chunk * kChunk] = mail[warp + 1][half][lane];
      }
      __syncthreads();
    }
    return state;
  }

  const Problem<Real>& problem_;
  const GpuBuffers<Real>& buffers_;
  int sample_;
  int length_;
  bool backward_;
  int frames_;
  int chunks_;
};

/// blockIdx.y is the job: 0 walks forward, the last describes the sample, and one in between walks backward.
template <class Real>
__global__ void __launch_bounds__(kMostWalkers, 1)
    walk_kernel(const __grid_constant__ Problem<Real> problem, const __grid_constant__ GpuBuffers<Real> buffers) {
  const int sample = blockIdx.x;
  const int length = label_length(problem.targets, sample);
  if (blockIdx.y == gridDim.y - 1) return describe_sample(problem, buffers, sample, length);
  Walk<Real>(problem, buffers, sample, length, blockIdx.y == 1).run();
}

}  // namespace ndrt::inline v1::detail::ctc
