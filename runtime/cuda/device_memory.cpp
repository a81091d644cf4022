#include "runtime/cuda/device_memory.h"

#include <algorithm>

#include "runtime/cuda/lifetime.h"
#include "runtime/internal/cuda/event.h"
#include "runtime/internal/settings.h"

namespace ndrt::detail::cuda {
namespace {

/// What CUDA's pool maps at a time.
constexpr std::int64_t kChunkBytes = 32 << 20;
constexpr std::int64_t kMostGapBytes = 4 * kChunkBytes;

constinit std::atomic<DeviceMemory*> instances[kMaxDevices] = {};

}  // namespace

DeviceMemory* DeviceMemory::find(int device) { return instances[device].load(std::memory_order_acquire); }

DeviceMemory& DeviceMemory::of(int device) {
  if (DeviceMemory* known = find(device)) return *known;
  const std::lock_guard lock(state_mutex());
  if (find(device) == nullptr) instances[device] = new DeviceMemory(device);
  return *find(device);
}

DeviceMemory::DeviceMemory(int device) {
  const RelaxedCaptureMode relaxed;
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "starting CUDA");
  total_bytes_ = static_cast<std::int64_t>(total);
  check(cudaStreamCreateWithFlags(&side_stream_, cudaStreamNonBlocking), "starting CUDA");
  int has_pools = 0;
  check(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, device), "starting CUDA");
  // Some virtual GPUs have none, and compute-sanitizer sees more overruns without one.
  if (has_pools == 0 || settings().exact_allocations) return;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  check(cudaMemPoolCreate(&pool_, &properties), "starting CUDA");
}

cudaError_t DeviceMemory::allocate_from_pool(Allocation& allocation, cudaStream_t stream) {
  const std::int64_t before = attribute(cudaMemPoolAttrReservedMemCurrent);
  const cudaError_t status = cudaMallocFromPoolAsync(&allocation.memory, allocation.bytes, pool_, stream);
  const std::int64_t mapped = attribute(cudaMemPoolAttrReservedMemCurrent);
  if (status != cudaSuccess || mapped <= before) return status;
  // CUDA's pool can remap only memory whose last work is done. While the host runs far ahead of the GPU, growing
  // shapes would make the pool map several times what is used, and scatter live arrays over the whole mapping.
  const std::int64_t needed = std::max(pool_limit_.load(), attribute(cudaMemPoolAttrUsedMemCurrent) + kChunkBytes);
  const std::int64_t most = needed + needed / 4;
  if (mapped <= most) return status;
  free(allocation, stream);
  check(cudaStreamSynchronize(stream), "waiting for the GPU");
  const cudaError_t retried = cudaMallocFromPoolAsync(&allocation.memory, allocation.bytes, pool_, stream);
  // Any pool has a few chunks that are partly used.
  if (attribute(cudaMemPoolAttrReservedMemCurrent) > most && unused_bytes() > kMostGapBytes) is_scattered_ = true;
  return retried;
}

Allocation DeviceMemory::allocate(std::int64_t bytes, cudaStream_t stream, bool is_captured) {
  // The pool would take all free memory from other programs before it failed.
  if (bytes > total_bytes_) return {};
  const RelaxedCaptureMode relaxed;
  // In a capture, the pool would make each launch of the graph allocate.
  Allocation made{.bytes = bytes, .is_pooled = pool_ != nullptr && bytes > most_small_bytes() && !is_captured};
  const cudaError_t status = made.is_pooled ? allocate_from_pool(made, stream) : cudaMalloc(&made.memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // The next launch would take it for its own.
    return {};
  }
  check(status, "allocating GPU memory");
  if (!made.is_pooled) unpooled_bytes_ += bytes;
  return made;
}

void DeviceMemory::free(const Allocation& allocation, cudaStream_t stream) {
  const RelaxedCaptureMode relaxed;
  if (!allocation.is_pooled) unpooled_bytes_ -= allocation.bytes;
  if (pool_ != nullptr) return check(cudaFreeAsync(allocation.memory, stream), "freeing GPU memory");
  // cudaFree waits for this device's streams, but `stream` may be waiting for another's.
  check(cudaStreamSynchronize(stream), "freeing GPU memory");
  check(cudaFree(allocation.memory), "freeing GPU memory");
}

std::int64_t DeviceMemory::attribute(cudaMemPoolAttr which) const {
  const RelaxedCaptureMode relaxed;
  std::uint64_t value = 0;
  if (pool_ != nullptr) check(cudaMemPoolGetAttribute(pool_, which, &value), "asking CUDA's pool");
  return static_cast<std::int64_t>(value);
}

std::int64_t DeviceMemory::unused_bytes() const {
  const std::int64_t unused =
      attribute(cudaMemPoolAttrReservedMemCurrent) - attribute(cudaMemPoolAttrUsedMemCurrent);
  return unused / kChunkBytes * kChunkBytes;
}

void DeviceMemory::set_limit(std::int64_t bytes) {
  std::int64_t for_pool = std::max<std::int64_t>(bytes - unpooled_bytes_, 0);
  if (pool_limit_.exchange(for_pool) == for_pool || pool_ == nullptr) return;
  const RelaxedCaptureMode relaxed;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &for_pool), "limiting CUDA's pool");
}

void DeviceMemory::trim_to(std::int64_t bytes) {
  const RelaxedCaptureMode relaxed;
  check(cudaStreamSynchronize(side_stream_), "freeing GPU memory");
  // The pool keeps at least what it is told to, so up to a chunk more.
  const std::int64_t kept = std::max<std::int64_t>(bytes - unpooled_bytes_, 0) / kChunkBytes * kChunkBytes;
  if (pool_ != nullptr) check(cudaMemPoolTrimTo(pool_, kept), "freeing GPU memory");
}

}  // namespace ndrt::detail::cuda
