#pragma once

// Where a GPU's blocks come from. Large ones come from a pool of CUDA's, which splits, merges and remaps memory,
// and takes it back in stream order. It maps 32 MiB at a time, and a small array that lives long would hold on to
// all of that, so small blocks come from cudaMalloc. Everything here needs the gate, and the device to be current.

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdint>

namespace ndrt::detail::cuda {

struct Allocation {
  void* memory = nullptr;
  std::int64_t bytes = 0;
  bool is_pooled = false;
};

class DeviceMemory {
 public:
  /// Made at the first call.
  static DeviceMemory& of(int device);
  /// Null until then.
  static DeviceMemory* find(int device);

  /// The result's memory is null if there is no room. Outside a capture, the memory is ready in the order of
  /// `stream`.
  Allocation allocate(std::int64_t bytes, cudaStream_t stream, bool is_captured);
  /// All work that uses the allocation must already be ordered before `stream`'s next.
  void free(const Allocation& allocation, cudaStream_t stream);
  /// For frees that wait for other streams, so that they hold up no work.
  cudaStream_t side_stream() const { return side_stream_; }

  /// Up to this size, blocks come from cudaMalloc. It rises once live arrays are seen to hold on to many chunks.
  std::int64_t most_small_bytes() const { return is_scattered_ ? 16 << 20 : 1 << 20; }
  void forget_scatter() { is_scattered_ = false; }

  /// All that is held, in use or not.
  std::int64_t held_bytes() const { return attribute(cudaMemPoolAttrReservedMemCurrent) + unpooled_bytes_; }
  /// What CUDA's pool holds unused, apart from the rest of one chunk, which it cannot give back.
  std::int64_t unused_bytes() const;
  /// How much may be held. CUDA gives back what is unused beyond that whenever anybody waits for the GPU.
  void set_limit(std::int64_t bytes);
  /// Waits for the frees on the side stream, and gives back what is unused beyond `bytes`.
  void trim_to(std::int64_t bytes);

 private:
  explicit DeviceMemory(int device);

  std::int64_t attribute(cudaMemPoolAttr which) const;
  cudaError_t allocate_from_pool(Allocation& allocation, cudaStream_t stream);

  cudaMemPool_t pool_ = nullptr;  ///< Null where cudaMalloc serves every size.
  cudaStream_t side_stream_ = nullptr;
  std::int64_t total_bytes_ = 0;
  std::atomic<std::int64_t> unpooled_bytes_ = 0;
  std::atomic<std::int64_t> pool_limit_ = 0;
  std::atomic<bool> is_scattered_ = false;
};

}  // namespace ndrt::detail::cuda
