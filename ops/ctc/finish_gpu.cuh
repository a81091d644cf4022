#pragma once

// The posteriors: one block for each sample and chunk. Starting from the alpha and beta that are stored at the
// chunks' borders, a warp recomputes both for one tile. Recomputing is quicker than reading a whole lattice, and
// most tiles of a long label are skipped, since no likely path meets them.

#include "ops/ctc/chunk_gpu.cuh"

namespace ndrt::detail::ctc {

inline constexpr int kMostFinishers = 128;
/// The slots that are summed at a time, in shared memory.
inline constexpr int kSlotWindow = 512;

/// The work of a whole block or, `ByWarp`, of one of its warps.
template <class Real, bool ByWarp>
class ChunkPosteriors {
 public:
  using Fixed = typename Posterior<Real>::Fixed;

  __device__ ChunkPosteriors(const Problem<Real>& problem, const GpuBuffers<Real>& buffers, int sample, int chunk,
                             const Sample& info, Team team)
      : team_(team),
        problem_(problem),
        buffers_(buffers),
        sample_(sample),
        chunk_(chunk),
        length_(info.length),
        steps_(smaller(info.frames - chunk * kChunk, kChunk)),
        drifts_(drifts(info.frames)),
        blank_slot_(problem.sizes.blank_slot(problem.targets.blank())),
        emissions_(buffers.table.row(sample, chunk * kChunk)),
        gradient_(problem.gradient(info.length)) {}

  __device__ void write(Fixed* sums, Scaled<Real> total) const {
    __shared__ Fixed of_labels_by_teams[ByWarp ? kMostWarps : 1][kChunk];
    Fixed* of_labels = of_labels_by_teams[ByWarp ? Team::whole_block().warp() : 0];
    if (team_.thread < kChunk) of_labels[team_.thread] = 0;
    const Band band = find_band(total);
    Posterior<Real> posterior(total);
    static_assert(!drifts(kMostWarps * kChunk), "a warp alone does not correct drift");
    if (!ByWarp && drifts_) posterior = posterior.corrected(sum_border(band, posterior));
    for (int first = 0; first < problem_.sizes.slots; first += kSlotWindow) {
      const int count = smaller(problem_.sizes.slots - first, kSlotWindow);
      for (int k = team_.thread; k < kChunk * count; k += team_.size) sums[k] = 0;
      sync();
      for (int k = team_.warp(); k < band.tiles; k += team_.warps()) {
        add_tile(k == 0 ? 0 : band.skipped + k, posterior, sums, first, count);
      }
      sync();
      write_window(sums, first, count, of_labels);
      sync();
    }
    if (team_.thread >= steps_) return;
    const int frame = chunk_ * kChunk + team_.thread;
    const Scaled<Real> blank = emission_at(team_.thread, blank_slot_);
    const Fixed sum = Posterior<Real>::of_blank(of_labels[team_.thread], blank.is_zero());
    if (problem_.mode == Mode::recorded) {
      problem_.saved.posteriors(sample_, frame)[blank_slot_] = Posterior<Real>::to_real(sum);
    } else if (sum != 0) {
      problem_.grad.set(frame, sample_, problem_.targets.blank(),
                        gradient_(probability_of(blank), Posterior<Real>::to_real(sum)));
    }
  }

 private:
  using Number = Scaled<Real>;
  using Word = std::make_unsigned_t<Fixed>;

  static constexpr int kMostWarps = (ByWarp ? kMostWalkers : kMostFinishers) / kWarpSize;

  __device__ static void sync() { ByWarp ? __syncwarp() : __syncthreads(); }

  /// The tiles that matter: the first, and then after some that are skipped, the rest of `tiles`.
  struct Band {
    int skipped;
    int tiles;
  };

  /// One step's sums for `count` slots from the `first` on, of which a thread takes every `stride`-th.
  struct Window {
    const Fixed* sums;
    int first;
    int count;
    int start;
    int stride;
  };

