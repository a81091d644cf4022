// An embedder's GPU memory goes back once our work on it is done. Waiting would stall the host, so the memory joins
// a queue, which later calls look through.

#include <algorithm>
#include <list>

#include "runtime/cuda/capture.h"
#include "runtime/cuda/lifetime.h"
#include "runtime/cuda/stream.h"

namespace ndrt::detail::cuda {
namespace {

// The host can run far ahead of the GPU. Past this much in the queue we wait, or the embedder's pool would run dry.
constexpr std::int64_t kMostQueuedBytes = 1LL << 30;

struct Queued {
  Owner* owner;  ///< A bare pointer, since the owner must leak after a failure.
  std::int64_t bytes;
  std::vector<Stream*> unmarked;  ///< A stream cannot be marked while it is capturing.
  std::vector<std::shared_ptr<Event>> marks = {};

  bool is_done() {
    std::erase_if(unmarked, [&](Stream* stream) {
      std::shared_ptr<Event> mark = stream->mark();
      if (mark != nullptr) marks.push_back(mark);
      return mark != nullptr;
    });
    return unmarked.empty() && std::ranges::all_of(marks, &Event::has_happened);
  }
};

struct Queue {
  Mutex mutex;
  std::list<Queued> entries;
  std::int64_t bytes = 0;
};

constinit std::atomic<bool> queue_is_empty = true;

Queue& queue() {
  static auto* const instance = new Queue;
  return *instance;
}

/// The oldest owner whose memory is free, or null. Work ends roughly in order, so a few busy ones end the search.
Owner* take_finished() {
  constexpr int kMostBusy = 4;
  const GatePass pass(std::nothrow);
  // A deleter may call CUDA in ways that would spoil a capture.
  if (!pass || any_stream_captures()) return nullptr;
  const std::lock_guard lock(queue().mutex);
  std::list<Queued>& entries = queue().entries;
  int busy = 0;
  for (auto entry = entries.begin(); entry != entries.end() && busy < kMostBusy; ++entry, ++busy) {
    if (!entry->is_done()) continue;
    Owner* owner = entry->owner;
    queue().bytes -= entry->bytes;
    entries.erase(entry);
    queue_is_empty = entries.empty();
    return owner;
  }
  return nullptr;
}

/// Queues `entry`, and returns what to wait for if the queue has grown too long.
std::vector<std::shared_ptr<Event>> enqueue(Queued entry) {
  const std::lock_guard lock(queue().mutex);
  std::vector<std::shared_ptr<Event>> oldest;
  if (queue().bytes > kMostQueuedBytes) oldest = queue().entries.front().marks;
  queue().entries.push_back(std::move(entry));
  queue().bytes += queue().entries.back().bytes;
  queue_is_empty = false;
  return oldest;
}

/// Returns true if the memory is free now, and otherwise queues its owner.
bool is_free_or_enqueue(Storage& storage, Owner* owner, bool is_ordered, bool captures) try {
  Queued entry{owner, storage.bytes, storage.readers};
  entry.unmarked.push_back(storage.writer);
  std::erase_if(entry.unmarked,
                [&](Stream* stream) { return (is_ordered && stream == storage.home) || stream->is_idle(); });
  if (entry.is_done() && !captures) return true;
  std::ranges::for_each(enqueue(std::move(entry)), &Event::wait);
  return false;
} catch (const std::bad_alloc&) {
  // With no room in the queue, a stall is better than a leak.
  const auto wait_for_device_of = [](const Stream* stream) {
    const DeviceSelection selection(stream->device());
    return cudaDeviceSynchronize() == cudaSuccess;
  };
  return !captures && wait_for_device_of(storage.writer) &&
         std::ranges::all_of(storage.readers, wait_for_device_of);
}

}  // namespace

void release_later(Storage& storage, Owner* owner, Release moment) noexcept try {
  bool is_free = false;
  bool can_collect = false;
  if (const GatePass pass(std::nothrow); pass) {
    const DeviceSelection selection(storage.context.device_id());
    // The owner is about to use this handle itself, so it is valid.
    StreamHandle own = storage.home->handle();
    const bool is_ordered =
        moment == Release::in_stream_order && storage.home->is_named_by(storage.home->device(), own);
    const bool captures = (is_ordered && CaptureState::of(own).is_capturing) || any_stream_captures();
    is_free = is_free_or_enqueue(storage, owner, is_ordered, captures);
    can_collect = !captures;
  }
  if (is_free) delete owner;
  if (can_collect) collect_garbage();
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call reports a lost device.
}

void collect_garbage() noexcept try {
  // A deleter may drop arrays of ours, and would come back here once for each entry.
  constinit static thread_local bool is_collecting = false;
  if (is_collecting) return;
  const std::unique_ptr<bool, void (*)(bool*)> reset(&is_collecting, [](bool* flag) { *flag = false; });
  is_collecting = true;
  if (const GatePass pass(std::nothrow); pass) retire_captures();
  while (Owner* owner = queue_is_empty ? nullptr : take_finished()) delete owner;
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call reports a lost device.
}

void wait_for_releases() {
  std::vector<std::shared_ptr<Event>> marks;
  {
    const std::lock_guard lock(queue().mutex);
    for (Queued& entry : queue().entries) {
      if (!entry.is_done()) marks.insert(marks.end(), entry.marks.begin(), entry.marks.end());
    }
  }
  std::ranges::for_each(marks, &Event::wait);
  collect_garbage();
}

}  // namespace ndrt::detail::cuda
