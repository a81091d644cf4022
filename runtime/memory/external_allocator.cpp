// Memory that the embedder provides: its own pool, or one block as an arena.

#include <utility>

#include "runtime/internal/arena.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/gpu.h"
#include "runtime/memory/memory_counters.h"

namespace ndrt {
namespace detail {
namespace {

constexpr std::uintptr_t kAlignment = 16;

// The CPU's, then each GPU's. An allocator is never destroyed, since a block may outlast its replacement.
constinit std::atomic<const Allocator*> allocators[1 + cuda::kMaxDevices] = {};

constinit thread_local int own_pool_scopes = 0;
constinit thread_local Arena* innermost_arena = nullptr;

std::atomic<const Allocator*>& allocator_of(Context context) {
  return allocators[context.is_gpu() ? 1 + context.device_id() : 0];
}

/// Gives its memory back when it is destroyed.
struct ExternalBlock final : Owner {
  ExternalBlock(const Allocator& lender, MemoryCounters& counted, std::size_t size, StreamHandle on_stream)
      : allocator(lender),
        counters(counted),
        bytes(size),
        stream(on_stream),
        memory(lender.allocate(size, stream)) {
    if (memory != nullptr) counters.add_use(static_cast<std::int64_t>(bytes));
  }

  ~ExternalBlock() override {
    if (memory == nullptr) return;
    counters.in_use -= static_cast<std::int64_t>(bytes);
    call_foreign_deleter([this] { allocator.free(memory, bytes, stream); });
  }

  const Allocator& allocator;
  MemoryCounters& counters;
  std::size_t bytes;
  StreamHandle stream;
  void* memory;
};

void give_back(Storage& storage) noexcept {
  release_owner(storage, static_cast<ExternalBlock*>(storage.block), Release::in_stream_order);
}

}  // namespace

Arena::Arena(Context context, void* memory, std::int64_t bytes)
    : context_(context), next_(memory), left_(bytes), outer_(std::exchange(innermost_arena, this)) {}

Arena::~Arena() { innermost_arena = outer_; }

bool Arena::serve(Storage& storage, std::int64_t bytes) {
  constexpr std::size_t kArenaAlignment = 256;
  Arena* arena = innermost_arena;
  if (arena == nullptr || arena->context_ != storage.context) return false;
  if (std::align(kArenaAlignment, bytes, arena->next_, arena->left_) == nullptr) return false;
  storage.data = static_cast<std::byte*>(arena->next_);
  storage.is_borrowed = true;
  arena->next_ = storage.data + bytes;
  arena->left_ -= bytes;
  return true;
}

OwnPoolScope::OwnPoolScope() { ++own_pool_scopes; }
OwnPoolScope::~OwnPoolScope() { --own_pool_scopes; }

bool allocate_externally(const DeviceCall& call, Storage& storage, std::int64_t bytes) {
  const Allocator* allocator = allocator_of(call.context()).load(std::memory_order_acquire);
  // Only our own pool can keep a graph's memory until the graph is destroyed.
  if (allocator == nullptr || bytes == 0 || call.capture() != nullptr || own_pool_scopes > 0) return false;
  if (call.on_gpu()) cuda::collect_garbage();
  auto block =
      std::make_unique<ExternalBlock>(*allocator, memory_counters(call.context()), bytes, call.stream_handle());
  if (block->memory == nullptr) {
    fail(ErrorKind::out_of_memory, "the allocator that was set for {} has no room for {} more", call.context(),
         describe_bytes(bytes));
  }
  if (reinterpret_cast<std::uintptr_t>(block->memory) % kAlignment != 0) {
    fail(ErrorKind::value, "the allocator that was set for {} gave {}, which is not aligned to {} bytes",
         call.context(), block->memory, kAlignment);
  }
  storage.data = static_cast<std::byte*>(block->memory);
  storage.is_borrowed = true;
  storage.block = block.release();
  storage.deleter = give_back;
  return true;
}

}  // namespace detail

void set_allocator(Context context, Allocator allocator) {
  if (static_cast<bool>(allocator.allocate) != static_cast<bool>(allocator.free)) {
    detail::fail(ErrorKind::value, "set_allocator: expected both `allocate` and `free`, or neither");
  }
  // Replaced allocators stay chained to the current one, so that a leak checker can reach them.
  struct Kept {
    Allocator allocator;
    const Kept* previous = nullptr;
  };
  constinit static std::atomic<const Kept*> latest = nullptr;
  Kept* kept = allocator.allocate ? new Kept{std::move(allocator)} : nullptr;
  if (kept != nullptr) kept->previous = latest.exchange(kept);
  detail::allocator_of(context) = kept == nullptr ? nullptr : &kept->allocator;
}

}  // namespace ndrt
