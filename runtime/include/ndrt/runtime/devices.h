#pragma once

#include <ndrt/runtime/config.h>

#include <cstdint>
#include <string>

namespace ndrt {

struct GpuInfo {
  std::string name;
  int architecture = 0;  ///< 90 for sm_90.
  std::int64_t free_bytes = 0;
  std::int64_t total_bytes = 0;
};

/// Starts CUDA. Throws, with the reason, if there is no such GPU or it cannot run ndrt's kernels.
NDRT_API GpuInfo gpu_info(int device_id = 0);

/// The version, how it was built, and a line for each device or the reason why there is no GPU.
NDRT_API std::string describe_installation();

}  // namespace ndrt
