// A stand-in for NVML, which lists the GPUs of the stand-in for CUDA.

#include <cstdio>

#include "tests/stand_ins/cuda_library.h"

using ndrt::test::stand_in::machine;

// NOLINTBEGIN(readability-identifier-naming): NVML's names.

extern "C" {

int nvmlInit_v2() { return machine().has_nvml ? 0 : 1; }
int nvmlShutdown() { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { return *count = machine().architectures.size(), 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, int** device) {
  return *device = &machine().architectures[index], 0;
}

int nvmlDeviceGetUUID(const int* device, char* uuid, unsigned length) {
  return std::snprintf(uuid, length, "GPU-%td", device - machine().architectures.data()), 0;
}

int nvmlDeviceGetCudaComputeCapability(const int* device, int* major, int* minor) {
  return *major = *device / 10, *minor = *device % 10, 0;
}

}  // extern "C"

// NOLINTEND(readability-identifier-naming)
