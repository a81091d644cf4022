#pragma once

// What the host's and the GPUs' caching allocators have in common.

#include <ndrt/runtime/detail/bits.h>
#include <ndrt/runtime/memory.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <map>
#include <utility>

namespace ndrt::inline v1::detail {

/// Rounds up by at most an eighth, so that similar requests share blocks.
inline std::int64_t block_size_for(std::int64_t bytes) {
  const auto eighth = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 8);
  return round_up(bytes, std::clamp<std::int64_t>(eighth, 512, 32 << 20));
}

/// Free blocks by size. A Block has the members `bytes` and `next`. The caller does the locking.
template <class Block>
class FreeLists {
 public:
  /// Makes a place for blocks of this size, so that `put`, which destructors call, never allocates.
  void expect(std::int64_t bytes) { heads_.try_emplace(bytes, nullptr); }

  void put(Block* block) noexcept { block->next = std::exchange(heads_.find(block->bytes)->second, block); }

  /// The smallest free block of `least` to `most` bytes, or null.
  Block* take(std::int64_t least, std::int64_t most) noexcept {
    for (auto list = heads_.lower_bound(least); list != heads_.end() && list->first <= most; ++list) {
      if (list->second != nullptr) return std::exchange(list->second, list->second->next);
    }
    return nullptr;
  }

  Block* take_any() noexcept { return take(0, INT64_MAX); }

 private:
  std::map<std::int64_t, Block*> heads_;
};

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

  MemoryStats snapshot() const { return {in_use, peak_in_use, cached, cache_hits, system_allocations}; }
};

MemoryCounters& memory_counters(Context context);
MemoryCounters& host_memory_counters();
void empty_host_cache() noexcept;

}  // namespace ndrt::inline v1::detail
