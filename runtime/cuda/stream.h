#pragma once

#include <cuda_runtime_api.h>

#include <thread>
#include <vector>

#include "runtime/cuda/lifetime.h"
#include "runtime/cuda/pool.h"
#include "runtime/internal/cuda/event.h"
#include "runtime/internal/gpu.h"

namespace ndrt::detail::cuda {

/// What ndrt keeps for one CUDA stream. It is never destroyed, though the CUDA stream may be.
class Stream {
 public:
  /// `handle` is null for the legacy stream. The device is current.
  Stream(int device, cudaStream_t handle);

  int device() const { return device_; }
  cudaStream_t handle() const { return handle_; }
  /// Whether `handle`, passed by the calling thread, means this stream.
  bool is_named_by(int device, cudaStream_t handle) const;

  /// The handle is valid between these two. The last `close` marks the end of our work on it.
  void open();
  void close() noexcept;

  /// An event after all the work queued so far. Null while the stream is capturing.
  std::shared_ptr<Event> mark();
  bool is_idle();
  bool is_capturing();
  /// Makes later work on this stream wait for all that is queued on `other`. A graph cannot wait for work outside
  /// itself, so `capture`, which is this stream's, limits that to work in the same graph.
  void wait_for(Stream& other, const Capture* capture);
  /// Makes later work on `waiter` wait for all that is queued here.
  void hold_back(cudaStream_t waiter);

  // These need state_mutex().
  FreeLists<Block> free_blocks;
  std::shared_ptr<CheckBatch> checks;  ///< The latest.

 private:
  // These need scope_mutex_.
  bool can_be_named() const { return handle_ == nullptr || open_scopes_ > 0; }
  /// No thread can name another's per-thread stream, but the legacy stream waits for all of them.
  cudaStream_t handle_for_this_thread() const { return is_named_by(device_, handle_) ? handle_ : nullptr; }
  bool renew_mark();

  int device_;
  cudaStream_t handle_;
  std::thread::id creator_ = std::this_thread::get_id();
  unsigned long long id_ = 0;  ///< CUDA's, which tells a new stream from a destroyed one at the same address.
  std::shared_ptr<Event> mark_;
  // An event that a graph has captured is of no use outside the graph, so captures use a separate event.
  std::unique_ptr<Event> captured_mark_;
  std::optional<unsigned long long> marked_capture_;
  Mutex scope_mutex_;
  int open_scopes_ = 0;
};

/// The stream of this name, made if it is new. Needs the gate. Starts CUDA on `device`.
Stream& find_stream(int device, cudaStream_t handle);

std::vector<Stream*> all_streams();

/// Whether a stream that is inside a scope is capturing a graph. Needs the gate.
bool any_stream_captures();

/// Waits until the memory that release_later holds can go back, and gives it back. Needs the gate.
void wait_for_releases();

}  // namespace ndrt::detail::cuda
