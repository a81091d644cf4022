#pragma once

// The tiled scan's workspace.

#include "ops/engine/workspace.h"
#include "ops/rnn/scan.h"
#include "ops/rnn/warp_product.cuh"

namespace ndrt::detail::rnn::tiled {

/// Each counter of arrivals has a sector of the cache to itself.
inline constexpr int kCounterPitch = 8;

/// The sample that takes one place in a team.
struct Slot {
  Path path;
  std::int64_t sample;
};

struct Buffers {
  Buffers(Workspace& workspace, const Problem& problem)
      : weights(workspace.take<uint4>(problem.directions, problem.tiles(), problem.chunks(), kChunkVectors)),
        counters(workspace.take<unsigned>(kMostCounters, kCounterPitch)),
        operands(workspace.take<std::byte>(2, problem.directions, problem.chunks(),
                                           round_up(problem.samples, kLargeGroup), kDepthBytes)),
        states(workspace.take<State<float>>(problem.directions, problem.samples, problem.units)),
        slots(workspace.take<Slot>(problem.samples)),
        partial_sums(workspace.take<float>(kMostPartialSums)) {}

  uint4* weights;      ///< [directions][tiles][chunks].
  unsigned* counters;  ///< The teams', then the split tiles'. They and the operands start as zeros.
  /// [2][directions][groups][chunks]: a round writes one half while slower blocks still read the other.
  std::byte* operands;
  State<float>* states;
  /// Set if there are lengths. Teams take samples of like lengths, the longest first, so that most can stop early.
  Slot* slots;
  float* partial_sums;  ///< [split tiles][groups][splits], each as a warp's scratch.
};

}  // namespace ndrt::detail::rnn::tiled
