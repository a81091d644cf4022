#pragma once

// What the three forward kernels hand each other. They see a sample's lattice in chunks of frames and tiles of
// positions, and only the borders of those are stored.

#include "ops/ctc/problem.h"
#include "ops/engine/row_threads.cuh"
#include "ops/engine/workspace.h"

namespace ndrt::inline v1::detail::ctc {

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

template <class Real, class Wide>
struct GpuBuffers {
  GpuBuffers(Workspace& workspace, const Sizes& sizes, Mode mode)
      : table(workspace, sizes),
        chunks(table.frames / kChunk),
        width(mode == Mode::loss_only ? 0 : round_up(sizes.max_length + 1, 2)),
        tile_borders(mode == Mode::loss_only && sizes.max_length < kMostWalkers ? 0 : sizes.max_length / kTile),
        directions(mode == Mode::loss_only ? 1 : 2),
        states(workspace.take<Position<Wide>>(sizes.samples, directions, chunks, width)),
        crossings(workspace.take<Scaled<Wide>>(sizes.samples, directions, tile_borders, table.frames)),
        totals(workspace.take<Scaled<Wide>>(sizes.samples)),
        terms(workspace.take<double>(sizes.samples)),
        spans(workspace.take<LabelSpan>(sizes.samples)),
        samples(workspace.take<Sample>(sizes.samples)),
        sum_slots(workspace.take<int>(sizes.samples, sizes.max_length)),
        slot_classes(workspace.take<int>(sizes.samples, sizes.slots)) {}

  /// Every position's state as a walk enters a chunk.
  __device__ Position<Wide>* states_at(int sample, bool backward, int chunk) const {
    return states + ((std::int64_t{sample} * directions + backward) * chunks + chunk) * width;
  }

  /// What leaves the tile that a walk meets as its `order`-th, at each step of a chunk.
  __device__ Scaled<Wide>* crossings_at(int sample, bool backward, int order, int chunk) const {
    return crossings +
           (((std::int64_t{sample} * directions + backward) * tile_borders + order) * chunks + chunk) * kChunk;
  }

  Table<Real> table;
  int chunks;
  int width;
  int tile_borders;
  int directions;
  Position<Wide>* states;
  Scaled<Wide>* crossings;
  Scaled<Wide>* totals;  ///< Each label's probability.
  double* terms;         ///< What each sample adds to the loss.
  LabelSpan* spans;
  Sample* samples;
  int* sum_slots;  ///< The slot that each position's posterior is added to.
  int* slot_classes;
};

/// The first kernel. It also writes the gradient but for the posteriors, or saves the normalisers.
template <class Real>
void emit_on_gpu(const KernelCall& call, const Problem<Real>& problem, const Table<Real>& table);

}  // namespace ndrt::inline v1::detail::ctc
