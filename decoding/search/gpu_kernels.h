#pragma once

// Between the op that searches on a GPU and its kernels.

#include <ndrt/ops/op.h>

#include "decoding/search/frame.h"
#include "decoding/search/prefix.h"

namespace ndrt::detail::beam {

/// `kFrames` has a row of the samples' lengths, and a row of the offsets of their first elements in `kEmissions`.
enum GpuInput : std::size_t { kEmissions, kFrames, kTokens, kBytes, kLexicon, kHotwords };
/// The last three are scratch. There are no `kBeams` if they fit in shared memory.
enum GpuOutput : std::size_t { kResults, kLabels, kLists, kNodes, kBeams };

/// The op's options. Its scorer gets its pointers from the inputs.
struct GpuJob {
  Scorer scorer;
  NgramModel ngrams;
  FrameRule frame_rule;
  Pruning pruning;
  std::int32_t n_best;
  std::int32_t longest;      ///< The most frames of a sample.
  std::int32_t most_labels;  ///< That can pass the floor in one frame.
};

/// One of a sample's n best. Its labels are in `kLabels`, last one first.
struct GpuResult {
  Prefix prefix;
  std::int32_t length;  ///< -1 if the sample has fewer hypotheses.
  Health health;
};

/// A block has the last frame's beam, and two between which it merges this frame's candidates.
inline constexpr int kBeamsPerBlock = 3;
inline constexpr std::int64_t kMostSharedPrefixes = (44 << 10) / sizeof(Prefix);

void launch_search(const KernelCall& call);

}  // namespace ndrt::detail::beam
