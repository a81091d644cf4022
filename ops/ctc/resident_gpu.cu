// A short sample in one block. Its emissions and its whole lattice stay in shared memory, so nothing is recomputed,
// and no stage waits for a launch.

#include <algorithm>
#include <atomic>

#include "ops/ctc/emit_gpu.cuh"
#include "ops/ctc/walk_gpu.cuh"
#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail::ctc {
namespace {

using Number = Scaled<float>;
using Fixed = Posterior<float>::Fixed;

/// As many as can have the registers that a walk needs.
constexpr int kMostThreads = 640;
constexpr int kMostTiles = 4;
/// The frames that a warp takes at a time.
constexpr int kInWarp = kWarpSize / kFrameLanes;

/// A chunk of a column, which is read and written two frames at a time.
struct alignas(16) Stretch {
  Number frames[kChunk];
};

/// The start of a block's shared memory.
struct alignas(16) Header {
  Inbox<float> inboxes[2][kMostTiles + 1][2];
  /// For each tile, the last emissions of a label that is the blank: unlike the blank's, they are 0 in idle frames.
  Stretch last_of_blank_label[kMostTiles];
  int labels[kMostTiles * kTile];
  int sum_slots[kMostTiles * kTile];  ///< The slot that each position's posterior is added to.
  Number total;
  int frames;
  int length;
};

/// After the header come columns, each with a Number for every frame: the emissions of each slot, then what reaches
/// each position's label state going backward, and the same going forward. Last are each row of threads' sums.
struct Layout {
  Layout(const Sizes& sizes, Mode mode, int threads)
      // Columns of an odd number of 16-byte units start in different banks.
      : pitch(round_up(sizes.frames, kChunk) + 2),
        lattice_size(mode == Mode::loss_only ? 0 : sizes.max_length * pitch),
        bytes(sizeof(Header) + (sizes.slots * pitch + 2 * lattice_size) * sizeof(Number) +
              threads / kFrameLanes * sizes.slots * sizeof(Fixed)),
        slots(sizes.slots) {}

  int pitch;
  int lattice_size;
  int bytes;
  Divisor slots;
};

/// A position's columns, at the chunk that its walk has reached.
template <bool Backward>
struct Columns {
  __device__ static int frame_of(int step) { return Backward ? kChunk - 1 - step : step; }

  __device__ void load_next(bool) const {}

  __device__ Position<float> emissions(int, int step) const {
    return {blank->frames[frame_of(step)], label->frames[frame_of(step)]};
  }

  __device__ void keep(const Position<float>&, const Number (&arrivals)[kChunk]) {
    Stretch kept;
#pragma unroll
    for (int step = 0; step < kChunk; ++step) kept.frames[frame_of(step)] = arrivals[step];
    if (keeps) *lattice = kept;
    constexpr int kDirection = Backward ? -1 : 1;
    blank += kDirection;
    label = label_column += kDirection;
    lattice += kDirection;
  }

  const Stretch* blank;
  const Stretch* label;  ///< The same as `label_column`, unless it starts at a copy.
  const Stretch* label_column;
  Stretch* lattice;
  bool keeps;
};

/// It is not inlined, since each jump over rare code costs the usual path a miss in the instruction cache.
__device__ __noinline__ void fill_gradient(const Problem<float>& problem, int sample, int frames, float value) {
  for (int frame = threadIdx.y; problem.writes_gradient() && frame < frames; frame += blockDim.y)
    problem.grad.fill(frame, sample, problem.sizes.classes, value, threadIdx.x, kFrameLanes);
}

/// blockDim.x is kFrameLanes, so each row of threads takes a frame at a time.
class ResidentSample {
 public:
  __device__ ResidentSample(const Problem<float>& problem, const Layout& layout, Header& header)
      : problem_(problem),
        sizes_(problem.sizes),
        layout_(layout),
        sample_(blockIdx.x),
        thread_(threadIdx.y * kFrameLanes + threadIdx.x),
        threads_(blockDim.y * kFrameLanes),
        warp_(uniform(thread_ / kWarpSize)),
        header_(header),
        emissions_(reinterpret_cast<Number*>(&header + 1)),
        betas_(emissions_ + sizes_.slots * layout.pitch),
        alphas_(betas_ + layout.lattice_size),
        sums_(reinterpret_cast<Fixed*>(alphas_ + layout.lattice_size) + threadIdx.y * sizes_.slots) {}

