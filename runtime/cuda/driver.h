#pragma once

// The calls that CUDA's runtime lacks. None of them starts a device.

#include <cuda.h>

namespace ndrt::detail::cuda {

struct Driver {
  decltype(&cuCtxGetCurrent) get_context;
  decltype(&cuCtxSetCurrent) set_context;
  decltype(&cuCtxRecordEvent) record_context;
};

/// Throws if the driver is too old.
const Driver& driver();

}  // namespace ndrt::detail::cuda
