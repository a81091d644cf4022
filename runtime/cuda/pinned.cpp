#include "runtime/internal/pinned.h"

#include <ndrt/runtime/from_host.h>
#include <ndrt/runtime/placeholder.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/cuda/lifetime.h"
#include "runtime/internal/cuda/event.h"

namespace ndrt::detail::cuda {
namespace {

// Pinning takes far longer than filling, so freed blocks are kept: the latest two, and others up to this size.
constexpr std::uint64_t kMostCachedBytes = 256 << 20;
constexpr std::uint64_t kLeastBytes = 4096;

struct Block {
  void* memory = nullptr;
  std::uint64_t bytes = 0;
  Block* next = nullptr;
};

/// The latest first. Freeing only pushes, so it needs neither CUDA nor a lock.
constinit std::atomic<Block*> free_blocks = nullptr;
constinit Mutex taking_mutex;

void give_back(Block* block) noexcept {
  block->next = free_blocks;
  while (!free_blocks.compare_exchange_weak(block->next, block)) {
  }
}

/// Null if there is none of that size. It also trims the cache.
Block* take_cached(std::uint64_t bytes) {
  const std::lock_guard lock(taking_mutex);
  Block *found = nullptr, *kept = nullptr;
  std::uint64_t kept_bytes = 0;
  for (Block* rest = free_blocks.exchange(nullptr); rest != nullptr;) {
    Block* const block = std::exchange(rest, rest->next);
    if (found == nullptr && block->bytes == bytes) {
      found = block;
    } else if (kept == nullptr || kept->next == nullptr || kept_bytes + block->bytes <= kMostCachedBytes) {
      kept_bytes += kept == nullptr || kept->next == nullptr ? 0 : block->bytes;
      block->next = std::exchange(kept, block);
    } else {
      cudaFreeHost(block->memory);
      delete block;
    }
  }
  while (kept != nullptr) give_back(std::exchange(kept, kept->next));
  return found;
}

}  // namespace

NDArray empty_pinned(const Shape& shape, DType dtype, Context gpu) {
  const auto needed = static_cast<std::uint64_t>(placeholder(shape, cpu(), dtype).nbytes());
  const std::uint64_t bytes = std::bit_ceil(std::max(needed, kLeastBytes));
  const DeviceCall call(gpu);
  const RelaxedCaptureMode relaxed;
  Block* block = take_cached(bytes);
  if (block == nullptr) {
    auto fresh = std::make_unique<Block>(Block{.bytes = bytes});
    check(cudaHostAlloc(&fresh->memory, bytes, cudaHostAllocPortable), "allocating pinned memory");
    block = fresh.release();
  }
  return borrow_memory(block->memory, dtype, false, shape,
                       {{}, cpu(gpu.device_id()), std::shared_ptr<Block>(block, give_back)});
}

}  // namespace ndrt::detail::cuda
