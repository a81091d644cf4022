#include "runtime/internal/cuda/event.h"

#include "runtime/cuda/driver.h"

namespace ndrt::detail::cuda {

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
  CUcontext context = nullptr;
  CUresult status = driver().get_context(&context);
  if (status == CUDA_SUCCESS) status = driver().record_context(context, handle_);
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
