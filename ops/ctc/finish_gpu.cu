// The posteriors: one block for each sample and chunk. Starting from the alpha and beta that are stored at the
// chunks' borders, a warp recomputes both for one tile. Recomputing is quicker than reading a whole lattice, and
// most tiles of a long label are skipped, since no likely path meets them.

#include <algorithm>

#include "ops/ctc/chunk_gpu.cuh"

namespace ndrt::detail::ctc {
namespace {

/// The slots that are summed at a time, in shared memory.
constexpr int kSlotWindow = 512;
constexpr int kMostWarps = 4;
/// On a multiprocessor, in float32.
constexpr int kResidentWarps = 24;

template <class T>
__device__ T sum_in_warp(T value) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kWholeWarp, value, distance);
  return value;
}

#if __CUDA_ARCH__ >= 800
__device__ int sum_in_warp(int value) { return __reduce_add_sync(kWholeWarp, value); }
#endif

template <class Real>
class ChunkPosteriors {
 public:
  using Fixed = typename Posterior<Real>::Fixed;

  __device__ ChunkPosteriors(const Problem<Real>& problem, const GpuBuffers<Real>& buffers, int sample, int chunk,
                             const Sample& info)
      : problem_(problem),
        buffers_(buffers),
        lane_(threadIdx.x % kWarpSize),
        // The shuffle tells the compiler that a warp's threads branch together.
        warp_(__shfl_sync(kWholeWarp, threadIdx.x / kWarpSize, 0)),
        warps_(blockDim.x / kWarpSize),
        sample_(sample),
        chunk_(chunk),
        frames_(info.frames),
        length_(info.length),
        steps_(smaller(info.frames - chunk * kChunk, kChunk)),
        blank_slot_(problem.sizes.blank_slot(problem.targets.blank())),
        emissions_(buffers.table.row(sample, chunk * kChunk)),
        sum_slots_(buffers.sum_slots + std::int64_t{sample} * problem.sizes.max_length) {}

  /// `sums` has room for a window of slots at each step.
  __device__ void write(Fixed* sums, Scaled<Real> total) const {
    const Number blank = emission_at(lane_ % kChunk, blank_slot_);
    const Band band = find_band(total);
    Posterior<Real> posterior(total);
    if (drifts(frames_)) posterior = posterior.corrected(sum_border(band, posterior));
    // A path moves by at most one position a step.
    const int last_tile = length_ > 0 ? tile_of(smaller(band.highest + kChunk, length_ - 1)) : -1;
    __shared__ Fixed of_labels[kChunk];
    // The gradient's rows need not be evenly spaced, and registers are too few to hold them.
    __shared__ void* rows[kChunk];
    if (threadIdx.x < kChunk) {
      of_labels[threadIdx.x] = 0;
      problem_.grad.with_row(chunk_ * kChunk + lane_, sample_, [&](void* row) { rows[lane_] = row; });
    }
    for (int first = 0; first < problem_.sizes.slots; first += kSlotWindow) {
      const Window window{sums, first, smaller(problem_.sizes.slots - first, kSlotWindow)};
      const int packets = kChunk * window.count * static_cast<int>(sizeof(Fixed)) / static_cast<int>(sizeof(int4));
#pragma unroll 1
      for (int k = threadIdx.x; k < packets; k += blockDim.x) reinterpret_cast<int4*>(sums)[k] = {};
      __syncthreads();
      for (int tile = tile_of(band.lowest) + warp_; tile <= last_tile; tile += warps_)
        add_tile(tile, posterior, blank, window);
      __syncthreads();
      write_window(window, of_labels, rows);
      __syncthreads();
    }
    if (static_cast<int>(threadIdx.x) >= steps_) return;
    const int frame = chunk_ * kChunk + lane_;
    const Fixed sum = Posterior<Real>::of_blank(of_labels[lane_], blank.is_zero());
    if (problem_.mode == Mode::recorded) {
      problem_.saved.posteriors(sample_, frame)[blank_slot_] = Posterior<Real>::to_real(sum);
    } else if (sum != 0) {
      problem_.grad.set(frame, sample_, problem_.targets.blank(),
                        problem_.gradient(length_)(probability_of(blank), Posterior<Real>::to_real(sum)));
    }
  }

