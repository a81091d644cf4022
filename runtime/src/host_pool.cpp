// The host's allocator. malloc is already quick for small blocks; large ones are cached here, since it would
// hand them back to the kernel and take a page fault for every page on the next use.

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "runtime/src/fail.h"
#include "runtime/src/free_lists.h"
#include "runtime/src/settings.h"
#include "runtime/src/storage.h"

namespace ndrt::inline v1::detail {
namespace {

constexpr std::int64_t kLeastCachedBytes = 32 << 10;
constexpr std::int64_t kHugePageBytes = 2 << 20;
constexpr std::int64_t kCacheLineBytes = 64;

struct Block {
  void* memory;
  std::int64_t bytes;
  Block* next;
};

constinit MemoryCounters counters;

struct Pool {
  std::mutex mutex;
  FreeLists<Block> free;
  // Sizes may never recur, so the cache is bounded: by an eighth of the machine's memory, and by 2 GiB.
  std::int64_t limit = std::min<std::int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 8, 2LL << 30);

  void trim_to(std::int64_t bytes) noexcept {
    while (counters.cached > bytes) {
      const std::unique_ptr<Block> block(free.take_any());
      counters.cached -= block->bytes;
      std::free(block->memory);
    }
  }
};

Pool& pool() {
  static Pool* const instance = [] {
    const auto unlock = [] { pool().mutex.unlock(); };
    auto* created = new Pool;
    pthread_atfork([] { pool().mutex.lock(); }, unlock, unlock);
    return created;
  }();
  return *instance;
}

template <class Allocate>
void* allocate_or_throw(std::int64_t bytes, const Allocate& allocate) {
  if (void* memory = allocate()) return memory;
  empty_host_cache();
  if (void* memory = allocate()) return memory;
  fail(ErrorKind::out_of_memory, "cpu(0) has no room for {} more; arrays hold {}", describe_bytes(bytes),
       describe_bytes(counters.in_use));
}

void* allocate_aligned(std::int64_t bytes) {
  const bool huge = bytes >= 2 * kHugePageBytes;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePageBytes : kCacheLineBytes, bytes) != 0) return nullptr;
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

Block* obtain_block(std::int64_t bytes) {
  {
    const std::lock_guard lock(pool().mutex);
    if (Block* block = pool().free.take(bytes, bytes + bytes / 4)) {
      counters.cached -= block->bytes;
      ++counters.cache_hits;
      return block;
    }
    pool().free.expect(bytes);
  }
  auto block = std::make_unique<Block>(Block{nullptr, bytes, nullptr});
  block->memory = allocate_or_throw(bytes, [&] { return allocate_aligned(bytes); });
  ++counters.system_allocations;
  return block.release();
}

void release_block(Storage& storage) noexcept {
  auto* block = static_cast<Block*>(storage.block);
  counters.in_use -= block->bytes;
  const std::lock_guard lock(pool().mutex);
  pool().trim_to(std::max<std::int64_t>(pool().limit - block->bytes, 0));
  counters.cached += block->bytes;
  pool().free.put(block);
  pool().trim_to(pool().limit);
}

void release_uncached(Storage& storage) noexcept {
  counters.in_use.fetch_sub(storage.bytes, std::memory_order_relaxed);
  std::free(storage.block);
}

}  // namespace

void allocate_on_host(Storage& storage, std::int64_t bytes) {
  if (bytes < kLeastCachedBytes || settings().exact_allocations) {
    storage.block = allocate_or_throw(bytes, [&] { return std::malloc(std::max<std::int64_t>(bytes, 1)); });
    storage.data = static_cast<std::byte*>(storage.block);
    storage.deleter = release_uncached;
    counters.add_use(storage.bytes);
    return;
  }
  Block* block = obtain_block(block_size_for(bytes));
  storage.block = block;
  storage.data = static_cast<std::byte*>(block->memory);
  storage.deleter = release_block;
  counters.add_use(block->bytes);
}

MemoryCounters& host_memory_counters() { return counters; }

void empty_host_cache() noexcept {
  const std::lock_guard lock(pool().mutex);
  pool().trim_to(0);
}

}  // namespace ndrt::inline v1::detail
