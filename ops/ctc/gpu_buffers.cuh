#pragma once

// What the forward kernels hand each other. They see a sample's lattice in chunks of frames and tiles of
// positions, and only the borders of those are stored.

#include <ndrt/runtime/detail/gpu_plan.h>

#include "ops/ctc/problem.h"
#include "ops/engine/row_threads.cuh"
#include "ops/engine/workspace.h"

namespace ndrt::detail::ctc {

inline constexpr int kChunk = kStepsPerNormalisation;
inline constexpr int kTile = kWarpSize;
/// The tiles that one block walks. A multiprocessor has four schedulers, and one warp keeps a scheduler busy.
inline constexpr int kSegment = 4;

/// Tiles cover the positions from -1 to `length`. Going forward the last blank is position `length`'s, and going
/// backward the first is position -1's.
NDRT_INLINE int count_tiles(int length) { return (length + 1) / kTile + 1; }
NDRT_INLINE int tile_of(int position) { return (position + 1) / kTile; }

/// Each frame's emissions, by slot. A sample's last chunk is filled up with idle frames, whose blank is certain:
/// they change neither its probability nor where the backward walk starts.
template <class Real>
struct Table {
  Table(Workspace& workspace, const Sizes& sizes)
      : frames(round_up(sizes.frames, kChunk)),
        slots(sizes.slots),
        entries(workspace.take<Scaled<Real>>(sizes.samples, frames, slots)) {}

  __device__ Scaled<Real>* row(int sample, int frame) const {
    return entries + (std::int64_t{sample} * frames + frame) * slots;
  }

  int frames;
  int slots;
  Scaled<Real>* entries;
};

/// What the backward walk finds of a sample.
template <class Real>
struct SampleResult {
  Scaled<Real> total;  ///< Its label's probability.
  Sample info;
  int padding;  ///< As in ScaledFields.
};

/// Memory through which a block hands values to one that runs beside it. It is filled with kFiller, and then each
/// word shows by itself whether it has been written, so that the writer needs no fence.
struct Relay {
  using Word = unsigned long long;
  static constexpr int kFiller = 0x80;
  /// No part of a Scaled has these bits: its mantissa is positive, and its exponent is never so low.
  static constexpr Word kUnwritten = ~Word{0} / 0xff * kFiller;
  template <class Real>
  static constexpr int kWords = sizeof(Scaled<Real>) / sizeof(Word);
  template <class Real>
  struct Words {
    Word items[kWords<Real>];
  };

  /// One word after the `count` numbers the blocks.
  Relay(Workspace& workspace, std::int64_t count)
      : size(count > 0 ? count + 1 : 0), words(workspace.take<Word>(size)) {}

  /// Numbers the blocks in the order in which they start. A block that waits only for lower numbers cannot
  /// deadlock, however few are resident.
  __device__ unsigned number_block() const {
    if (size == 0) return blockIdx.x;
    __shared__ unsigned number;
    if (threadIdx.x == 0) number = static_cast<unsigned>(atomicAdd(words + size - 1, 1) - kUnwritten);
    __syncthreads();
    return number;
  }

  template <class Real>
  __device__ static void write(Scaled<Real>* to, Scaled<Real> value) {
    const auto parts = bit_cast<Words<Real>>(value);
    for (int i = 0; i < kWords<Real>; ++i) reinterpret_cast<volatile Word*>(to)[i] = parts.items[i];
  }

  /// It does not wait, so the result may not be written yet.
  template <class Real>
  __device__ static Scaled<Real> read(const Scaled<Real>* from) {
    Words<Real> parts;
    for (int i = 0; i < kWords<Real>; ++i) parts.items[i] = reinterpret_cast<const volatile Word*>(from)[i];
    return bit_cast<Scaled<Real>>(parts);
  }

  template <class Real>
  __device__ static bool is_written(Scaled<Real> value) {
    const auto parts = bit_cast<Words<Real>>(value);
    return parts.items[0] != kUnwritten && parts.items[kWords<Real> - 1] != kUnwritten;
  }

