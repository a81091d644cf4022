// The host's allocator. malloc is already quick for small blocks. Large ones are cut from pages that are kept here,
// since malloc would hand them back to the kernel and take a fault for every page on the next use.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <set>

#include "runtime/internal/fail.h"
#include "runtime/internal/lifecycle.h"
#include "runtime/internal/settings.h"
#include "runtime/internal/storage.h"
#include "runtime/memory/memory_counters.h"

namespace ndrt::detail {
namespace {

constexpr std::int64_t kLeastCachedBytes = 32 << 10;
constexpr std::int64_t kHugePageBytes = 2 << 20;
/// What may be held beyond the peak in use.
constexpr std::int64_t kSpareBytes = 48 << 20;

constinit MemoryCounters counters;
constinit OwnedLock pool_lock;

using ByAddress = std::map<std::byte*, std::int64_t>;
using BySize = std::set<std::pair<std::int64_t, std::byte*>>;

/// A range of pages. A block carries its own nodes for the pool's indexes, so that a free never allocates.
struct Block {
  static Block make() {
    ByAddress by_address{{nullptr, 0}};
    BySize by_size{{0, nullptr}};
    return {by_address.extract(by_address.begin()), by_size.extract(by_size.begin())};
  }

  std::byte*& memory() const { return address_node.key(); }
  std::int64_t& bytes() const { return address_node.mapped(); }

  ByAddress::node_type address_node;
  BySize::node_type size_node;
};

void unmap(std::byte* memory, std::int64_t bytes) noexcept {
  // A hole is one mapping more, and a process may have only so many.
  if (bytes > 0 && munmap(memory, bytes) != 0) madvise(memory, bytes, MADV_DONTNEED);
}

std::byte* map_pages(std::int64_t bytes) {
  const std::int64_t margin = bytes >= 2 * kHugePageBytes ? kHugePageBytes : 0;
  void* mapped = mmap(nullptr, bytes + margin, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* const first = static_cast<std::byte*>(mapped);
  if (margin == 0) return first;
  const auto skipped = static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(first) % kHugePageBytes);
  unmap(first, skipped);
  unmap(first + skipped + bytes, margin - skipped);
  madvise(first + skipped, bytes, MADV_HUGEPAGE);
  return first + skipped;
}

/// Free pages. Neighbours are merged, and a request is cut from the smallest range that holds it. Needs pool_lock.
class Pool {
 public:
  void put(Block block) noexcept {
    if (const auto after = by_address_.find(block.memory() + block.bytes()); after != by_address_.end())
      block.bytes() += remove(after).bytes();
    auto before = by_address_.lower_bound(block.memory());
    if (before != by_address_.begin() && (--before, before->first + before->second == block.memory())) {
      block.memory() = before->first;
      block.bytes() += remove(before).bytes();
    }
    counters.cached += block.bytes();
    block.size_node.value() = {block.bytes(), block.memory()};
    by_size_.insert(std::move(block.size_node));
    by_address_.insert(std::move(block.address_node));
  }

  /// Null if no range is large enough.
  std::byte* take(std::int64_t bytes) noexcept {
    const auto fit = by_size_.lower_bound({bytes, nullptr});
    if (fit == by_size_.end()) return nullptr;
    std::byte* const memory = fit->second;
    Block rest = remove(by_address_.find(memory));
    rest.memory() += bytes;
    rest.bytes() -= bytes;
    if (rest.bytes() > 0) put(std::move(rest));
    return memory;
  }

  /// Unmaps pages until at most `most` bytes are left, from the smallest ranges, which are of least use.
  void shrink_to(std::int64_t most) noexcept {
    while (counters.cached > most) {
      const std::int64_t bytes =
          std::min(round_up(counters.cached - most, kHugePageBytes), by_size_.begin()->first);
      unmap(take(bytes), bytes);
      unmapped_ += bytes;
    }
  }

  /// Before `bytes` more are mapped, brings all that is held close to the peak in use.
  void make_room(std::int64_t bytes) noexcept {
    const std::int64_t room = counters.room_beside(bytes);
    if (room == 0) unmapped_ = 0;
    // A step whose gaps are wider than the spare would fault the same pages in again each time.
    const bool churns = unmapped_ > 2 * counters.peak_in_use;
    shrink_to(room + kSpareBytes + (churns ? counters.peak_in_use / 4 : 0));
  }

 private:
  Block remove(ByAddress::iterator range) noexcept {
    counters.cached -= range->second;
    BySize::node_type size_node = by_size_.extract({range->second, range->first});
    return {by_address_.extract(range), std::move(size_node)};
  }

  ByAddress by_address_;
  BySize by_size_;
  std::int64_t unmapped_ = 0;  ///< Since the peak last rose.
};

Pool& pool() {
  return *made_once([] {
    hold_over_fork<pool_lock>(ForkStep::host_pool);
    return new Pool;
  });
}

/// Returns false, having done nothing, if a signal has interrupted this thread in the pool.
template <class Action>
bool with_pool(const Action& action) {
  Pool& instance = pool();
  if (!pool_lock.lock_unless_mine()) return false;
  const std::lock_guard lock(pool_lock, std::adopt_lock);
  action(instance);
  return true;
}

template <class Allocate>
void* allocate_or_throw(std::int64_t bytes, const Allocate& allocate) {
  if (void* memory = allocate()) return memory;
  empty_host_cache();
  if (void* memory = allocate()) return memory;
  fail(ErrorKind::out_of_memory, "cpu(0) has no room for {} more; arrays hold {}", describe_bytes(bytes),
       describe_bytes(counters.in_use));
}

std::byte* obtain_pages(std::int64_t bytes) {
  std::byte* memory = nullptr;
  with_pool([&](Pool& free) {
    memory = free.take(bytes);
    if (memory == nullptr) free.make_room(bytes);
  });
  if (memory == nullptr) {
    memory = static_cast<std::byte*>(allocate_or_throw(bytes, [&] { return map_pages(bytes); }));
    ++counters.system_allocations;
  } else {
    ++counters.cache_hits;
  }
  return memory;
}

void release_block(Storage& storage) noexcept {
  const std::unique_ptr<Block> block(static_cast<Block*>(storage.block));
  counters.in_use -= block->bytes();
  with_pool([&](Pool& free) {
    free.put(std::move(*block));
    free.shrink_to(counters.peak_in_use + kSpareBytes);
  });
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
  auto block = std::make_unique<Block>(Block::make());
  block->bytes() = round_up(bytes, getpagesize());
  storage.data = block->memory() = obtain_pages(block->bytes());
  counters.add_use(block->bytes());
  storage.block = block.release();
  storage.deleter = release_block;
}

MemoryCounters& host_memory_counters() { return counters; }

void empty_host_cache() noexcept try {
  with_pool([](Pool& free) { free.shrink_to(0); });
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): there is no pool yet, so nothing is cached.
}

}  // namespace ndrt::detail