  /// `table` has the emissions, unless the frames are narrow.
  __device__ void run(const Table<float>& table, double* terms) {
    const bool is_narrow = sizes_.classes <= kNarrowClasses;
    if (!is_narrow) prefetch_emissions(table);
    read_targets();
    __syncthreads();
    const int frames = header_.frames;
    frames_ = uniform(larger(frames, 0));
    length_ = uniform(larger(header_.length, 0));
    is_narrow ? emit() : copy_emissions(table);
    const bool is_valid = __syncthreads_and(frames >= 0 && header_.length >= 0 &&
                                            (thread_ >= length_ || header_.labels[thread_] >= 0));

    const int tiles = count_tiles(length_);
    const int walking_warps = problem_.mode == Mode::loss_only ? tiles : 2 * tiles;
    const Pipeline<float> pipeline{header_.inboxes[warp_ < tiles], tiles, threads_};
    if (warp_ < walking_warps) {
      warp_ < tiles ? walk<true>(pipeline, warp_) : walk<false>(pipeline, warp_ - tiles);
    } else {
      // The whole block meets in each round, and the slots are listed during the first.
      const int rounds = tiles > 1 ? ceil_div(frames_, kChunk) + tiles - 1 : 0;
      if (rounds > 0) pipeline.meet();
      if (problem_.mode != Mode::loss_only)
        list_slots(thread_ - walking_warps * kWarpSize, threads_ - walking_warps * kWarpSize);
      __syncwarp();
#pragma unroll 1
      for (int round = 1; round < rounds; ++round) pipeline.meet();
    }
    __syncwarp();
    __syncthreads();

    const SampleResult<float> found{header_.total, problem_.judge(frames, length_, is_valid, header_.total)};
    if (thread_ == threads_ - 1) conclude(problem_, terms, sample_, found);
    __syncwarp();
    if (float value; has_constant_gradient(found.info, 0, value)) [[unlikely]] {
      fill_gradient(problem_, sample_, found.info.frames, value);
    } else if (problem_.mode != Mode::loss_only) {
      write_posteriors(Posterior<float>(found.total));
    }
  }

 private:
  /// A warp's threads go round together, so some get frames past the `end`.
  template <class Visit>
  __device__ void for_each_frame(int end, const Visit& visit) const {
#pragma unroll 1
    for (int first = warp_ * kInWarp; first < end; first += blockDim.y) visit(first + threadIdx.y % kInWarp);
  }

  __device__ int class_of(int slot) const {
    if (sizes_.slots_are_classes()) return slot;
    return slot == 0 ? problem_.targets.blank() : header_.labels[slot - 1];
  }

  /// In different warps, so that their waits for memory overlap.
  __device__ void read_targets() const {
    const Targets& targets = problem_.targets;
    if (thread_ == threads_ - 1) header_.frames = targets.frames(sample_);
    if (thread_ == threads_ - 1 - kWarpSize) header_.length = targets.span(sample_).length;
    if (thread_ >= sizes_.max_length) return;
    const LabelSpan room = targets.room(sample_);
    header_.labels[thread_] = thread_ < room.length ? targets.label(room, thread_) : -1;
  }

  __device__ void emit() const {
    problem_.data.with_row(0, 0, [&]<class T>(T*) {
      for_each_frame(round_up(sizes_.frames, kChunk), [&](int frame) {
        emit_narrow_frame<T>(problem_, {emissions_ + frame, layout_.pitch}, sample_, frame, frames_, length_,
                             [&](int position) { return header_.labels[position]; });
      });
    });
  }

  __device__ void prefetch_emissions(const Table<float>& table) const {
    constexpr int kInSector = 32 / sizeof(Number);
#pragma unroll 1
    for (int i = thread_ * kInSector; i < table.frames * table.slots; i += threads_ * kInSector)
      prefetch_to_l2(table.row(sample_, 0) + i);
  }

