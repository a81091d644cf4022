#pragma once

// What the three forward kernels hand each other. They see a sample's lattice in chunks of frames and tiles of
// positions, and only the borders of those are stored.

#include "ops/ctc/problem.h"
#include "ops/engine/row_threads.cuh"
#include "ops/engine/workspace.h"

namespace ndrt::detail::ctc {

inline constexpr int kChunk = kStepsPerNormalisation;
inline constexpr int kTile = kWarpSize;
/// The most positions that one block walks at a time. A longer label is walked in segments.
inline constexpr int kMostWalkers = 512;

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

/// What the forward walk finds of a sample.
template <class Real>
struct SampleResult {
  Scaled<Real> total;  ///< Its label's probability.
  Sample info;
  int padding;  ///< As in ScaledFields.
};

template <class Real>
struct GpuBuffers {
  GpuBuffers(Workspace& workspace, const Sizes& sizes, Mode mode)
      : table(workspace, sizes),
        chunks(table.frames / kChunk),
        width(mode == Mode::loss_only ? 0 : round_up(sizes.max_length + 3, 2)),
        tile_borders(count_tile_borders(sizes.max_length, mode)),
        directions(mode == Mode::loss_only ? 1 : 2),
        states(workspace.take<Position<Real>>(sizes.samples, directions, chunks, width)),
        crossings(workspace.take<Scaled<Real>>(sizes.samples, directions, tile_borders, table.frames)),
        results(workspace.take<SampleResult<Real>>(sizes.samples)),
        terms(workspace.take<double>(sizes.samples)),
        spans(workspace.take<LabelSpan>(sizes.samples)),
        sum_slots(workspace.take<int>(sizes.samples, sizes.max_length)),
        slot_classes(workspace.take<int>(sizes.samples, sizes.slots)) {}

  /// The posteriors need the values that cross between a label's tiles. The recursions need only those between
  /// segments.
  static int count_tile_borders(int length, Mode mode) {
    if (length + kTile >= kMostWalkers) return length / kTile + 1;
    return mode == Mode::loss_only ? 0 : length / kTile;
  }

  /// Every position's state as a walk enters a chunk, from position -1 on.
  __device__ Position<Real>* states_at(int sample, bool backward, int chunk) const {
    return states + ((std::int64_t{sample} * directions + backward) * chunks + chunk) * width + 2;
  }

  /// What leaves the tile that a walk meets as its `order`-th, at each step of a chunk.
  __device__ Scaled<Real>* crossings_at(int sample, bool backward, int order, int chunk) const {
    return crossings +
           (((std::int64_t{sample} * directions + backward) * tile_borders + order) * chunks + chunk) * kChunk;
  }

  Table<Real> table;
  int chunks;
  int width;
  int tile_borders;
  int directions;
  Position<Real>* states;
  Scaled<Real>* crossings;
  SampleResult<Real>* results;
  double* terms;  ///< What each sample adds to the loss.
  LabelSpan* spans;
  int* sum_slots;  ///< The slot that each position's posterior is added to.
  int* slot_classes;
};

/// Threads that work together: whole warps, counted across both axes of their block.
struct Team {
  __device__ static Team whole_block() {
    return {static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x), static_cast<int>(blockDim.x * blockDim.y)};
  }

  __device__ int lane() const { return thread % kWarpSize; }
  __device__ int warp() const { return thread / kWarpSize; }
  __device__ int warps() const { return size / kWarpSize; }

  int thread;
  int size;
};

}  // namespace ndrt::detail::ctc
