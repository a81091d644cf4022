#pragma once

#include <ndrt/runtime/execution.h>

#include <cstddef>
#include <cstdint>
#include <functional>

namespace ndrt {

/// What one context's allocator holds. Sizes are those of whole blocks, in bytes.
struct MemoryStats {
  std::int64_t in_use = 0;              ///< Held by live arrays and running ops.
  std::int64_t peak_in_use = 0;         ///< The most since the start or reset_peak_memory.
  std::int64_t cached = 0;              ///< Free, and kept for reuse: at most the peak in use plus 64 MB.
  std::int64_t cache_hits = 0;          ///< Requests served from the cache.
  std::int64_t system_allocations = 0;  ///< Requests for cacheable sizes that went to the system or to CUDA.
};

NDRT_API MemoryStats memory_stats(Context context);
NDRT_API void reset_peak_memory(Context context);

/// Gives cached blocks back to the system. On a GPU this waits for queued work.
NDRT_API void empty_cache(Context context);

/// The embedding program's own pool. Any thread may call its functions. On a GPU the pool is taken to be
/// stream-ordered, as cudaMallocAsync is: `free` gets the stream that `allocate` got, and work on that stream may
/// still be queued.
struct Allocator {
  /// Gives memory aligned to 16 bytes or more, or null if there is none.
  std::function<void*(std::size_t bytes, StreamHandle stream)> allocate;
  std::function<void(void* memory, std::size_t bytes, StreamHandle stream)> free;
};

/// Takes the memory of new arrays and workspaces on `context` from `allocator`, or from ndrt's own pool again if it
/// is empty. Memory always goes back to where it came from. Printing, reading and saving never ask it for any.
NDRT_API void set_allocator(Context context, Allocator allocator);

}  // namespace ndrt
