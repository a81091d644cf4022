#pragma once

#include "ops/random/distributions.h"

namespace ndrt::detail {

/// Some consecutive blocks of `philox`, a word of all at a time, which lets a vector hold the same word of several.
struct RandomBatch {
  static constexpr int kMostBlocks = 128;

  RandomBatch(Draw draw, std::int64_t first, int count);

  RandomBlock operator[](std::int64_t i) const { return {{words[0][i], words[1][i], words[2][i], words[3][i]}}; }

  alignas(64) std::uint32_t words[4][kMostBlocks];
};

}  // namespace ndrt::detail