  std::int64_t size;
  Word* words;
};

template <class Real>
struct GpuBuffers {
  GpuBuffers(Workspace& workspace, const Sizes& sizes, Mode mode)
      : table(workspace, sizes),
        chunks(table.frames / kChunk),
        width(mode == Mode::loss_only ? 0 : round_up(sizes.max_length + 2, 2)),
        segments(ceil_div(count_tiles(sizes.max_length), kSegment)),
        inner_borders(mode == Mode::loss_only ? 0 : count_tiles(sizes.max_length) - segments),
        directions(mode == Mode::loss_only ? 1 : 2),
        states(workspace.take<Position<Real>>(sizes.samples, directions, chunks, width)),
        crossings(workspace.take<Scaled<Real>>(sizes.samples, directions, inner_borders, table.frames)),
        relay(workspace,
              std::int64_t{sizes.samples} * table.frames * directions * (segments - 1) * Relay::kWords<Real>),
        results(workspace.take<SampleResult<Real>>(sizes.samples)),
        terms(workspace.take<double>(sizes.samples)),
        spans(workspace.take<LabelSpan>(sizes.samples)),
        sum_slots(workspace.take<int>(sizes.samples, sizes.max_length)),
        slot_classes(workspace.take<int>(sizes.samples, sizes.slots)) {}

  /// Every position's state as a walk enters a chunk, from position -1 on.
  __device__ Position<Real>* states_at(int sample, bool backward, int chunk) const {
    return states + (walk_of(sample, backward) * chunks + chunk) * width + 1;
  }

  /// What leaves the tile that a walk meets as its `order`-th, at each step of a chunk. The walks need only what
  /// crosses between segments, which is in the relay. The posteriors need the rest too.
  __device__ Scaled<Real>* crossings_at(int sample, bool backward, int order, int chunk) const {
    const bool is_relayed = order % kSegment == kSegment - 1;
    const std::int64_t border = is_relayed ? walk_of(sample, backward) * (segments - 1) + order / kSegment
                                           : walk_of(sample, backward) * inner_borders + (order - order / kSegment);
    return (is_relayed ? reinterpret_cast<Scaled<Real>*>(relay.words) : crossings) +
           (border * chunks + chunk) * kChunk;
  }

  __device__ std::int64_t walk_of(int sample, bool backward) const {
    return std::int64_t{sample} * directions + (backward ? 0 : 1);
  }

  Table<Real> table;
  int chunks;
  int width;
  int segments;
  int inner_borders;
  int directions;  ///< The loss alone needs only the backward walk.
  Position<Real>* states;
  Scaled<Real>* crossings;
  Relay relay;
  SampleResult<Real>* results;
  double* terms;  ///< What each sample adds to the loss.
  LabelSpan* spans;
  int* sum_slots;  ///< The slot that each position's posterior is added to.
  int* slot_classes;
};

__device__ inline void prefetch_to_l2([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
#endif
}

int describe_gpu(const KernelCall& call, cudaDeviceAttr attribute);

// The stages, in their order.

template <class Real>
void emit_on_gpu(const KernelCall& call, const Problem<Real>& problem, const GpuBuffers<Real>& buffers);
template <class Real>
void walk_on_gpu(const KernelCall& call, const Problem<Real>& problem, const GpuBuffers<Real>& buffers);
/// Reduces the losses too. Without `has_chunks` that is all it does.
template <class Real>
void finish_on_gpu(const KernelCall& call, const Problem<Real>& problem, const GpuBuffers<Real>& buffers,
                   bool has_chunks);

/// Does all but the reduction, if a sample's lattice fits in shared memory. Returns whether it does.
bool run_resident(const KernelCall& call, const Problem<float>& problem, const GpuBuffers<float>& buffers);

}  // namespace ndrt::detail::ctc
