// Device selection and events, which need a few calls that CUDA's runtime lacks.

#include "runtime/cuda/driver.h"

#include "runtime/internal/cuda/event.h"
#include "runtime/internal/reentry.h"
#include "runtime/internal/shared_library.h"
#include "runtime/process/visible_gpus.h"

namespace ndrt::detail::cuda {

const Driver* driver() {
  return made_once([]() -> const Driver* {
    const SharedLibrary library{"libcuda.so.1"};
    static Driver found;
    library.find(found.record_context, "cuCtxRecordEvent");
    const bool usable =
        library.find(found.get_version, "cuDriverGetVersion") && library.find(found.start, "cuInit") &&
        library.find(found.count_devices, "cuDeviceGetCount") && library.find(found.get_device, "cuDeviceGet") &&
        library.find(found.get_attribute, "cuDeviceGetAttribute") &&
        library.find(found.get_context, "cuCtxGetCurrent") && library.find(found.set_context, "cuCtxSetCurrent") &&
        library.find(found.get_context_device, "cuCtxGetDevice") &&
        library.find(found.get_stream_context, "cuStreamGetCtx");
    return usable ? &found : nullptr;
  });
}

// cudaStreamGetDevice needs CUDA 12.8.
int device_of_stream(cudaStream_t stream) {
  CUcontext own = nullptr;
  CUcontext of_stream = nullptr;
  CUdevice device = 0;
  CUresult status = driver()->get_context(&own);
  if (status == CUDA_SUCCESS) status = driver()->get_stream_context(stream, &of_stream);
  if (status == CUDA_SUCCESS) {
    driver()->set_context(of_stream);
    status = driver()->get_context_device(&device);
    driver()->set_context(own);
  }
  check(static_cast<cudaError_t>(status), "looking at the stream");
  return device;
}

void DeviceSelection::select(int device) {
  if (visible_gpus().problems.size() == 1) return;
  // A thread that has no context must be left with none. cudaGetDevice would answer 0, and going back to that
  // would start GPU 0. The driver's call fails until CUDA has started.
  CUcontext previous = nullptr;
  int current = -1;
  if (driver()->get_context(&previous) == CUDA_SUCCESS && previous != nullptr)
    check(cudaGetDevice(&current), "selecting a GPU");
  if (current == device) return;
  check(cudaSetDevice(device), "selecting a GPU");
  previous_ = previous;
  has_changed_ = true;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the driver was loaded when the device was selected.
void DeviceSelection::set_previous() noexcept {
  has_changed_ = false;
  driver()->set_context(static_cast<CUcontext>(previous_));
}

// Any call of CUDA's runtime starts the current device, so each of these selects its own.

Event::~Event() {
  try {
    const DeviceSelection selection(device_);
    cudaEventDestroy(handle_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call reports a lost device.
  }
}

void Event::record_whole_device() const {
  check(cudaSetDevice(device_), "recording an event");  // A new thread has no context until then.
  if (driver()->record_context == nullptr) {
    // With the work done, the event has nothing to wait for.
    const RelaxedCaptureMode relaxed;
    return check(cudaDeviceSynchronize(), "waiting for the GPU");
  }
  CUcontext context = nullptr;
  CUresult status = driver()->get_context(&context);
  if (status == CUDA_SUCCESS) status = driver()->record_context(context, handle_);
  check(static_cast<cudaError_t>(status), "recording an event");
}

bool Event::has_happened() const {
  const DeviceSelection selection(device_);
  const RelaxedCaptureMode relaxed;
  const cudaError_t status = cudaEventQuery(handle_);
  if (status != cudaErrorNotReady) check(status, "waiting for the GPU");
  return status == cudaSuccess;
}

void Event::wait() const {
  const DeviceSelection selection(device_);
  const RelaxedCaptureMode relaxed;
  check(cudaEventSynchronize(handle_), "waiting for the GPU");
}

}  // namespace ndrt::detail::cuda
