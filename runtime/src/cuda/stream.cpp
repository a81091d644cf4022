#include "runtime/src/cuda/stream.h"

#include "runtime/src/cuda/faults.h"
#include "runtime/src/cuda/lifetime.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail::cuda {
namespace {

std::vector<Stream*>& streams() {
  static auto* const list = new std::vector<Stream*>;
  return *list;
}

}  // namespace

int DeviceSelection::select(int device) {
  if (census().count == 1) return device;
  int previous = 0;
  check(cudaGetDevice(&previous), "starting CUDA");
  if (previous != device) check(cudaSetDevice(device), "selecting a GPU");
  return previous;
}

void DeviceSelection::restore(int device, int previous) noexcept {
  if (previous != device) cudaSetDevice(previous);
}

Stream::Stream(int device, cudaStream_t handle) : device_(device), handle_(handle) {
  check(cudaEventCreateWithFlags(&mark_, cudaEventDisableTiming), "starting CUDA");
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, sizeof(StatusRecord), cudaHostAllocMapped | cudaHostAllocPortable), "starting CUDA");
  status_ = new (memory) StatusRecord;
}

bool Stream::is_named_by(int device, cudaStream_t handle) const {
  return device == device_ && handle == handle_ &&
         (handle != cudaStreamPerThread || creator_ == std::this_thread::get_id());
}

void Stream::open() {
  const std::lock_guard lock(scope_mutex_);
  // The handle may be a new stream's at a destroyed one's address, whose work still uses our free blocks.
  if (open_scopes_ == 0) check(cudaStreamWaitEvent(handle_, mark_), "entering a StreamScope");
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
  const std::lock_guard lock(scope_mutex_);
  --open_scopes_;
}

void Stream::mark() {
  const std::lock_guard lock(scope_mutex_);
  if (handle_ != nullptr && open_scopes_ == 0) return;
  const DeviceSelection selection(device_);
  // No thread can name another's per-thread stream, but the legacy stream waits for all of them.
  check(cudaEventRecord(mark_, is_named_by(device_, handle_) ? handle_ : nullptr), "recording an event");
}

bool Stream::has_reached_mark() const {
  const cudaError_t status = cudaEventQuery(mark_);
  if (status != cudaErrorNotReady) check(status, "waiting for the GPU");
  return status == cudaSuccess;
}

void Stream::wait_for_mark() const { check(cudaEventSynchronize(mark_), "waiting for the GPU"); }

void Stream::wait_for(Stream& other) {
  other.mark();
  check(cudaStreamWaitEvent(handle_, other.mark_), "ordering two streams");
}

void Stream::collect_report() {
  std::optional<Error> report = take_report(*status_);
  if (!pending) pending = std::move(report);
}

Stream& find_stream(int device, cudaStream_t handle) {
  if (handle == cudaStreamLegacy) handle = nullptr;
  const DeviceSelection selection(device);
  // This builds the device's context, whose exit handlers must run after ours: hence a new one below.
  check(cudaSetDevice(device), "starting CUDA");
  note_cuda_started();
  const std::lock_guard lock(state_mutex());
  for (Stream* stream : streams()) {
    if (stream->is_named_by(device, handle)) return *stream;
  }
  if (handle == nullptr) renew_exit_handler();
  return *streams().emplace_back(new Stream(device, handle));
}

std::vector<Stream*> all_streams() {
  const std::lock_guard lock(state_mutex());
  return streams();
}

}  // namespace ndrt::inline v1::detail::cuda
