#pragma once

#include <cuda_runtime_api.h>

#include <thread>
#include <vector>

#include "runtime/src/cuda/event.h"
#include "runtime/src/cuda/pool.h"
#include "runtime/src/gpu.h"

namespace ndrt::inline v1::detail::cuda {

/// Makes a device current, and restores the caller's afterwards.
class DeviceSelection {
 public:
  explicit DeviceSelection(int device) : device_(device), previous_(select(device)) {}
  ~DeviceSelection() { restore(device_, previous_); }
  DeviceSelection(const DeviceSelection&) = delete;
  DeviceSelection& operator=(const DeviceSelection&) = delete;

  /// Returns the device that was current.
  static int select(int device);
  static void restore(int device, int previous) noexcept;

 private:
  int device_;
  int previous_;
};

/// What ndrt keeps for one CUDA stream. It is never destroyed, though the CUDA stream may be.
class Stream {
 public:
  /// `handle` is null for the legacy stream. The device is current.
  Stream(int device, cudaStream_t handle);

  int device() const { return device_; }
  cudaStream_t handle() const { return handle_; }
  StatusRecord* status() const { return status_; }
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

  // These need state_mutex().

  /// Moves a kernel's report, if there is one, from the status record to `pending`.
  void collect_report();
  std::optional<Error> pending;
  FreeLists<Block> free_blocks;
  FreeLists<Block> parked_blocks;  ///< Free, but a host's stream that we cannot name may still use them.
  std::int64_t parked_bytes = 0;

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
  // An event that a graph has captured is of no use outside it, so that has a mark of its own.
  std::unique_ptr<Event> captured_mark_;
  std::optional<unsigned long long> marked_capture_;
  StatusRecord* status_ = nullptr;
  std::mutex scope_mutex_;
  int open_scopes_ = 0;
};

/// The stream of this name, made if it is new. Needs the gate. Starts CUDA on `device`.
Stream& find_stream(int device, cudaStream_t handle);

std::vector<Stream*> all_streams();

/// Whether a stream that is inside a scope is capturing a graph. Needs the gate.
bool any_stream_captures();

/// Waits until the memory that release_later holds can go back, and gives it back. Needs the gate.
void wait_for_releases();

}  // namespace ndrt::inline v1::detail::cuda
