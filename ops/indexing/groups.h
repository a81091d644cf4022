#pragma once

#include "ops/engine/workspace.h"
#include "ops/indexing/axis_indices.h"

namespace ndrt::detail {

/// A group's place in a list of entries.
struct alignas(8) Span {
  std::int32_t begin;
  std::int32_t end;
};

/// The entries of an index array on the GPU, grouped by the position that they name. Each group is in ascending
/// order. There is one group for each position or, if the indices are sparse, one for each place in the list, of
/// which those are empty that are not the first for their position.
struct GpuGroups {
  /// Both fit 32 bits with room to spare. A caller takes more in turns.
  static constexpr std::int64_t kMostEntries = 1 << 30;
  static constexpr std::int64_t kMostPositions = 1 << 28;
  static constexpr int kLeastWindow = 16;

  GpuGroups(Workspace& workspace, std::int64_t most_entries, std::int64_t most_positions, bool sparse);

  /// Groups `count` entries, and leaves out those that do not name one of the `extent` positions from
  /// `first_position` on. A group of more than `window` entries, which is a power of 2, is *long*.
  void run(const KernelCall& call, const AxisIndices& indices, std::int64_t first_position) const;

  NDRT_INLINE int size() const { return is_sparse ? count : extent; }
  NDRT_INLINE bool is_long(Span span) const { return span.end - span.begin > window; }
  /// The group of each place in the list. They are set only if some group is long.
  NDRT_INLINE const int* owners() const { return keys[is_sparse ? 1 : 0]; }
  /// Of sparse groups, with -1 for those that are empty.
  NDRT_INLINE int* positions() const { return entries[1]; }

  int count;
  int extent;
  int window = kLeastWindow;
  bool is_sparse;
  int bucket_bits;
  Span* spans;
  int* entries[2];  ///< The first is the list.
  int* keys[2];
  int* has_long;

  // Scratch.
  std::uint16_t* run_starts;
  int* votes;
  int* digit_counts;
};

}  // namespace ndrt::detail
