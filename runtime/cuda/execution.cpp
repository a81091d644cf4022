// Each thread's current streams, the order of work between streams, and waiting for it.

#include <algorithm>

#include "runtime/cuda/capture.h"
#include "runtime/cuda/check_batch.h"
#include "runtime/cuda/lifetime.h"
#include "runtime/cuda/stream.h"
#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

constinit std::atomic<cuda::Stream*> legacy_streams[cuda::kMaxDevices] = {};
constinit thread_local cuda::Stream* scoped_streams[cuda::kMaxDevices] = {};

/// Null if this process has not used the device.
cuda::Stream* known_current_stream(int device) {
  return scoped_streams[device] != nullptr ? scoped_streams[device]
                                           : legacy_streams[device].load(std::memory_order_acquire);
}

void throw_unread_error(const std::function<bool(const cuda::CheckBatch&, int)>& selects) {
  const std::lock_guard lock(cuda::state_mutex());
  if (const std::optional<Error> error = cuda::take_unread_error(selects)) throw ReportedError(*error);
}

int exchange_capture_mode(int wanted) {
  auto mode = static_cast<cudaStreamCaptureMode>(wanted);
  cudaThreadExchangeStreamCaptureMode(&mode);
  return mode;
}

}  // namespace

void DeviceCall::enter() {
  cuda::GatePass pass;
  cuda::throw_if_faulted();
  const int device = context_.device_id();
  stream_ = known_current_stream(device);
  if (stream_ == nullptr) legacy_streams[device] = stream_ = &cuda::find_stream(device, nullptr);
  handle_ = stream_->handle();
  selection_.select(device);
  if (handle_ != nullptr) capture_ = cuda::capture_on(handle_);
  // Our pool and cuBLAS may allocate as they warm up, which the graph does not depend on being replayed.
  if (capture_ != nullptr) previous_capture_mode_ = exchange_capture_mode(cudaStreamCaptureModeRelaxed);
  pass.keep_gate();
}

void DeviceCall::leave() noexcept {
  if (capture_ != nullptr) exchange_capture_mode(previous_capture_mode_);
  selection_.restore();
  cuda::leave_gate();
}

void DeviceCall::order(Storage& storage, bool for_writing) const {
  if (!storage.context.is_gpu()) return;
  const std::lock_guard lock(cuda::state_mutex());
  if (capture_ != nullptr) {
    if (storage.made_in != capture_) capture_->borrowed.insert(storage.self.lock());
    storage.is_written_by_graph |= for_writing;
    // A captured read has not waited for the writer, so it must not count as having done so.
    if (!for_writing) return storage.writer == stream_ ? void() : stream_->wait_for(*storage.writer, capture_);
  }
  const bool is_reader = std::ranges::count(storage.readers, stream_) != 0;
  // The writer's stream may have read the storage since, so a write waits for that stream again.
  const bool has_waited = is_reader && !for_writing && !storage.is_written_by_graph;
  if (storage.writer != stream_ && !has_waited) stream_->wait_for(*storage.writer, capture_);
  if (for_writing) {
    for (cuda::Stream* reader : storage.readers) {
      if (reader != stream_) stream_->wait_for(*reader, capture_);
    }
    storage.readers.clear();
    storage.sole_stream = storage.writer = stream_;
  } else if (!is_reader && storage.writer != stream_) {
    storage.readers.push_back(stream_);
    storage.sole_stream = nullptr;
  }
}

void cuda::synchronize(const DeviceCall& call, const char* culprit) {
  call.refuse_in_capture("wait for the GPU");
  const RelaxedCaptureMode relaxed;
  const cudaError_t status = cudaStreamSynchronize(call.stream_handle());
  if (status != cudaSuccess) throw_cuda_error(status, "waiting for the GPU", culprit);
  collect_garbage();
  trim_pool(call.stream());
}

void cuda::check_is_on_device(const DeviceCall& call, const void* memory) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, memory), "looking up an address");
  const bool elsewhere = attributes.type == cudaMemoryTypeDevice && attributes.device != call.context().device_id();
  if (attributes.type == cudaMemoryTypeUnregistered || elsewhere)
    fail(ErrorKind::value, "{} is not memory of {}", memory, call.context());
}

}  // namespace detail

StreamScope::StreamScope(Context context, StreamHandle stream) {
  if (!context.is_gpu()) return;
  const detail::DeviceCall call(context);
  detail::cuda::Stream& found = detail::cuda::find_stream(context.device_id(), stream);
  found.open();
  stream_ = &found;
  previous_ = std::exchange(detail::scoped_streams[context.device_id()], stream_);
}

StreamScope::~StreamScope() {
  if (stream_ == nullptr) return;
  detail::scoped_streams[stream_->device()] = previous_;
  stream_->close();
}

StreamHandle current_stream(Context context) {
  const detail::cuda::Stream* stream = context.is_gpu() ? detail::scoped_streams[context.device_id()] : nullptr;
  return stream == nullptr ? nullptr : stream->handle();
}

void waitall() {
  if (detail::cuda::lost_to_fork()) return;
  detail::cuda::throw_if_faulted();
  const std::vector<detail::cuda::Stream*> streams = detail::cuda::all_streams();
  if (!detail::cuda::has_shut_down()) {
    const detail::cuda::GatePass pass;
    for (const detail::cuda::Stream* own : detail::scoped_streams) {
      if (own != nullptr) detail::DeviceCall(gpu(own->device())).refuse_in_capture("wait for the GPU");
    }
    for (detail::cuda::Stream* stream : streams) {
      std::unique_lock lock(detail::cuda::state_mutex());
      detail::cuda::close_checks_of(*stream);
      lock.unlock();
      if (const auto mark = stream->mark()) mark->wait();
    }
    detail::cuda::wait_for_releases();
    for (detail::cuda::Stream* stream : streams) {
      if (stream->handle() == nullptr) detail::cuda::trim_pool(*stream);
    }
    const std::lock_guard lock(detail::cuda::state_mutex());
    detail::cuda::poll_checks();
  }
  detail::throw_unread_error([](const auto&, int) { return true; });
}

void check_errors() {
  if (detail::cuda::lost_to_fork()) return;
  detail::cuda::throw_if_faulted();
  detail::throw_unread_error([](const detail::cuda::CheckBatch& batch, int) {
    return batch.stream == detail::known_current_stream(batch.stream->device());
  });
}

}  // namespace ndrt
