// The walks of samples of any length: a block for each sample, direction and part of the label, where a part is one
// or more segments. The parts of a walk run at the same time, each a few chunks behind the one that feeds it.

#include <algorithm>

#include "ops/ctc/walk_gpu.cuh"
#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail::ctc {
namespace {

/// The most segments that a block walks, as far as its registers allow.
template <class Real>
constexpr int kMostSegments = 16 / sizeof(Real);

/// One sample in one direction.
struct Walk {
  __device__ int direction() const { return backward ? -1 : 1; }
  __device__ int first_chunk() const { return backward ? chunks - 1 : 0; }
  __device__ int first_frame() const { return backward ? chunks * kChunk - 1 : 0; }

  int sample;
  bool backward;
  int frames;
  int chunks;
  int tiles;
};

/// The blank's emissions in a warp's chunk. Successive chunks use the two rows in turn.
template <class Real>
struct alignas(16) Blanks {
  Scaled<Real> emissions[2][kChunk];
};

/// A position's part of the lattice. It loads its emissions a chunk ahead, and stores its state at the start of
/// each.
template <class Real>
class Borders {
 public:
  __device__ Borders(const GpuBuffers<Real>& buffers, const Walk& walk, const Place& place, int length,
                     const Blanks<Real>& blanks)
      : blanks_(blanks),
        row_stride_(walk.direction() * buffers.table.slots),
        emission_(buffers.table.row(walk.sample, walk.first_frame()) + place.slot - row_stride_),
        state_(buffers.states_at(walk.sample, walk.backward, walk.first_chunk()) + place.position),
        state_stride_(walk.direction() * buffers.width),
        keeps_(buffers.width > 0 && place.position <= length) {
    load(own_, row_stride_);
    // A label that is the blank must not be emitted in the idle frames either. Only the backward walk's count.
#pragma unroll
    for (int step = 0; step < kChunk; ++step) {
      if (walk.backward && walk.first_frame() - step >= walk.frames) own_[step] = Scaled<Real>::zero();
    }
  }

  /// Past the end it stays where it is, which is cheaper than a branch.
  __device__ void load_next(bool exists) { load(next_, exists ? row_stride_ : 0); }

  __device__ Position<Real> emissions(int turn, int step) const {
    return {blanks_.emissions[turn][step], own_[step]};
  }

  __device__ void keep(const Position<Real>& first, const Scaled<Real> (&)[kChunk]) {
    if (keeps_) *state_ = first;
    state_ += state_stride_;
#pragma unroll
    for (int step = 0; step < kChunk; ++step) own_[step] = next_[step];
  }

 private:
  __device__ void load(Scaled<Real> (&emissions)[kChunk], int stride) {
#pragma unroll
    for (Scaled<Real>& emitted : emissions) emitted = *(emission_ += stride);
  }