 private:
  using Number = Scaled<Real>;
  using Word = std::make_unsigned_t<Fixed>;

  /// The positions whose label, or the blank after it, likely paths meet in the chunk's first frame.
  struct Band {
    int lowest;
    int highest;
  };

  /// The sums of `count` slots from the `first` on, for one step after another.
  struct Window {
    Fixed* sums;
    int first;
    int count;
  };

  __device__ Number emission_at(int step, int slot) const {
    return (emissions_ + slot)[std::int64_t{step} * problem_.sizes.slots];
  }

  /// Equal labels share a slot, so it also tells which differ.
  __device__ int slot_at(int position) const {
    return position >= 0 && position < length_ ? sum_slots_[position] : blank_slot_;
  }

  /// Combines a value of each warp. Each `Combine` has shared memory of its own, so one barrier serves.
  template <class T, class Combine>
  __device__ T combine_warps(T value, Combine combine) const {
    if (warps_ == 1) return value;
    __shared__ T of_warps[kMostWarps];
    if (lane_ == 0) of_warps[warp_] = value;
    __syncthreads();
    value = of_warps[0];
#pragma unroll 1
    for (int warp = 1; warp < warps_; ++warp) value = combine(value, of_warps[warp]);
    return value;
  }

  __device__ Band find_band(Number total) const {
    if (chunk_ == 0) return {-1, kChunk};
    const int frame = chunk_ * kChunk;
    const Band reachable{larger(length_ - frames_ + frame, -1), smaller(frame, length_ - 1)};
    if (length_ < kTile) return reachable;
    const Position<Real>* before = buffers_.states_at(sample_, false, chunk_);
    const Position<Real>* after = buffers_.states_at(sample_, true, chunk_ - 1);
    const int least = total.normalised().exponent - Posterior<Real>::kFractionBits - 12;
    Band band{reachable.highest, reachable.lowest};
    constexpr int kInFlight = 4;
#pragma unroll 1
    for (int first = reachable.lowest + warp_ * kInFlight * kWarpSize; first <= reachable.highest;
         first += kInFlight * blockDim.x) {
      bool is_likely[kInFlight];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const int i = smaller(first + k * kWarpSize + lane_, reachable.highest);
        const int own = larger(before[i].blank.exponent, before[i].label.exponent);
        const int arriving =
            larger(own, larger(before[larger(i - 1, 0)].label.exponent, before[i + 1].blank.exponent));
        is_likely[k] = arriving + larger(after[i].blank.exponent, after[i].label.exponent) >= least;
      }
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        const unsigned likely = __ballot_sync(kWholeWarp, is_likely[k]);
        if (likely == 0) continue;
        band.lowest = smaller(band.lowest, first + k * kWarpSize + __ffs(likely) - 1);
        band.highest = smaller(first + (k + 1) * kWarpSize - 1 - __clz(likely), reachable.highest);
      }
    }
    return combine_warps(
        band, [](Band a, Band b) { return Band{smaller(a.lowest, b.lowest), larger(a.highest, b.highest)}; });
  }

  /// Sums the posteriors at the chunk's start. The first chunk has no beta there, so its end serves.
  __device__ Fixed sum_border(Band band, const Posterior<Real>& posterior) const {
    const Position<Real>* before = buffers_.states_at(sample_, false, larger(chunk_, 1));
    const Position<Real>* after = buffers_.states_at(sample_, true, larger(chunk_, 1) - 1);
    Fixed sum = 0;
    // Going forward, the blank after a label is the next position's.
    for (int i = larger(band.lowest, 0) + threadIdx.x; i <= smaller(band.highest + 1, length_); i += blockDim.x) {
      sum += posterior.at_border(before[i], before[i - 1].label, slot_at(i) != slot_at(i - 1),
                                 {after[i - 1].blank, after[i].label});
    }
    return combine_warps(sum_in_warp(sum), [](Fixed a, Fixed b) { return a + b; });
  }

  /// Adds the posteriors of a tile's positions whose slots are in the window. `blank` is the blank's emission at
  /// step `lane_ % kChunk`.
  __device__ void add_tile(int tile, const Posterior<Real>& posterior, Number blank, const Window& window) const {
    const int position = tile * kTile + lane_ - 1;
    const bool has_label = position >= 0 && position < length_;
    const int slot = slot_at(position);
    const bool differs[] = {slot != slot_at(position - 1), slot != slot_at(position + 1)};
    const auto state_at = [&](bool backward) {
      return has_label ? buffers_.states_at(sample_, backward, chunk_)[position]
                       : Position<Real>{Number::zero(), Number::zero()};
    };
    Position<Real> states[] = {state_at(false), state_at(true)};
    const int row = lane_ / kChunk;
    const int order = row == 0 ? tile : count_tiles(length_) - 1 - tile;
    Number entry = row < 2 ? Number::zero() : blank;
    if (row < 2 && order > 0) entry = buffers_.crossings_at(sample_, row == 1, order - 1, chunk_)[lane_ % kChunk];
    // The blank gets what the other classes leave, even if the label holds it.
    const bool counts = slot != blank_slot_ && slot >= window.first && slot < window.first + window.count;
    if (!__any_sync(kWholeWarp, counts)) return;
    Number emitted[kChunk];
#pragma unroll
    for (int step = 0; step < kChunk; ++step)
      emitted[step] = step < steps_ ? emission_at(step, slot) : Number::zero();

    // For each step: the alpha that enters the tile, the beta that enters it, and the blank's emission.
    __shared__ alignas(16) Number shared_by_warps[kMostWarps][3][kChunk];
    auto& shared = shared_by_warps[warp_];
    __syncwarp();
    if (row < 3) shared[row][lane_ % kChunk] = entry;
    __syncwarp();

    Number forward[kChunk];
    Fixed shares[kChunk];
    const auto emissions_of = [&](int step) { return Position<Real>{shared[2][step], emitted[step]}; };
    walk_chunk<false>(lane_, states[0], differs[0], shared[0], emissions_of,
                      [&](int step, Number, Number arrived) { forward[step] = arrived; });
    walk_chunk<true>(
        lane_, states[1], differs[1], shared[1], [&](int back) { return emissions_of(kChunk - 1 - back); },
        [&](int back, Number, Number arrived) {
          const int step = kChunk - 1 - back;
          shares[step] = posterior.of(forward[step], arrived, emitted[step]);
        });
    if (!counts) return;
    auto* sums = reinterpret_cast<Word*>(window.sums) + (slot - window.first);
#pragma unroll
    for (int step = 0; step < kChunk; ++step)
      atomicAdd(sums + step * window.count, static_cast<Word>(shares[step]));
  }

  /// Writes the window's labels, a thread to a slot, and adds them up for each step.
  __device__ void write_window(const Window& window, Fixed* of_labels, void* const* rows) const {
    Fixed totals[kChunk] = {};
#pragma unroll 1
    for (int k = threadIdx.x; k < window.count; k += blockDim.x) {
      Fixed found[kChunk];
      Fixed any = 0;
#pragma unroll
      for (int step = 0; step < kChunk; ++step) {
        found[step] = window.sums[step * window.count + k];
        totals[step] += found[step];
        any |= found[step];
      }
      if (problem_.mode == Mode::recorded) {
        save(window.first + k, found);
      } else if (any != 0) {
        problem_.grad.with_row(0, 0, [&]<class T>(T*) { correct<T>(window.first + k, found, rows); });
      }
    }
    Fixed own = 0;
#pragma unroll
    for (int step = 0; step < kChunk; ++step) {
      const Fixed total = sum_in_warp(totals[step]);
      if (lane_ == step) own = total;
    }
    if (own != 0) atomicAdd(reinterpret_cast<Word*>(of_labels + lane_), static_cast<Word>(own));
  }

  __device__ void save(int slot, const Fixed (&found)[kChunk]) const {
#pragma unroll
    for (int step = 0; step < kChunk; ++step) {
      if (step < steps_)
        problem_.saved.posteriors(sample_, chunk_ * kChunk + step)[slot] = Posterior<Real>::to_real(found[step]);
    }
  }

  /// The gradient holds the softmax already, so a class with no posterior is left alone.
  template <class T>
  __device__ void correct(int slot, const Fixed (&found)[kChunk], void* const* rows) const {
    const int label = buffers_.slot_classes[std::int64_t{sample_} * problem_.sizes.slots + slot];
    Number emitted[kChunk];
#pragma unroll
    for (int step = 0; step < kChunk; ++step) emitted[step] = emission_at(step, slot);
    const Gradient<Real> gradient = problem_.gradient(length_);
#pragma unroll
    for (int step = 0; step < kChunk; ++step) {
      T* out = static_cast<T*>(rows[step]) + label * problem_.grad.stride();
      const Real value = gradient(probability_of(emitted[step]), Posterior<Real>::to_real(found[step]));
      if (found[step] != 0 && step < steps_) *out = static_cast<T>(value);
    }
  }

  const Problem<Real>& problem_;
  const GpuBuffers<Real>& buffers_;
  int lane_;
  int warp_;
  int warps_;
  int sample_;
  int chunk_;
  int frames_;
  int length_;
  int steps_;
  int blank_slot_;
  const Number* emissions_;
  const int* sum_slots_;
};

