#pragma once

#include <ndrt/runtime/context.h>

#include <cstdint>

namespace ndrt::inline v1 {

/// What one context's allocator holds. Sizes are those of whole blocks, in bytes.
struct MemoryStats {
  std::int64_t in_use = 0;              ///< Held by live arrays and running ops.
  std::int64_t peak_in_use = 0;         ///< The most since the start or reset_peak_memory.
  std::int64_t cached = 0;              ///< Free, and kept for reuse.
  std::int64_t cache_hits = 0;          ///< Requests served from the cache.
  std::int64_t system_allocations = 0;  ///< Requests for cacheable sizes that went to the system or to CUDA.
};

NDRT_API MemoryStats memory_stats(Context context);
NDRT_API void reset_peak_memory(Context context);

/// Gives cached blocks back to the system. On a GPU this waits for queued work.
NDRT_API void empty_cache(Context context);

}  // namespace ndrt::inline v1