  __device__ Scaled<Real> emission_at(int step, int slot) const {
    return emissions_[std::int64_t{step} * problem_.sizes.slots + slot];
  }

  /// Equal labels share a slot, so it also tells which differ.
  __device__ int slot_at(int position) const {
    const int* sum_slots = buffers_.sum_slots + std::int64_t{sample_} * problem_.sizes.max_length;
    return position >= 0 && position < length_ ? sum_slots[position] : blank_slot_;
  }

  /// Sums the posteriors at the chunk's start. The first chunk has no beta there, so its end serves.
  __device__ Fixed sum_border(Band band, const Posterior<Real>& posterior) const {
    const Position<Real>* before = buffers_.states_at(sample_, false, larger(chunk_, 1));
    const Position<Real>* after = buffers_.states_at(sample_, true, larger(chunk_, 1) - 1);
    Fixed sum = 0;
    // One past the band, which may be the last blank.
    for (int k = team_.thread; k <= band.tiles * kTile; k += team_.size) {
      const int i = k < kTile ? k : k + band.skipped * kTile;
      if (i > length_) break;
      sum += posterior.at_border(before[i], i > 0 ? before[i - 1].label : Number::zero(),
                                 slot_at(i) != slot_at(i - 1), {after[i - 1].blank, after[i].label});
    }
    return combine_in_row(sum, Fixed{0}, [](Fixed a, Fixed b) { return a + b; });
  }