  const Blanks<Real>& blanks_;
  int row_stride_;
  const Scaled<Real>* emission_;
  Position<Real>* state_;
  int state_stride_;
  bool keeps_;
  Scaled<Real> own_[kChunk];
  Scaled<Real> next_[kChunk];
};

/// The work of a warp beside the walkers, which spares them every branch: a lane takes one step of one tile. It
/// fetches the blank's emissions and the crossings that come from another block, and stores the crossings that
/// leave each tile. For the last of those, all warps meet once more after the last round.
template <class Real>
__device__ void serve_walkers(const GpuBuffers<Real>& buffers, const Pipeline<Real>& pipeline, const Walk& walk,
                              int first, int segment, int blank_slot, Blanks<Real>* blanks) {
  constexpr int kAhead = 3;
  const int warp = segment * kSegment + threadIdx.x % kWarpSize / kChunk;
  const int step = threadIdx.x % kChunk;
  const int order = first + warp;
  const bool receives = warp == 0 && first > 0;
  const bool sends = order + 1 < walk.tiles && (buffers.width > 0 || warp == pipeline.warps - 1);
  const auto crossing_of = [&](int tile_order) {
    return buffers.crossings_at(walk.sample, walk.backward, tile_order, walk.first_chunk()) + step;
  };
  const Scaled<Real>* received = crossing_of(larger(first - 1, 0));
  Scaled<Real>* sent = crossing_of(order);
  const int stride = walk.direction() * kChunk;
  const std::int64_t chunk_stride = std::int64_t{stride} * buffers.table.slots;
  const Scaled<Real>* next_blank =
      buffers.table.row(walk.sample, walk.first_frame() + walk.direction() * step) + blank_slot;
  // A large input sweeps the table out of the cache, and memory takes longer than a round. So the rows are
  // prefetched some chunks ahead, by each tile as many slots as it has positions.
  const int first_slot = (walk.backward ? walk.tiles - 1 - order : order) * kTile;
  const int prefetched = order < walk.tiles ? buffers.table.slots - first_slot : 0;
  const std::int64_t to_prefetched = kAhead * chunk_stride + (first_slot - blank_slot);

  Scaled<Real> blank = *next_blank;
  Scaled<Real> crossing = receives ? Relay::read(received) : Scaled<Real>::zero();
#pragma unroll 1
  for (int round = 0; round < walk.chunks + pipeline.warps; ++round) {
    const int chunk = round - warp;
    const bool has_next = chunk >= 0 && chunk + 1 < walk.chunks;
    blanks[warp].emissions[chunk & 1][step] = blank;
    next_blank += has_next ? chunk_stride : 0;
    if (receives) {
      while (!Relay::is_written(crossing)) crossing = Relay::read(received);
      pipeline.inboxes[0][round & 1].crossings[step] = crossing;
      received += has_next ? stride : 0;
      crossing = Relay::read(received);
    }
    blank = *next_blank;
    __syncwarp();
    pipeline.meet();
    if (sends && chunk > 0 && chunk <= walk.chunks)
      Relay::write(sent + (chunk - 1) * stride, pipeline.inboxes[warp + 1][(chunk - 1) & 1].crossings[step]);
    const int wanted = chunk >= 0 && chunk + 1 + kAhead < walk.chunks ? prefetched : 0;
#pragma unroll
    for (int slot = 0; slot < kTile; slot += 64 / sizeof(Scaled<Real>)) {
      if (slot < wanted) prefetch_to_l2(next_blank + to_prefetched + slot);
    }
  }
}

/// Walks the tiles from the `first`-th on, with a warp for each. Each further warp serves a segment of them.
template <class Real>
__device__ void walk_tiles(const Problem<Real>& problem, const GpuBuffers<Real>& buffers, int sample, bool backward,
                           int first, int most_warps) {
  __shared__ Inbox<Real> inboxes[kMostSegments<Real> * kSegment + 1][2];
  __shared__ Blanks<Real> blanks[kMostSegments<Real> * kSegment];
  const LabelSpan span = problem.targets.span(sample);
  const int frames = problem.targets.frames(sample);
  const int length = uniform(larger(span.length, 0));
  const Walk walk{sample, backward, frames, uniform(ceil_div(larger(frames, 0), kChunk)), count_tiles(length)};
  const int warps = uniform(smaller(walk.tiles - first, most_warps));
  if (warps <= 0) return;
  const int busy_warps = warps + ceil_div(warps, kSegment);
  const Pipeline<Real> pipeline{inboxes, warps, busy_warps * kWarpSize};
  const int warp = uniform(threadIdx.x / kWarpSize);
  const int blank = problem.targets.blank();
  const auto label_of = [&](int position) { return problem.targets.label(span, position); };
  const bool concludes = backward && first + warps == walk.tiles;

  bool is_valid = frames >= 0 && span.length >= 0;
#pragma unroll 1
  for (int i = threadIdx.x; concludes && i < length; i += blockDim.x) is_valid &= label_of(i) >= 0;
  Scaled<Real> total = length == 0 ? Scaled<Real>::one() : Scaled<Real>::zero();
  if (walk.chunks > 0 && warp < warps) {
    const Place place(problem.sizes, blank, length, backward, first + warp, threadIdx.x % kWarpSize, label_of);
    total =
        walk_tile(pipeline, warp, place, walk.chunks, Borders<Real>(buffers, walk, place, length, blanks[warp]));
    pipeline.meet();
  } else if (walk.chunks > 0 && warp < busy_warps) {
    serve_walkers(buffers, pipeline, walk, first, warp - warps, problem.sizes.blank_slot(blank), blanks);
  }
  is_valid = __syncthreads_and(is_valid);
  if (!concludes || static_cast<int>(threadIdx.x) != warps * kWarpSize - 1) return;
  const SampleResult<Real> found{total, problem.judge(frames, length, is_valid, total)};
  buffers.results[sample] = found;
  conclude(problem, buffers.terms, sample, found);
}

/// Lists a sample's slots for the kernel that sums posteriors.
template <class Real>
__device__ void list_slots(const Problem<Real>& problem, const GpuBuffers<Real>& buffers, int sample) {
  const Sizes& sizes = problem.sizes;
  const LabelSpan span = problem.targets.span(sample);
  int* sum_slots = buffers.sum_slots + std::int64_t{sample} * sizes.max_length;
  int* slot_classes = problem.mode == Mode::recorded ? problem.saved.slot_classes(sample)
                                                     : buffers.slot_classes + std::int64_t{sample} * sizes.slots;
#pragma unroll 1
  for (int i = threadIdx.x; i <= sizes.max_length; i += blockDim.x) {
    const int label = i < span.length ? problem.targets.label(span, i) : -1;
    if (sizes.slots_are_classes()) {
      if (i < span.length) sum_slots[i] = label;
      if (i < sizes.slots) slot_classes[i] = i;
    } else {
      slot_classes[i < sizes.max_length ? i + 1 : 0] = i < sizes.max_length ? label : problem.targets.blank();
    }
  }
  if (sizes.slots_are_classes()) return;
  __syncthreads();
#pragma unroll 1
  for (int i = threadIdx.x; i < span.length; i += blockDim.x)
    sum_slots[i] =
        first_slot_of_class(i, problem.targets.blank(), [&](int position) { return slot_classes[position + 1]; });
}

/// A walk is cut into `parts` of `part_tiles`, each for a block. The blocks after those list the slots.
template <class Real>
__global__ void __launch_bounds__(kMostSegments<Real>*(kSegment + 1) * kWarpSize, 1)
    walk_kernel(const __grid_constant__ Problem<Real> problem, const __grid_constant__ GpuBuffers<Real> buffers,
                Divisor parts, int part_tiles, unsigned walking_blocks) {
  if (blockIdx.x >= walking_blocks) return list_slots(problem, buffers, blockIdx.x - walking_blocks);
  std::uint32_t walk = parts.value() > 1 ? buffers.relay.number_block() : blockIdx.x;
  const auto part = static_cast<int>(parts.peel(walk));
  const bool has_both = buffers.directions == 2;
  walk_tiles(problem, buffers, has_both ? walk / 2 : walk, !has_both || walk % 2 == 0, part * part_tiles,
             part_tiles);
}

}  // namespace

