#include "runtime/src/cuda/event.h"

#include <cuda.h>

#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail::cuda {
namespace {

template <class Function>
Function* driver_function(const char* name) {
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, 13000, cudaEnableDefault), "asking the driver");
  if (address == nullptr) fail(ErrorKind::device, "the NVIDIA driver lacks {}; update it", name);
  return reinterpret_cast<Function*>(address);
}

}  // namespace

void Event::record_whole_device() const {
  // CUDA 13.0's runtime has no call for this.
  static auto* const current_context = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  static auto* const record_context = driver_function<decltype(cuCtxRecordEvent)>("cuCtxRecordEvent");
  int device = 0;
  check(cudaGetDevice(&device), "recording an event");
  check(cudaSetDevice(device), "recording an event");  // A new thread has no context until then.
  CUcontext context = nullptr;
  CUresult status = current_context(&context);
  if (status == CUDA_SUCCESS) status = record_context(context, handle_);
  check(static_cast<cudaError_t>(status), "recording an event");
}

bool Event::has_happened() const {
  const RelaxedCaptureMode relaxed;
  const cudaError_t status = cudaEventQuery(handle_);
  if (status != cudaErrorNotReady) check(status, "waiting for the GPU");
  return status == cudaSuccess;
}

void Event::wait() const {
  const RelaxedCaptureMode relaxed;
  check(cudaEventSynchronize(handle_), "waiting for the GPU");
}

}  // namespace ndrt::inline v1::detail::cuda