  /// Finds the tiles that likely paths meet in the chunk's first frame. The first blank has no beta to be judged
  /// by, so the first tile always counts.
  __device__ Band find_band(Number total) const {
    const int tiles = ceil_div(length_, kTile);
    if (chunk_ == 0) return {0, smaller(tiles, 1)};
    if (ByWarp || tiles <= team_.warps()) return {0, tiles};
    const Position<Real>* before = buffers_.states_at(sample_, false, chunk_);
    const Position<Real>* after = buffers_.states_at(sample_, true, chunk_ - 1);
    const int least = total.normalised().exponent - Posterior<Real>::kFractionBits - 12;
    int lowest = length_;
    int highest = 0;
#pragma unroll 2
    for (int i = team_.thread; i < length_; i += team_.size) {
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
  __device__ void add_tile(int tile, const Posterior<Real>& posterior, Fixed* sums, int first, int count) const {
    const int lane = team_.lane();
    const int position = tile * kTile + lane;
    const auto state_at = [&](bool backward) {
      return position < length_ ? buffers_.states_at(sample_, backward, chunk_)[position]
                                : Position<Real>{Number::zero(), Number::zero()};
    };
    const int slot = slot_at(position);
    const bool differs[] = {slot != slot_at(position - 1), slot != slot_at(position + 1)};
    Position<Real> states[] = {state_at(false), state_at(true)};
    const bool counts = position < length_ && slot >= first && slot < first + count;

    // For each step: the alpha that enters the tile, the beta that enters it, and the blank's emission.
    __shared__ alignas(16) Number shared_by_warps[kMostWarps][3][kChunk];
    auto& shared = shared_by_warps[Team::whole_block().warp()];
    const int row = lane / kChunk;
    const int order = row == 0 ? tile : length_ / kTile - tile;
    Number entry = Number::zero();
    if (row < 2 && order > 0) entry = buffers_.crossings_at(sample_, row == 1, order - 1, chunk_)[lane % kChunk];
    if (row == 2) entry = emission_at(lane % kChunk, blank_slot_);
    Number emitted[kChunk];
#pragma unroll
    for (int step = 0; step < kChunk; ++step) emitted[step] = emission_at(step, slot);
    if (!__any_sync(kWholeWarp, counts)) return;
    __syncwarp();
    if (row < 3) shared[row][lane % kChunk] = entry;
    __syncwarp();

    Number forward[kChunk];
    Fixed shares[kChunk];
    const auto emissions_of = [&](int step) { return Position<Real>{shared[2][step], emitted[step]}; };
    walk_chunk<false>(lane, states[0], differs[0], shared[0], emissions_of,
                      [&](int step, Number, Number arrived) { forward[step] = arrived; });
    walk_chunk<true>(
        lane, states[1], differs[1], shared[1], [&](int back) { return emissions_of(kChunk - 1 - back); },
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

  /// Writes the window's labels, and adds them up for each step. A run of threads takes each step.
  __device__ void write_window(const Fixed* sums, int first, int count, Fixed* of_labels) const {
    const int run = team_.size / kChunk;
    const int step = team_.thread / run;
    if (step >= steps_) return;
    const int frame = chunk_ * kChunk + step;
    const Window window{sums + step * count, first, count, team_.thread % run, run};
    const Fixed total =
        problem_.mode == Mode::recorded
            ? save(window, problem_.saved.posteriors(sample_, frame))
            : problem_.grad.with_row(frame, sample_, [&](auto* row) { return correct(window, step, row); });
    if (total != 0) atomicAdd(reinterpret_cast<Word*>(of_labels + step), static_cast<Word>(total));
  }

  __device__ Fixed save(const Window& window, Real* posteriors) const {
    Fixed total = 0;
#pragma unroll 1
    for (int k = window.start; k < window.count; k += window.stride) {
      total += window.sums[k];
      posteriors[window.first + k] = Posterior<Real>::to_real(window.sums[k]);
    }
    return total;
  }

  /// The gradient's row holds the softmax already, so a slot with no posterior is left alone.
  template <class T>
  __device__ Fixed correct(const Window& window, int step, T* row) const {
    constexpr int kInFlight = 4;
    const int* slot_classes = buffers_.slot_classes + std::int64_t{sample_} * problem_.sizes.slots;
    Fixed total = 0;
#pragma unroll 1
    for (int start = window.start; start < window.count; start += kInFlight * window.stride) {
      Fixed found[kInFlight];
      int labels[kInFlight];
      Scaled<Real> emitted[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const int k = start + i * window.stride;
        found[i] = k < window.count ? window.sums[k] : 0;
        labels[i] = found[i] != 0 ? slot_classes[window.first + k] : 0;
        emitted[i] = found[i] != 0 ? emission_at(step, window.first + k) : Scaled<Real>::zero();
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        total += found[i];
        const auto value =
            static_cast<T>(gradient_(probability_of(emitted[i]), Posterior<Real>::to_real(found[i])));
        if (found[i] != 0) row[labels[i] * problem_.grad.stride()] = value;
      }
    }
    return total;
  }

  Team team_;
  const Problem<Real>& problem_;
  const GpuBuffers<Real>& buffers_;
  int sample_;
  int chunk_;
  int length_;
  int steps_;
  bool drifts_;
  int blank_slot_;
  const Scaled<Real>* emissions_;
  Gradient<Real> gradient_;
};

/// Finishes a chunk of any sample. `sums` has room for a window of slots at each step.
template <bool ByWarp, class Real>
__device__ void finish_chunk(const Problem<Real>& problem, const GpuBuffers<Real>& buffers, int sample, int chunk,
                             const SampleResult<Real> found, Team team, void* sums) {
  const Sample& info = found.info;
  if (chunk * kChunk >= info.frames) return;
  if (Real value; has_constant_gradient(info, chunk * kChunk, value)) [[unlikely]] {
    const int end = problem.writes_gradient() ? smaller((chunk + 1) * kChunk, info.frames) : 0;
    for (int frame = chunk * kChunk; frame < end; ++frame)
      problem.grad.fill(frame, sample, problem.sizes.classes, value, team.thread, team.size);
    return;
  }
  using Chunk = ChunkPosteriors<Real, ByWarp>;
  Chunk(problem, buffers, sample, chunk, info, team).write(static_cast<typename Chunk::Fixed*>(sums), found.total);
}

}  // namespace ndrt::detail::ctc
