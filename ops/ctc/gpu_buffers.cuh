#pragma once

#include "ops/ctc/problem.h"
#include "ops/engine/row_threads.cuh"
#include "ops/engine/workspace.h"

namespace ndrt::inline v1::detail::ctc {

/// The most positions that one block walks at a time. A longer label is walked in segments.
inline constexpr int kMostWalkers = 512;

/// What the three forward kernels hand each other.
template <class Real>
struct GpuBuffers {
  GpuBuffers(Workspace& workspace, const Sizes& sizes, Mode mode)
      : lattice_width(mode == Mode::loss_only ? 0 : round_up(sizes.max_length, 4)),
        carry_length(sizes.max_length < kMostWalkers ? 0 : round_up(sizes.frames, kStepsPerNormalisation)),
        table(workspace.take<Scaled<Real>>(sizes.samples, sizes.frames, sizes.slots)),
        lattices{workspace.take<Scaled<Real>>(sizes.samples, sizes.frames, lattice_width),
                 workspace.take<Scaled<Real>>(sizes.samples, sizes.frames, lattice_width)},
        carries(workspace.take<Scaled<Real>>(sizes.samples, 2, carry_length)),
        totals(workspace.take<Scaled<Real>>(sizes.samples)),
        sum_slots(workspace.take<int>(sizes.samples, sizes.max_length)),
        slot_classes(workspace.take<int>(sizes.samples, sizes.slots)),
        samples(workspace.take<Sample>(sizes.samples)) {}

  int lattice_width;  ///< Rows start on a sector of memory.
  int carry_length;
  Scaled<Real>* table;        ///< Each frame's emissions, by slot.
  Scaled<Real>* lattices[2];  ///< What reached each label state, forward and backward.
  Scaled<Real>* carries;      ///< The last position of one segment at every step, for the next segment.
  Scaled<Real>* totals;       ///< Each label's probability.
  int* sum_slots;             ///< The slot that each position's posterior is added to.
  int* slot_classes;
  Sample* samples;
};

}  // namespace ndrt::inline v1::detail::ctc