/// One warp, so that the order of the sum does not depend on the other sizes.
template <class Real>
__device__ void reduce_losses(const Problem<Real>& problem, const double* terms) {
  if (threadIdx.x >= kWarpSize) return;
  double sum = 0;
#pragma unroll 8
  for (int sample = threadIdx.x; sample < problem.sizes.samples; sample += kWarpSize) sum += terms[sample];
  sum = sum_in_warp(sum);
  if (threadIdx.x == 0) *problem.loss = static_cast<Real>(problem.objective.reduce(sum));
}

/// If the losses are reduced, one more block does that.
template <class Real>
__global__ void __launch_bounds__(kMostWarps* kWarpSize, sizeof(Real) == 4 ? kResidentWarps / kMostWarps : 3)
    finish_kernel(const __grid_constant__ Problem<Real> problem, const __grid_constant__ GpuBuffers<Real> buffers,
                  Divisor chunks) {
  extern __shared__ int4 shared_sums[];
  if (problem.reduces() && blockIdx.x == gridDim.x - 1) return reduce_losses(problem, buffers.terms);
  std::uint32_t number = blockIdx.x;
  const auto chunk = static_cast<int>(chunks.peel(number));
  const auto sample = static_cast<int>(number);
  const SampleResult<Real> found = buffers.results[sample];
  if (chunk * kChunk >= found.info.frames) return;
  if (Real value; has_constant_gradient(found.info, chunk * kChunk, value)) [[unlikely]] {
    const int end = problem.writes_gradient() ? smaller((chunk + 1) * kChunk, found.info.frames) : 0;
    for (int frame = chunk * kChunk; frame < end; ++frame)
      problem.grad.fill(frame, sample, problem.sizes.classes, value, threadIdx.x, blockDim.x);
    return;
  }
  ChunkPosteriors<Real>(problem, buffers, sample, chunk, found.info)
      .write(reinterpret_cast<typename Posterior<Real>::Fixed*>(shared_sums), found.total);
}

}  // namespace