  __device__ void copy_emissions(const Table<float>& table) const {
    const int count = round_up(frames_, kChunk) * sizes_.slots;
    constexpr int kInFlight = 6;
#pragma unroll 1
    for (int first = thread_; first < count; first += kInFlight * threads_) {
      Number held[kInFlight];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) held[k] = table.row(sample_, 0)[smaller(first + k * threads_, count - 1)];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        std::uint32_t frame = first + k * threads_;
        const std::uint32_t slot = layout_.slots.peel(frame);
        if (first + k * threads_ < count) emissions_[slot * layout_.pitch + frame] = held[k];
      }
    }
  }

  template <bool Backward>
  __device__ void walk(const Pipeline<float>& pipeline, int order) const {
    const int blank = problem_.targets.blank();
    const Place place(sizes_, blank, length_, Backward, order, thread_ % kWarpSize,
                      [&](int position) { return header_.labels[position]; });
    const int chunks = ceil_div(frames_, kChunk);
    const auto start_of = [&](Number* columns, int index) {
      return reinterpret_cast<Stretch*>(columns + index * layout_.pitch) + (Backward ? chunks - 1 : 0);
    };
    const Stretch* blanks = start_of(emissions_, sizes_.blank_slot(blank));
    const Stretch* labels = start_of(emissions_, place.slot);
    // Only the backward walk's idle frames count.
    Stretch* copy = header_.last_of_blank_label + order;
    if (Backward && chunks > 0 && place.lane < kChunk) {
      const bool is_idle = (chunks - 1) * kChunk + place.lane >= frames_;
      copy->frames[place.lane] = is_idle ? Number::zero() : blanks->frames[place.lane];
    }
    __syncwarp();
    const Columns<Backward> columns{
        .blank = blanks,
        .label = Backward && labels == blanks ? copy : labels,
        .label_column = labels,
        .lattice = start_of(Backward ? betas_ : alphas_, place.position),
        .keeps = problem_.mode != Mode::loss_only && place.position >= 0 && place.position < length_};
    const Number total = pipeline.warps == 1 ? walk_only_tile<float>(place, chunks, columns)
                                             : walk_tile(pipeline, order, place, chunks, columns);
    if (Backward && place.position == -1) header_.total = total;
  }

  /// For the threads that do not walk.
  __device__ void list_slots(int thread, int threads) const {
#pragma unroll 1
    for (int i = thread; i < length_; i += threads) {
      header_.sum_slots[i] = sizes_.slots_are_classes()
                                 ? header_.labels[i]
                                 : first_slot_of_class(i, problem_.targets.blank(),
                                                       [&](int position) { return header_.labels[position]; });
    }
    if (problem_.mode != Mode::recorded) return;
#pragma unroll 1
    for (int slot = thread; slot < sizes_.slots; slot += threads)
      problem_.saved.slot_classes(sample_)[slot] =
          sizes_.slots_are_classes() || slot <= length_ ? class_of(slot) : -1;
  }

  /// Leaves a frame's posteriors in `sums_`. The whole warp must call it.
  __device__ void sum_posteriors(int frame, const Posterior<float>& posterior) const {
    const int slots = sizes_.slots;
    const int blank_slot = sizes_.blank_slot(problem_.targets.blank());
#pragma unroll 1
    for (int slot = threadIdx.x; slot < slots; slot += kFrameLanes) sums_[slot] = 0;
    __syncwarp();
    Fixed of_labels = 0;
#pragma unroll 1
    for (int i = threadIdx.x; i < length_; i += kFrameLanes) {
      const int slot = header_.sum_slots[i];
      const int cell = i * layout_.pitch + frame;
      const Fixed share = posterior.of(alphas_[cell], betas_[cell], emissions_[slot * layout_.pitch + frame]);
      if (slot == blank_slot) continue;  // A label may hold the blank.
      atomicAdd(sums_ + slot, share);
      of_labels += share;
    }
    of_labels = combine_in_frame(of_labels, [](Fixed a, Fixed b) { return a + b; });
    if (threadIdx.x == 0)
      sums_[blank_slot] =
          Posterior<float>::of_blank(of_labels, emissions_[blank_slot * layout_.pitch + frame].is_zero());
    __syncwarp();
  }

  __device__ void write_posteriors(const Posterior<float>& posterior) const {
    const Gradient<float> gradient = problem_.gradient(length_);
    // The frames that fill up a warp are idle ones of the last chunk, which have been walked too.
    for_each_frame(frames_, [&](int frame) {
      sum_posteriors(frame, posterior);
      const int slots = frame < frames_ ? sizes_.slots : 0;
      if (problem_.mode == Mode::recorded) {
        float* saved = problem_.saved.posteriors(sample_, frame);
#pragma unroll 1
        for (int slot = threadIdx.x; slot < slots; slot += kFrameLanes)
          saved[slot] = Posterior<float>::to_real(sums_[slot]);
        return;
      }
      // The gradient holds the softmax already, so a class with no posterior is left alone.
      problem_.grad.with_row(frame, sample_, [&]<class T>(T* row) {
#pragma unroll 1
        for (int slot = threadIdx.x; slot < slots; slot += kFrameLanes) {
          const float probability = probability_of(emissions_[slot * layout_.pitch + frame]);
          const float value = gradient(probability, Posterior<float>::to_real(sums_[slot]));
          T* out = row + class_of(slot) * problem_.grad.stride();
          if (sums_[slot] != 0) *out = static_cast<T>(value);
        }
      });
    });
  }

  const Problem<float>& problem_;
  const Sizes& sizes_;
  const Layout& layout_;
  int sample_;
  int thread_;
  int threads_;
  int warp_;
  int frames_;
  int length_;
  Header& header_;
  Number* emissions_;
  Number* betas_;
  Number* alphas_;
  Fixed* sums_;  ///< For each slot of this row's frame.
};

