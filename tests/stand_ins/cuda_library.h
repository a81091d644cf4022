#pragma once

// A stand-in for CUDA with two GPUs, whose memory is the host's and whose work is done at once. It remembers which
// streams have waited for which, and so can tell when memory is freed under another stream's work.

#include <cuda_runtime_api.h>

#include <vector>

namespace ndrt::test::stand_in {

/// What a test may change before its first call. The stand-in for NVML reads it too.
struct Machine {
  int driver = 99000;
  std::vector<int> architectures = {NDRT_BUILT_ARCHITECTURE, NDRT_BUILT_ARCHITECTURE};  ///< By bus; at most two.
  bool has_nvml = true;
  int busy_device = -1;  ///< Another process has it to itself.
};

Machine& machine();
bool has_started();
/// As another library would.
void start_cuda();

bool has_context(int device);
/// The device of this thread's context, or -1.
int current_device();
/// Frees that were not ordered after every copy of their memory.
int early_frees();
/// What every later wait for a stream returns.
void fail_waits_with(cudaError_t status);

}  // namespace ndrt::test::stand_in
