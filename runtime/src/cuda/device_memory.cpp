#include "runtime/src/cuda/device_memory.h"

#include "runtime/src/cuda/event.h"
#include "runtime/src/cuda/lifetime.h"
#include "runtime/src/settings.h"

namespace ndrt::inline v1::detail::cuda {
namespace {

/// What CUDA's pool maps at a time.
constexpr std::int64_t kChunkBytes = 32 << 20;

constinit std::atomic<DeviceMemory*> instances[kMaxDevices] = {};

}  // namespace

DeviceMemory* DeviceMemory::find(int device) { return instances[device].load(std::memory_order_acquire); }

DeviceMemory& DeviceMemory::of(int device) {
  if (DeviceMemory* known = find(device)) return *known;
  const std::lock_guard lock(state_mutex());
  if (find(device) == nullptr) instances[device] = new DeviceMemory(device);
  return *find(device);
}

DeviceMemory::DeviceMemory(int device) : device_(device) {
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

void* DeviceMemory::allocate(std::int64_t bytes, cudaStream_t stream, bool is_captured) {
  // The pool would take all free memory from other programs before it failed.
  if (bytes > total_bytes_) return nullptr;
  const RelaxedCaptureMode relaxed;
  void* memory = nullptr;
  // In a capture, the pool would make each launch of the graph allocate.
  const cudaError_t status = pool_ == nullptr || is_captured
                                 ? cudaMalloc(&memory, bytes)
                                 : cudaMallocFromPoolAsync(&memory, bytes, pool_, stream);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // CUB would take it for its own.
    return nullptr;
  }
  check(status, "allocating GPU memory");
  return memory;
}

void DeviceMemory::free(void* memory, cudaStream_t stream) {
  const RelaxedCaptureMode relaxed;
  // cudaFree waits for every stream of the device.
  check(pool_ == nullptr ? cudaFree(memory) : cudaFreeAsync(memory, stream), "freeing GPU memory");
}

std::int64_t DeviceMemory::attribute(cudaMemPoolAttr which) const {
  std::uint64_t value = 0;
  if (pool_ != nullptr) check(cudaMemPoolGetAttribute(pool_, which, &value), "asking CUDA's pool");
  return static_cast<std::int64_t>(value);
}

void DeviceMemory::set_limit(std::int64_t bytes) {
  if (limit_.exchange(bytes) == bytes || pool_ == nullptr) return;
  const RelaxedCaptureMode relaxed;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &bytes), "limiting CUDA's pool");
}

void DeviceMemory::trim_to(std::int64_t bytes) {
  check(cudaStreamSynchronize(side_stream_), "freeing GPU memory");
  if (pool_ != nullptr) check(cudaMemPoolTrimTo(pool_, bytes), "freeing GPU memory");
}

void DeviceMemory::trim() {
  const DeviceSelection selection(device_);
  const RelaxedCaptureMode relaxed;
  // The pool keeps at least what it is told to, so up to a chunk more.
  if (attribute(cudaMemPoolAttrReservedMemCurrent) > limit_) trim_to(limit_ / kChunkBytes * kChunkBytes);
}

void DeviceMemory::empty() {
  const RelaxedCaptureMode relaxed;
  trim_to(0);
}

std::int64_t DeviceMemory::unused_bytes() const {
  const DeviceSelection selection(device_);
  const RelaxedCaptureMode relaxed;
  const std::int64_t unused =
      attribute(cudaMemPoolAttrReservedMemCurrent) - attribute(cudaMemPoolAttrUsedMemCurrent);
  return unused / kChunkBytes * kChunkBytes;
}

}  // namespace ndrt::inline v1::detail::cuda
