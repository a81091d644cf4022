#pragma once

#include "runtime/internal/tile.h"

namespace ndrt::detail {

/// As transpose_squares, for a source that is in the cache and a destination that is not.
void transpose_squares_out(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows);

/// Converts between dense float16 and float32, as far as whole vectors reach, if the CPU has instructions for that.
/// Returns how many elements are done.
std::int64_t convert_float16_vectors(const Tile& to, const Tile& from, std::int64_t count);

/// As `prefetch`, into the first-level cache.
inline void prefetch_near(const void* first, std::int64_t bytes, std::int64_t skipped_bytes) {
  const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(first) + skipped_bytes;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave the array.
  for (std::int64_t i = 0; i < bytes; i += 64) __builtin_prefetch(reinterpret_cast<const void*>(start + i));
}

}  // namespace ndrt::detail
