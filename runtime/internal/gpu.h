#pragma once

// All that the rest of ndrt knows of CUDA. cuda/ implements it; no_cuda.cpp does in a build without CUDA.

#include <ndrt/runtime/array_view.h>
#include <ndrt/runtime/devices.h>
#include <ndrt/runtime/execution.h>
#include <ndrt/runtime/reporter.h>

#include <string>

#include "runtime/internal/owner.h"
#include "runtime/internal/storage.h"

namespace ndrt::detail {

struct MemoryCounters;

namespace cuda {

/// Makes a device current, and restores the caller's context afterwards.
class DeviceSelection {
 public:
  DeviceSelection() = default;
  explicit DeviceSelection(int device) { select(device); }
  ~DeviceSelection() { restore(); }
  DeviceSelection(const DeviceSelection&) = delete;
  DeviceSelection& operator=(const DeviceSelection&) = delete;

  void select(int device);
  void restore() noexcept {
    if (has_changed_) set_previous();
  }

 private:
  void set_previous() noexcept;

  void* previous_ = nullptr;
  bool has_changed_ = false;
};

}  // namespace cuda

/// The right to queue work on a context; for the CPU it does nothing. For a GPU it starts CUDA if need be,
/// holds the gate that exit waits on, and selects the device until it ends. It throws after a fork, after a
/// kernel has crashed, and once the process has let go of the GPU.
class DeviceCall {
 public:
  explicit DeviceCall(Context context) : context_(context) {
    if (on_gpu()) enter();
  }
  ~DeviceCall() {
    if (on_gpu()) leave();
  }
  DeviceCall(const DeviceCall&) = delete;
  DeviceCall& operator=(const DeviceCall&) = delete;

  Context context() const { return context_; }
  bool on_gpu() const { return context_.is_gpu(); }
  cuda::Stream& stream() const { return *stream_; }
  StreamHandle stream_handle() const { return handle_; }
  /// The same, but never null, which in code that is built with per-thread default streams means another.
  StreamHandle stream_for_kernels() const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): cudaStreamLegacy, without CUDA's headers.
    return handle_ != nullptr ? handle_ : reinterpret_cast<StreamHandle>(1);
  }
  /// The graph that the stream is capturing, or null.
  cuda::Capture* capture() const { return capture_; }
  /// Throws if the stream is capturing, and leaves the capture as it was. `action` completes "cannot ...".
  void refuse_in_capture(const char* action) const {
    if (capture_ != nullptr) throw_in_capture(action);
  }

  /// Orders the work that follows after the last write to `storage`.
  void reads(Storage& storage) const {
    if (storage.sole_stream.load(std::memory_order_acquire) != stream_ || capture_ != nullptr)
      order(storage, false);
  }
  /// Orders the work that follows after all earlier use of `storage`.
  void writes(Storage& storage) const {
    if (storage.sole_stream.load(std::memory_order_acquire) != stream_ || capture_ != nullptr) order(storage, true);
  }

 private:
  void enter();
  void leave() noexcept;
  void order(Storage& storage, bool for_writing) const;
  [[noreturn]] static void throw_in_capture(const char* action);

  Context context_;
  cuda::Stream* stream_ = nullptr;
  StreamHandle handle_ = nullptr;
  cuda::Capture* capture_ = nullptr;
  cuda::DeviceSelection selection_;
  int previous_capture_mode_ = 0;
};

namespace cuda {

struct GpuCount {
  int count = 0;
  bool unusable = false;  ///< There is a GPU, though none is counted.
  std::string reason;     ///< Why the count is 0.
};

const GpuCount& gpu_count();

/// Throws unless `device` can run our kernels.
void probe(int device);
GpuInfo describe(const DeviceCall& call);

/// False once the GPU is lost to a fork, to a crash or to the exit.
bool takes_work();
bool lost_to_fork();
/// Whether the process is exiting, so that only shadows can be read.
bool has_shut_down();
/// The shadow of `storage`. Throws, with the reason, if it has none.
std::byte* shadow_of(const Storage& storage);

/// Sets the data, deleter and block of `storage` from the pool of the call's stream.
void allocate(const DeviceCall& call, Storage& storage, std::int64_t bytes);
MemoryCounters& memory_counters(int device);
/// What CUDA's own pool holds for us, beyond our blocks.
std::int64_t unused_pool_bytes(int device);
void empty_cache(const DeviceCall& call);

void set_bytes(const DeviceCall& call, void* device, int value, std::int64_t bytes);
/// From the host or another GPU. The source may change as soon as it returns, unless it is a GPU's.
void upload(const DeviceCall& call, void* device, const void* source, std::int64_t bytes);
/// Waits for the bytes.
void download(const DeviceCall& call, void* host, const void* device, std::int64_t bytes);
void copy_elements(StreamHandle stream, const ArrayView& destination, const ArrayView& source);

/// Waits for the call's stream. A crash that shows then is blamed on `culprit`, if one is named.
void synchronize(const DeviceCall& call, const char* culprit = nullptr);
/// release_owner for a GPU.
void release_later(Storage& storage, Owner* owner, Release moment) noexcept;
/// Lets go of what finished work and destroyed graphs were holding. It may run an embedder's deleters, and never
/// waits.
void collect_garbage() noexcept;
/// Throws unless the call's GPU can address `memory`.
void check_is_on_device(const DeviceCall& call, const void* memory);
/// The context whose memory this is. It does not start CUDA.
NDRT_API Context context_of_address(const void* memory);
/// Remembers an op's name for the report of a crash.
void note_launch(const char* op);

}  // namespace cuda
}  // namespace ndrt::detail
