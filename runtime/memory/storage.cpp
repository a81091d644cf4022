// Passes each request on to the allocator of its context.

#include "runtime/internal/storage.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/internal/arena.h"
#include "runtime/internal/gpu.h"
#include "runtime/internal/settings.h"
#include "runtime/memory/memory_counters.h"

namespace ndrt {
namespace detail {
namespace {

constexpr std::int64_t kGuardBytes = 256;
constexpr int kPoison = 0xff;  // NaN in every floating type, and -1 in the signed ones.

}  // namespace

std::shared_ptr<Storage> make_storage(const DeviceCall& call) {
  auto storage = std::make_shared<Storage>();
  storage->context = call.context();
  if (call.on_gpu()) {
    storage->home = storage->writer = &call.stream();
    storage->sole_stream.store(storage->writer, std::memory_order_relaxed);
    storage->self = storage;
  }
  return storage;
}

std::shared_ptr<Storage> allocate(const DeviceCall& call, std::int64_t bytes) {
  std::shared_ptr<Storage> storage = make_storage(call);
  storage->bytes = bytes;
  storage->guarded = settings().debug;
  const std::int64_t total = storage->guarded ? bytes + 2 * kGuardBytes : bytes;
  if (!Arena::serve(*storage, total) && !allocate_externally(call, *storage, total)) {
    call.on_gpu() ? cuda::allocate(call, *storage, total) : allocate_on_host(*storage, total);
  }
  if (storage->guarded) {
    if (call.on_gpu()) {
      cuda::set_bytes(call, storage->data, kPoison, total);
    } else {
      std::memset(storage->data, kPoison, total);
    }
    storage->data += kGuardBytes;
  }
  return storage;
}

bool guards_are_intact(const DeviceCall& call, const Storage& storage) {
  if (!storage.guarded) return true;
  for (const std::byte* guard : {storage.data - kGuardBytes, storage.data + storage.bytes}) {
    std::array<unsigned char, kGuardBytes> found{};
    if (storage.context.is_gpu()) {
      cuda::download(call, found.data(), guard, kGuardBytes);
    } else {
      std::memcpy(found.data(), guard, kGuardBytes);
    }
    if (std::count(found.begin(), found.end(), kPoison) != kGuardBytes) return false;
  }
  return true;
}

MemoryCounters& memory_counters(Context context) {
  return context.is_gpu() ? cuda::memory_counters(context.device_id()) : host_memory_counters();
}

}  // namespace detail

MemoryStats memory_stats(Context context) {
  MemoryStats stats = detail::memory_counters(context).snapshot();
  if (context.is_gpu()) stats.cached += detail::cuda::unused_pool_bytes(context.device_id());
  return stats;
}

void reset_peak_memory(Context context) {
  detail::MemoryCounters& counters = detail::memory_counters(context);
  counters.peak_in_use = counters.in_use.load();
}

void empty_cache(Context context) {
  if (context.is_gpu()) {
    detail::cuda::empty_cache(detail::DeviceCall(context));
  } else {
    detail::empty_host_cache();
  }
}

}  // namespace ndrt
