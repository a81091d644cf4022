#pragma once

// Where a GPU's blocks come from: a pool of CUDA's, which splits, merges and remaps memory, and takes it back in
// stream order. Everything here needs the gate.

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdint>

namespace ndrt::inline v1::detail::cuda {

class DeviceMemory {
 public:
  /// Made at the first call, for which the device is current.
  static DeviceMemory& of(int device);
  /// Null until then.
  static DeviceMemory* find(int device);

  /// Null if there is no room. Outside a capture, the memory is ready in the order of `stream`.
  void* allocate(std::int64_t bytes, cudaStream_t stream, bool is_captured);
  /// The work that uses `memory` must be ahead on `stream`.
  void free(void* memory, cudaStream_t stream);
  /// For frees that wait for other streams, so that they hold up no work.
  cudaStream_t side_stream() const { return side_stream_; }

  /// How much CUDA may hold, in use or not, once anybody has waited for the GPU.
  void set_limit(std::int64_t bytes);
  /// Gives back what lies over the limit. The frees that this waits for must be about to finish.
  void trim();
  /// Waits for the frees, and gives back all that is unused.
  void empty();
  /// What CUDA holds unused, apart from the rest of one chunk, which it cannot give back.
  std::int64_t unused_bytes() const;

 private:
  explicit DeviceMemory(int device);

  std::int64_t attribute(cudaMemPoolAttr which) const;
  void trim_to(std::int64_t bytes);

  int device_;
  cudaMemPool_t pool_ = nullptr;  ///< Null where cudaMalloc serves.
  cudaStream_t side_stream_ = nullptr;
  std::int64_t total_bytes_ = 0;
  std::atomic<std::int64_t> limit_ = 0;
};

}  // namespace ndrt::inline v1::detail::cuda
