#pragma once

// Whether a build's kernels can run on a GPU, by CUDA's rules of compatibility.

#include <string>
#include <string_view>

namespace ndrt::detail {

/// Releases of CUDA are numbered as CUDA numbers them: 12.4 is 12040.
struct CudaBuild {
  int toolkit;
  std::string_view architectures;  ///< CMAKE_CUDA_ARCHITECTURES, with spaces between.

  /// Why a driver for that release of CUDA can run none of this build, or nothing.
  std::string problem_with_driver(int driver) const;
  /// Why a GPU such as sm_90 cannot run it under a driver that has no such problem, or nothing.
  std::string problem_with_gpu(int architecture, int driver) const;
};

}  // namespace ndrt::detail
