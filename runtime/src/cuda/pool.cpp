#include "runtime/src/cuda/pool.h"

#include <unordered_set>

#include "runtime/src/cuda/capture.h"
#include "runtime/src/cuda/faults.h"
#include "runtime/src/cuda/lifetime.h"
#include "runtime/src/cuda/stream.h"
#include "runtime/src/fail.h"
#include "runtime/src/settings.h"

namespace ndrt::inline v1::detail::cuda {
namespace {

constexpr std::int64_t kMostSlackBytes = 16 << 20;

constinit MemoryCounters counters[kMaxDevices];

std::unordered_set<Block*>& all_blocks() {
  static auto* const blocks = new std::unordered_set<Block*>;
  return *blocks;
}

/// Needs state_mutex(), which makes an atomic addition unnecessary.
void add(std::atomic<std::int64_t>& counter, std::int64_t amount) {
  counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

/// Never calls CUDA, so it is safe in any destructor: during exit, or after a kernel has crashed.
void release(Storage& storage) noexcept {
  if (lost_to_fork()) return;
  auto* block = static_cast<Block*>(storage.block);
  MemoryCounters& counted = counters[storage.context.device_id()];
  const std::lock_guard lock(state_mutex());
  block->owner = nullptr;
  block->last_writer = storage.writer;
  block->last_readers = std::move(storage.readers);
  if (block->capture != nullptr) {
    block->capture->free_blocks.put(block);
  } else if (storage.has_unseen_work) {
    block->home->parked_blocks.put(block);
    block->home->parked_bytes += block->bytes;
  } else {
    block->home->free_blocks.put(block);
  }
  add(counted.in_use, -block->bytes);
  add(counted.cached, block->bytes);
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

/// Frees the parked blocks of a stream for its later work, by making that wait for the whole device. It would spoil
/// a capture that we cannot see, so it is left until they are worth it.
void unpark_blocks(Stream& stream) {
  constexpr std::int64_t kMostParkedBytes = 64 << 20;
  std::unique_lock lock(state_mutex());
  if (stream.parked_bytes < kMostParkedBytes) return;
  lock.unlock();
  if (any_stream_captures()) return;
  lock.lock();
  const Event everything;
  everything.record_whole_device();
  everything.hold_back(stream.handle());
  while (Block* block = stream.parked_blocks.take_any()) stream.free_blocks.put(block);
  stream.parked_bytes = 0;
}

/// Needs state_mutex().
Block* take_unused_block(Stream& stream) {
  Block* parked = stream.parked_blocks.take_any();
  if (parked == nullptr) return stream.free_blocks.take_any();
  stream.parked_bytes -= parked->bytes;
  return parked;
}

void* malloc_or_throw(const DeviceCall& call, std::int64_t bytes) {
  const RelaxedCaptureMode relaxed;
  void* memory = nullptr;
  cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation && call.capture() == nullptr) {
    cudaGetLastError();  // CUB would take it for its own.
    empty_cache(call);
    status = cudaMalloc(&memory, bytes);
  }
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "asking for the free memory");
    fail(ErrorKind::out_of_memory, "{} has no room for {} more; arrays hold {}, and {} of {} is free",
         call.context(), describe_bytes(bytes), describe_bytes(counters[call.context().device_id()].in_use),
         describe_bytes(static_cast<std::int64_t>(free)), describe_bytes(static_cast<std::int64_t>(total)));
  }
  check(status, "allocating GPU memory");
  return memory;
}

}  // namespace

void allocate(const DeviceCall& call, Storage& storage, std::int64_t bytes) {
  Stream& stream = call.stream();
  storage.made_in = call.capture();
  storage.is_written_by_graph = call.capture() != nullptr;
  if (bytes == 0) return;
  const bool exact = settings().exact_allocations;
  const std::int64_t size = exact ? bytes : block_size_for(bytes);
  // With a narrow fit, shapes that vary keep adding blocks. With a wide one, large arrays waste too much.
  const std::int64_t most = exact ? size : size + std::max(size / 4, std::min(size, kMostSlackBytes));
  if (reuse_block(call, storage, size, most)) return;
  collect_garbage();
  unpark_blocks(stream);
  if (reuse_block(call, storage, size, most)) return;

  std::unique_ptr<void, decltype(&cudaFree)> memory(malloc_or_throw(call, size), cudaFree);
  auto block = std::make_unique<Block>(
      Block{.memory = memory.get(), .bytes = size, .home = &stream, .capture = call.capture()});
  const std::lock_guard lock(state_mutex());
  stream.free_blocks.expect(size);
  stream.parked_blocks.expect(size);
  if (call.capture() != nullptr) call.capture()->free_blocks.expect(size);
  all_blocks().insert(block.get());
  ++counters[stream.device()].system_allocations;
  std::ignore = memory.release();
  hand_over(*block.release(), storage);
}

void empty_cache(const DeviceCall& call) {
  call.refuse_in_capture("empty the cache");
  const RelaxedCaptureMode relaxed;
  wait_for_releases();
  const int device = call.context().device_id();
  for (Stream* stream : all_streams()) {
    while (stream->device() == device) {
      std::unique_lock lock(state_mutex());
      const std::unique_ptr<Block> block(take_unused_block(*stream));
      if (block == nullptr) break;
      all_blocks().erase(block.get());
      counters[device].cached -= block->bytes;
      lock.unlock();
      // cudaFree waits for the work that may still use the block.
      check(cudaFree(block->memory), "freeing GPU memory");
    }
  }
}

MemoryCounters& memory_counters(int device) { return counters[device]; }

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

}  // namespace ndrt::inline v1::detail::cuda
