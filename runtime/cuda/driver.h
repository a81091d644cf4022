#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace ndrt::detail::cuda {

/// The calls of libcuda that CUDA's runtime lacks, or has only at the price of starting CUDA.
struct Driver {
  decltype(&cuDriverGetVersion) get_version;
  decltype(&cuInit) start;
  decltype(&cuDeviceGetCount) count_devices;
  decltype(&cuDeviceGet) get_device;
  decltype(&cuDeviceGetAttribute) get_attribute;
  decltype(&cuCtxGetCurrent) get_context;
  decltype(&cuCtxSetCurrent) set_context;
  decltype(&cuCtxGetDevice) get_context_device;
  decltype(&cuStreamGetCtx) get_stream_context;
  CUresult (*record_context)(CUcontext, CUevent);  ///< Null before driver 555.
};

/// Null if none is installed.
const Driver* driver();

/// The GPU that a stream belongs to. The thread has a context.
int device_of_stream(cudaStream_t stream);

}  // namespace ndrt::detail::cuda
