#pragma once

#include <ndrt/runtime/detail/bits.h>
#include <ndrt/runtime/memory.h>

#include <atomic>
#include <cstdint>

namespace ndrt::detail {

/// MemoryStats that any thread may update.
struct MemoryCounters {
  std::atomic<std::int64_t> in_use = 0;
  std::atomic<std::int64_t> peak_in_use = 0;
  std::atomic<std::int64_t> cached = 0;
  std::atomic<std::int64_t> cache_hits = 0;
  std::atomic<std::int64_t> system_allocations = 0;

  void add_use(std::int64_t bytes) noexcept {
    const std::int64_t now = in_use.fetch_add(bytes, std::memory_order_relaxed) + bytes;
    std::int64_t peak = peak_in_use.load(std::memory_order_relaxed);
    while (now > peak && !peak_in_use.compare_exchange_weak(peak, now, std::memory_order_relaxed)) {
    }
  }

  /// How far the use would stay below its peak with `bytes` more.
  std::int64_t room_beside(std::int64_t bytes) const {
    return larger<std::int64_t>(peak_in_use - in_use - bytes, 0);
  }

  MemoryStats snapshot() const { return {in_use, peak_in_use, cached, cache_hits, system_allocations}; }
};

MemoryCounters& memory_counters(Context context);
MemoryCounters& host_memory_counters();
void empty_host_cache() noexcept;

}  // namespace ndrt::detail