__global__ void __launch_bounds__(kMostThreads, 1)
    resident_kernel(const __grid_constant__ Problem<float> problem, const __grid_constant__ Table<float> table,
                    const __grid_constant__ Layout layout, double* terms) {
  extern __shared__ Header header[];
  ResidentSample(problem, layout, *header).run(table, terms);
}

/// Once for each GPU, since it costs the host a third of a launch.
void allow_shared_bytes(Context context, int bytes) {
  static constinit std::atomic<std::uint64_t> allowed = 0;
  const std::uint64_t own = context.device_id() < 64 ? std::uint64_t{1} << context.device_id() : 0;
  if ((allowed & own) != 0) return;
  cuda::check(cudaFuncSetAttribute(resident_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
              "giving a kernel shared memory");
  allowed |= own;
}

}  // namespace

bool run_resident(const KernelCall& call, const Problem<float>& problem, const GpuBuffers<float>& buffers) {
  const Sizes& sizes = problem.sizes;
  const int tiles = count_tiles(sizes.max_length);
  if (drifts(sizes.frames) || tiles > kMostTiles) return false;
  const int most_bytes = describe_gpu(call, cudaDevAttrMaxSharedMemoryPerBlockOptin);
  const int bytes = Layout(sizes, problem.mode, kMostThreads).bytes;
  if (bytes > most_bytes) return false;

  // The blocks that share a multiprocessor share its threads. Each needs its walkers and a warp beside them, and
  // can use a row for each frame and a warp for the loss.
  const int multiprocessors = describe_gpu(call, cudaDevAttrMultiProcessorCount);
  const int sharing = std::clamp(ceil_div(sizes.samples, multiprocessors), 1, most_bytes / bytes);
  const int warps = smaller(kMostThreads / kWarpSize / sharing, buffers.table.frames * kFrameLanes / kWarpSize + 1);
  const int threads = larger(warps, 2 * tiles + 1) * kWarpSize;
  const Layout layout(sizes, problem.mode, threads);
  if (layout.bytes > 48 << 10) allow_shared_bytes(call.context(), most_bytes);
  if (sizes.classes > kNarrowClasses) emit_on_gpu(call, problem, buffers);
  const LaunchShape shape{static_cast<unsigned>(sizes.samples),
                          {kFrameLanes, static_cast<unsigned>(threads / kFrameLanes)},
                          static_cast<std::size_t>(layout.bytes)};
  launch(resident_kernel, shape, call.stream(), problem, buffers.table, layout, buffers.terms);
  return true;
}

}  // namespace ndrt::detail::ctc
