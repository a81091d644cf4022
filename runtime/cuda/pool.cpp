// Freed blocks are kept by size for their stream, so that a repeated step never calls CUDA. When a request finds
// none, and what is held, in use or free, would pass the peak in use by much, blocks go back to CUDA's pool.

#include "runtime/cuda/pool.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "runtime/cuda/capture.h"
#include "runtime/cuda/device_memory.h"
#include "runtime/cuda/lifetime.h"
#include "runtime/cuda/stream.h"
#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/settings.h"
#include "runtime/memory/memory_counters.h"

namespace ndrt::detail::cuda {
namespace {

// Beyond the peak in use: what our blocks may hold, and what may be held with the gaps in CUDA's pool.
constexpr std::int64_t kSpareBlockBytes = 32 << 20;
constexpr std::int64_t kSpareHeldBytes = 60'000'000;
constexpr std::int64_t kMostParkedBytes = 16 << 20;
/// How much larger than the request a block may be. With a narrow fit, shapes that vary keep missing.
constexpr std::int64_t kMostSlackBytes = 4 << 20;

/// Free blocks that an embedder's stream, which we cannot name, may still use.
struct Parked {
  Block* head = nullptr;
  std::int64_t bytes = 0;
};

constinit MemoryCounters counters[kMaxDevices];
constinit Parked parked[kMaxDevices];
/// What the last trim could not give back, since live arrays or graphs lie in it. Trying again would only cost
/// time.
constinit std::atomic<std::int64_t> untrimmable_bytes[kMaxDevices] = {};

std::unordered_set<Block*>& all_blocks() {
  static auto* const blocks = new std::unordered_set<Block*>;
  return *blocks;
}

/// Rounds up by at most an eighth, so that similar requests share blocks.
std::int64_t block_size_for(std::int64_t bytes) {
  const auto eighth = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 8);
  return round_up(bytes, std::clamp<std::int64_t>(eighth, 512, 1 << 20));
}

/// Needs state_mutex(), which makes an atomic addition unnecessary.
void add(std::atomic<std::int64_t>& counter, std::int64_t amount) {
  counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

/// Never calls CUDA, so it is safe in any destructor: during exit, or after a kernel has crashed.
void release(Storage& storage) noexcept {
  if (lost_to_fork() || !state_mutex().lock_unless_mine()) return;
  const std::lock_guard lock(state_mutex(), std::adopt_lock);
  auto* block = static_cast<Block*>(storage.block);
  const int device = storage.context.device_id();
  block->owner = nullptr;
  block->last_writer = storage.writer;
  block->last_readers = std::move(storage.readers);
  if (block->capture != nullptr) {
    block->capture->free_blocks.put(block);
  } else if (storage.has_unseen_work) {
    block->next = std::exchange(parked[device].head, block);
    parked[device].bytes += block->bytes;
  } else {
    block->home->free_blocks.put(block);
  }
  add(counters[device].in_use, -block->bytes);
  add(counters[device].cached, block->bytes);
}

/// Needs state_mutex().
void hand_over(Block& block, Storage& storage) noexcept {
  block.owner = &storage;
  storage.block = &block;
  storage.data = static_cast<std::byte*>(block.memory);
  storage.deleter = release;
  counters[storage.context.device_id()].add_use(block.bytes);
}

bool reuse_block(const DeviceCall& call, Storage& storage, std::int64_t least, std::int64_t most) {
  Stream& stream = call.stream();
  Capture* capture = call.capture();
  const std::lock_guard lock(state_mutex());
  Block* block = (capture != nullptr ? capture->free_blocks : stream.free_blocks).take(least, most);
  if (block == nullptr) return false;
  add(counters[stream.device()].cached, -block->bytes);
  add(counters[stream.device()].cache_hits, 1);
  hand_over(*block, storage);
  if (block->last_writer != &stream) stream.wait_for(*block->last_writer, capture);
  for (Stream* reader : block->last_readers) {
    if (reader != &stream) stream.wait_for(*reader, capture);
  }
  return true;
}

/// Gives the parked blocks to a stream, by making its later work wait for the whole device. Such a wait would spoil
/// a capture that we cannot see, so it is put off until the parked blocks add up to `least` bytes.
void unpark_blocks(Stream& stream, std::int64_t least) {
  Parked& waiting = parked[stream.device()];
  std::unique_lock lock(state_mutex());
  if (waiting.bytes < least) return;
  lock.unlock();
  if (any_stream_captures()) return;
  lock.lock();
  const Event everything(stream.device());
  everything.record_whole_device();
  everything.hold_back(stream.handle());
  while (Block* block = waiting.head) {
    stream.free_blocks.expect(block->bytes);
    std::exchange(block->home, &stream)->free_blocks.forget(block->bytes);
    waiting.head = block->next;
    waiting.bytes -= block->bytes;
    stream.free_blocks.put(block);
  }
}

/// Gives free blocks back to CUDA, each after all the work that used it, another GPU's too.
class Eviction {
 public:
  /// With `is_for_reuse`, a block that only `current` has used is freed on that stream, and can serve the stream's
  /// next request.
  Eviction(Stream& current, bool is_for_reuse)
      : current_(current), memory_(DeviceMemory::of(current.device())), is_for_reuse_(is_for_reuse) {
    std::erase_if(owners_, [&](Stream* other) { return other == &current || other->device() != current.device(); });
    // A stream that is capturing cannot say when its earlier work ends.
    if (!owners_.empty() && any_stream_captures()) {
      owners_.clear();
    } else {
      owners_.push_back(&current);
    }
  }

  /// Evicts blocks of over `least` bytes until at most `most` are cached: the largest first, and first those of
  /// other streams, which may never come back.
  void shrink_to(std::int64_t most, std::int64_t least = 0) const {
    const std::lock_guard lock(state_mutex());
    for (Stream* owner : owners_) {
      while (counters[current_.device()].cached > most && owner->free_blocks.largest() > least) evict(*owner);
    }
  }

  void drop_large() const { shrink_to(0, memory_.most_small_bytes()); }

 private:
  void evict(Stream& owner) const {
    const std::unique_ptr<Block> block(owner.free_blocks.take(owner.free_blocks.largest(), INT64_MAX));
    owner.free_blocks.forget(block->bytes);
    all_blocks().erase(block.get());
    add(counters[current_.device()].cached, -block->bytes);
    if (is_for_reuse_ && &owner == &current_ && block->last_writer == &current_ && block->last_readers.empty())
      return memory_.free(*block, current_.handle());
    owner.hold_back(memory_.side_stream());
    if (block->last_writer != &owner) block->last_writer->hold_back(memory_.side_stream());
    for (Stream* reader : block->last_readers) reader->hold_back(memory_.side_stream());
    memory_.free(*block, memory_.side_stream());
  }

  Stream& current_;
  DeviceMemory& memory_;
  bool is_for_reuse_;
  std::vector<Stream*> owners_ = all_streams();
};

void make_room(Stream& stream, std::int64_t bytes) {
  const MemoryCounters& counted = counters[stream.device()];
  if (counted.cached <= counted.room_beside(bytes) + kSpareBlockBytes) return;
  const Eviction eviction(stream, true);
  // All the large ones go, so that CUDA can merge them. Small ones are slow to get back.
  eviction.drop_large();
  eviction.shrink_to(counted.peak_in_use + kSpareBlockBytes);
}

Allocation allocate_or_throw(const DeviceCall& call, DeviceMemory& memory, std::int64_t bytes) {
  const bool is_captured = call.capture() != nullptr;
  Allocation made = memory.allocate(bytes, call.stream_handle(), is_captured);
  if (made.memory == nullptr && !is_captured) {
    empty_cache(call);
    made = memory.allocate(bytes, call.stream_handle(), false);
    if (made.memory == nullptr) memory.trim_to(0);
  }
  if (made.memory != nullptr) return made;
  const RelaxedCaptureMode relaxed;
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  fail(ErrorKind::out_of_memory, "{} has no room for {} more; arrays hold {}, and {} of {} is free", call.context(),
       describe_bytes(bytes), describe_bytes(counters[call.context().device_id()].in_use),
       describe_bytes(static_cast<std::int64_t>(free)), describe_bytes(static_cast<std::int64_t>(total)));
}

void add_block(const DeviceCall& call, Storage& storage, std::int64_t bytes) {
  Stream& stream = call.stream();
  MemoryCounters& counted = counters[stream.device()];
  DeviceMemory& memory = DeviceMemory::of(stream.device());
  if (call.capture() == nullptr) make_room(stream, bytes);
  auto block = std::make_unique<Block>();
  block->home = &stream;
  block->capture = call.capture();
  {
    // The lists may allocate, so they come first.
    const std::lock_guard lock(state_mutex());
    if (call.capture() != nullptr) call.capture()->free_blocks.expect(bytes);
    stream.free_blocks.expect(bytes);
  }
  try {
    static_cast<Allocation&>(*block) = allocate_or_throw(call, memory, bytes);
    const std::lock_guard lock(state_mutex());
    all_blocks().insert(block.get());
    ++counted.system_allocations;
    hand_over(*block.release(), storage);
  } catch (...) {
    const std::lock_guard lock(state_mutex());
    stream.free_blocks.forget(bytes);
    if (block->memory != nullptr && call.capture() == nullptr) memory.free(*block, stream.handle());
    throw;
  }
  memory.set_limit(counted.peak_in_use + kSpareHeldBytes);
}

}  // namespace

void allocate(const DeviceCall& call, Storage& storage, std::int64_t bytes) {
  storage.made_in = call.capture();
  storage.is_written_by_graph = call.capture() != nullptr;
  if (bytes == 0) return;
  const bool exact = settings().exact_allocations;
  const std::int64_t size = exact ? bytes : block_size_for(bytes);
  // A graph keeps every block that it takes, so in a capture any block that is large enough is better than a new
  // one.
  const std::int64_t most = exact                       ? size
                            : call.capture() != nullptr ? INT64_MAX
                                                        : size + std::min(size, kMostSlackBytes);
  if (reuse_block(call, storage, size, most)) return;
  collect_garbage();
  unpark_blocks(call.stream(), kMostParkedBytes);
  if (!reuse_block(call, storage, size, most)) add_block(call, storage, size);
}

void empty_cache(const DeviceCall& call) {
  call.refuse_in_capture("empty the cache");
  wait_for_releases();
  unpark_blocks(call.stream(), 1);
  Eviction(call.stream(), false).shrink_to(0);
  synchronize(call);
  DeviceMemory& memory = DeviceMemory::of(call.context().device_id());
  memory.trim_to(0);
  memory.forget_scatter();
  untrimmable_bytes[call.context().device_id()] = 0;
}

void trim_pool(Stream& stream) {
  const int device = stream.device();
  DeviceMemory* memory = DeviceMemory::find(device);
  if (memory == nullptr) return;
  const DeviceSelection selection(device);
  const MemoryCounters& counted = counters[device];
  const std::int64_t most = counted.in_use + counted.peak_in_use + kSpareHeldBytes;
  if (memory->held_bytes() - most <= untrimmable_bytes[device] || any_stream_captures()) return;
  memory->trim_to(most);
  // Free blocks of ours may lie scattered over chunks that are otherwise unused.
  if (memory->held_bytes() > most) {
    const Eviction eviction(stream, false);
    eviction.drop_large();
    eviction.shrink_to(counted.peak_in_use);
    memory->trim_to(most);
  }
  untrimmable_bytes[device] = std::max<std::int64_t>(memory->held_bytes() - most, 0);
}

MemoryCounters& memory_counters(int device) { return counters[device]; }

std::int64_t unused_pool_bytes(int device) {
  const GatePass pass(std::nothrow);
  const DeviceMemory* memory = DeviceMemory::find(device);
  if (!pass || memory == nullptr || has_faulted()) return 0;
  const DeviceSelection selection(device);
  return memory->unused_bytes();
}

std::vector<Storage*> live_storages() {
  std::vector<Storage*> storages;
  for (const Block* block : all_blocks()) {
    if (block->owner != nullptr) storages.push_back(block->owner);
  }
  return storages;
}

void return_blocks(Capture& capture) {
  for (Block* block : all_blocks()) {
    if (block->capture != &capture) continue;
    block->capture = nullptr;
    if (block->owner != nullptr) block->owner->made_in = nullptr;
  }
  while (Block* block = capture.free_blocks.take_any()) block->home->free_blocks.put(block);
}

}  // namespace ndrt::detail::cuda