template <class Real>
void walk_on_gpu(const KernelCall& call, const Problem<Real>& problem, const GpuBuffers<Real>& buffers) {
  const Sizes& sizes = problem.sizes;
  const unsigned walks = sizes.samples * buffers.directions;
  // Segments that must share a multiprocessor anyway share a block, and so read each row of the table once.
  const std::int64_t crowding =
      ceil_div(std::int64_t{walks} * buffers.segments, describe_gpu(call, cudaDevAttrMultiProcessorCount));
  const int parts = ceil_div(buffers.segments, std::clamp<std::int64_t>(crowding, 1, kMostSegments<Real>));
  const int part_segments = ceil_div(buffers.segments, parts);
  if (const Relay& relay = buffers.relay; parts > 1 && relay.size > 0) {
    cuda::check(cudaMemsetAsync(relay.words, Relay::kFiller, relay.size * sizeof(Relay::Word), call.stream()),
                "filling GPU memory");
  }
  const unsigned warps = smaller(count_tiles(sizes.max_length), part_segments * kSegment) + part_segments;
  const unsigned blocks = walks * parts + (problem.mode == Mode::loss_only ? 0 : sizes.samples);
  launch(walk_kernel<Real>, {blocks, warps * kWarpSize}, call.stream(), problem, buffers, Divisor(parts),
         part_segments * kSegment, walks * parts);
}

template void walk_on_gpu(const KernelCall&, const Problem<float>&, const GpuBuffers<float>&);
template void walk_on_gpu(const KernelCall&, const Problem<double>&, const GpuBuffers<double>&);

}  // namespace ndrt::detail::ctc
