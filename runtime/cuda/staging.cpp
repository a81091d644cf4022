#include "runtime/internal/staging.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "runtime/cuda/lifetime.h"
#include "runtime/internal/cuda/event.h"

namespace ndrt::detail::cuda {
namespace {

// Pinning takes far longer than filling, so the buffer is kept for good. It grows to what has been needed.
constinit Mutex buffer_mutex;
constinit std::byte* buffer = nullptr;
constinit std::int64_t half_bytes = 0;

void grow_halves_to(std::int64_t bytes) {
  if (bytes <= half_bytes) return;
  const RelaxedCaptureMode relaxed;
  half_bytes = 0;
  if (buffer != nullptr) check(cudaFreeHost(std::exchange(buffer, nullptr)), "freeing pinned memory");
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, 2 * bytes, cudaHostAllocPortable), "allocating pinned memory");
  buffer = static_cast<std::byte*>(memory);
  half_bytes = bytes;
}

class PinnedStaging final : public Staging {
 public:
  PinnedStaging(const DeviceCall& call, std::int64_t bytes) : call_(call), lock_(buffer_mutex) {
    constexpr std::int64_t kLeastBatchBytes = 1 << 20;
    grow_halves_to(static_cast<std::int64_t>(
        std::bit_ceil(static_cast<std::uint64_t>(std::clamp(bytes, kLeastBatchBytes, kMostBatchBytes)))));
  }

  /// After a failure, copies may still be reading the buffer.
  ~PinnedStaging() override {
    if (finished_) return;
    const RelaxedCaptureMode relaxed;
    cudaStreamSynchronize(call_.stream_handle());
  }

  std::span<std::byte> next_batch() override {
    if (batches_ > 0) copied_[(batches_ - 1) % 2].record(call_.stream_handle());
    const std::int64_t half = batches_++ % 2;
    if (batches_ > 2) copied_[half].wait();
    return {buffer + half * half_bytes, static_cast<std::size_t>(half_bytes)};
  }

  void send(void* device, const std::byte* staged, std::int64_t bytes) override {
    check(cudaMemcpyAsync(device, staged, bytes, cudaMemcpyHostToDevice, call_.stream_handle()),
          "copying to the GPU");
  }

  void finish() override {
    copied_[0].record(call_.stream_handle());
    copied_[0].wait();
    finished_ = true;
  }

 private:
  const DeviceCall& call_;
  std::lock_guard<Mutex> lock_;
  Event copied_[2] = {Event(call_.context().device_id()), Event(call_.context().device_id())};
  std::int64_t batches_ = 0;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<Staging> begin_staging(const DeviceCall& call, std::int64_t bytes) {
  return std::make_unique<PinnedStaging>(call, bytes);
}

}  // namespace ndrt::detail::cuda
