#pragma once

#include <string>
#include <vector>

#include "runtime/internal/gpu.h"

namespace ndrt::detail::cuda {

/// `count` is that of the usable ones, which need not be the first.
struct VisibleGpus : GpuCount {
  /// For each GPU, by CUDA's number, why this build cannot use it, or nothing.
  std::vector<std::string> problems;
};

/// It follows CUDA_VISIBLE_DEVICES until CUDA has started. Each answer stays valid for good.
const VisibleGpus& visible_gpus();

}  // namespace ndrt::detail::cuda
