#pragma once

// How the tiled scan shares the product of one step among a GPU's blocks and warps.
//
// The weights are a matrix with a row for each sum: of a unit's gate in forward, and of a unit in backward. It is
// cut into tiles of 64 rows, and a tile into chunks along the depth, which is the axis of the sum. A *group* is the
// samples that one warp takes. A *team* is some groups in one direction, and depends on no other team. An *item* is
// what a block does at a time: one tile for one team, or one of several splits of its chunks. In a block, the warps
// of one group each take a slice of the chunks.

#include <ndrt/runtime/detail/bits.h>

#include <cstdint>
#include <optional>

namespace ndrt::detail::rnn::tiled {

inline constexpr int kWarps = 8;
inline constexpr int kThreads = 32 * kWarps;
inline constexpr int kRows = 64;
/// What one row, or one sample, has in a chunk.
inline constexpr int kDepthBytes = 64;
inline constexpr int kChunkBytes = kRows * kDepthBytes;
/// The floats from one sample's sums to the next one's. The padding spreads them over the banks.
inline constexpr int kSumsPitch = kRows + 4;

inline constexpr int kSmallGroup = 8;
inline constexpr int kLargeGroup = 32;
inline constexpr int kTurnsBytes = 16 * kWarps * kLargeGroup;
/// These bound the workspace.
inline constexpr int kMostCounters = 2048;
inline constexpr int kMostPartialSums = 4 << 20;

/// A warp's shared memory. It holds the warp's sums, and for float32 before that two chunks of both factors.
NDRT_INLINE constexpr int scratch_floats(int element_bytes, int group_size) {
  return larger(group_size * kSumsPitch, element_bytes == 4 ? 2 * (kRows + group_size) * kDepthBytes / 4 : 0);
}

/// How many units a thread updates together, so that their loads overlap.
NDRT_INLINE constexpr int updates_at_once(std::int64_t units_per_tile, int group_size) {
  return group_size == kLargeGroup ? 4 : units_per_tile == kRows ? 2 : 1;
}

struct Problem {
  std::int64_t units_per_tile() const { return is_forward ? kRows / gates : kRows; }
  std::int64_t tiles() const { return ceil_div(units, units_per_tile()); }
  std::int64_t depth() const { return is_forward ? units : gates * units; }
  std::int64_t chunks() const { return ceil_div(depth() * element_bytes, kDepthBytes); }

  bool is_forward;
  int element_bytes;
  std::int64_t directions;
  std::int64_t gates;
  std::int64_t units;
  std::int64_t samples;
};

struct Tiling {
  int group_size;
  int groups;  ///< Of a team: a power of two, up to kWarps.
  int teams;   ///< Of a direction.
  int tiles;
  int chunks;  ///< Of a tile.
  int splits;
  int chunks_per_split;
  int resident_chunks;  ///< How many of a block's first item stay in shared memory. The rest come from the cache.
  int items;
  int blocks;
  int shared_bytes;
};

/// The tiling that should be fastest, or nothing if cuBLAS should be. `fill` is the mean length as a share of
/// `steps`.
std::optional<Tiling> choose_tiling(const Problem& problem, std::int64_t steps, double fill, int processors,
                                    int shared_bytes);

}  // namespace ndrt::detail::rnn::tiled
