#include "runtime/cuda/stream.h"

#include "runtime/cuda/capture.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/lifetime.h"
#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/lifecycle.h"

namespace ndrt::detail::cuda {
namespace {

std::vector<Stream*>& streams() {
  static auto* const list = new std::vector<Stream*>;
  return *list;
}

}  // namespace

Stream::Stream(int device, cudaStream_t handle) : device_(device), handle_(handle) {
  const RelaxedCaptureMode relaxed;
  mark_ = std::make_shared<Event>(device);
  captured_mark_ = std::make_unique<Event>(device);
}

bool Stream::is_named_by(int device, cudaStream_t handle) const {
  return device == device_ && handle == handle_ &&
         (handle != cudaStreamPerThread || creator_ == std::this_thread::get_id());
}

void Stream::open() {
  const std::lock_guard lock(scope_mutex_);
  if (open_scopes_ == 0 && !CaptureState::of(handle_).is_capturing) {
    // The handle may be a new stream's at a destroyed one's address, whose work still uses our free blocks.
    unsigned long long id = 0;
    check(cudaStreamGetId(handle_, &id), "entering a StreamScope");
    if (id != id_) {
      if (const int device = device_of_stream(handle_); device != device_)
        fail(ErrorKind::value, "the stream belongs to gpu({}), so it cannot take the work of gpu({})", device,
             device_);
      mark_->hold_back(handle_);
    }
    id_ = id;
  }
  ++open_scopes_;
}

void Stream::close() noexcept {
  if (lost_to_fork()) return;
  if (const GatePass pass(std::nothrow); pass) {
    try {
      mark();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call reports a lost device.
    }
  } else {
    wait_for_rescue();  // The exit handler marks the stream itself, and needs the handle until it has.
  }
  const ReentrantGuard lock(scope_mutex_);
  --open_scopes_;
}

bool Stream::renew_mark() {
  if (!can_be_named()) return true;
  const DeviceSelection selection(device_);
  cudaStream_t handle = handle_for_this_thread();
  const CaptureState state = CaptureState::of(handle);
  if (state.graph != nullptr) {
    captured_mark_->record(handle);
    marked_capture_ = state.id;
  }
  if (state.is_capturing) return false;
  // Whoever holds the old mark waits for that work alone. On a busy stream, a moving mark might never be reached.
  if (mark_.use_count() > 1) mark_ = std::make_shared<Event>(device_);
  mark_->record(handle);
  return true;
}

std::shared_ptr<Event> Stream::mark() {
  const std::lock_guard lock(scope_mutex_);
  return renew_mark() ? mark_ : nullptr;
}

bool Stream::is_idle() {
  const std::lock_guard lock(scope_mutex_);
  if (!can_be_named()) return mark_->has_happened();
  const DeviceSelection selection(device_);
  const RelaxedCaptureMode relaxed;
  cudaStream_t handle = handle_for_this_thread();
  return !CaptureState::of(handle).is_capturing && cudaStreamQuery(handle) == cudaSuccess;
}

bool Stream::is_capturing() {
  const std::lock_guard lock(scope_mutex_);
  if (!can_be_named()) return false;
  const DeviceSelection selection(device_);
  return CaptureState::of(handle_for_this_thread()).is_capturing;
}

void Stream::hold_back(cudaStream_t waiter) {
  const std::lock_guard lock(scope_mutex_);
  renew_mark();
  mark_->hold_back(waiter);
}

void Stream::wait_for(Stream& other, const Capture* capture) {
  if (capture == nullptr) return other.hold_back(handle_);
  const std::lock_guard lock(other.scope_mutex_);
  other.renew_mark();
  if (other.marked_capture_ == capture->id) other.captured_mark_->hold_back(handle_);
}

Stream& find_stream(int device, cudaStream_t handle) {
  if (handle == cudaStreamLegacy) handle = nullptr;
  const DeviceSelection selection(device);
  // This builds the device's context, whose exit handlers must run after ours: so ours moves ahead below.
  check(cudaSetDevice(device), "starting CUDA");
  note_cuda_started();
  const std::lock_guard lock(state_mutex());
  for (Stream* stream : streams()) {
    if (stream->is_named_by(device, handle)) return *stream;
  }
  if (handle == nullptr) run_earlier_at_exit(ExitStep::cuda);
  return *streams().emplace_back(new Stream(device, handle));
}

// Destructors call it, so it makes no copy of the list, which only grows.
bool any_stream_captures() {
  for (std::size_t i = 0;; ++i) {
    std::unique_lock lock(state_mutex());
    if (i == streams().size()) return false;
    Stream* stream = streams()[i];
    lock.unlock();
    if (stream->is_capturing()) return true;
  }
}

std::vector<Stream*> all_streams() {
  const std::lock_guard lock(state_mutex());
  return streams();
}

}  // namespace ndrt::detail::cuda
