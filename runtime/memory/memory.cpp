#include <ndrt/runtime/memory.h>

#include "runtime/internal/gpu.h"
#include "runtime/memory/memory_counters.h"

namespace ndrt {

detail::MemoryCounters& detail::memory_counters(Context context) {
  return context.is_gpu() ? cuda::memory_counters(context.device_id()) : host_memory_counters();
}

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
