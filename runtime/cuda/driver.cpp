#include "runtime/cuda/driver.h"

#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/gpu.h"
#include "runtime/internal/reentry.h"
#include "runtime/internal/shared_library.h"

namespace ndrt::detail::cuda {

const Driver& driver() {
  return made_once([] {
    const SharedLibrary library{"libcuda.so.1"};
    Driver found{};
    if (!library.find(found.get_context, "cuCtxGetCurrent") ||
        !library.find(found.set_context, "cuCtxSetCurrent") ||
        !library.find(found.record_context, "cuCtxRecordEvent")) {
      fail(ErrorKind::device, "the NVIDIA driver is too old for CUDA 13; update it");
    }
    return found;
  });
}

void DeviceSelection::select(int device) {
  if (gpu_count().count == 1) return;
  // A thread that has no context must be left with none. cudaGetDevice would answer 0, and going back to that
  // would start GPU 0. The driver's call fails until CUDA has started.
  CUcontext previous = nullptr;
  int current = -1;
  if (driver().get_context(&previous) == CUDA_SUCCESS && previous != nullptr)
    check(cudaGetDevice(&current), "selecting a GPU");
  if (current == device) return;
  check(cudaSetDevice(device), "selecting a GPU");
  previous_ = previous;
  has_changed_ = true;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the driver was loaded when the device was selected.
void DeviceSelection::set_previous() noexcept {
  has_changed_ = false;
  driver().set_context(static_cast<CUcontext>(previous_));
}

}  // namespace ndrt::detail::cuda