template <class Real>
void finish_on_gpu(const KernelCall& call, const Problem<Real>& problem, const GpuBuffers<Real>& buffers,
                   bool has_chunks) {
  const unsigned chunks = has_chunks ? buffers.chunks : 0;
  const unsigned blocks = chunks * problem.sizes.samples;
  // One warp to a chunk does the least work. More finish a small batch sooner, search a long label faster, and keep
  // the GPU full when shared memory limits the blocks.
  const int tiles = count_tiles(problem.sizes.max_length);
  const int room = describe_gpu(call, cudaDevAttrMultiProcessorCount) * kResidentWarps / larger(blocks, 1U);
  const int wanted = std::max({smaller(room, tiles), ceil_div(tiles, 16), ceil_div(problem.sizes.slots, 128)});
  const unsigned threads = smaller(wanted, kMostWarps) * kWarpSize;
  const LaunchShape shape{blocks + (problem.reduces() ? 1 : 0), threads,
                          kChunk * smaller(problem.sizes.slots, kSlotWindow) * sizeof(Real)};
  launch(finish_kernel<Real>, shape, call.stream(), problem, buffers, Divisor(larger(chunks, 1U)));
}

template void finish_on_gpu(const KernelCall&, const Problem<float>&, const GpuBuffers<float>&, bool);
template void finish_on_gpu(const KernelCall&, const Problem<double>&, const GpuBuffers<double>&, bool);

}  // namespace ndrt::detail::ctc
