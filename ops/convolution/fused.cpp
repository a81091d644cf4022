#include "ops/convolution/backend.h"

namespace ndrt::detail {

std::shared_ptr<const FusedConvolution> fuse_convolution(const FusedConvolutionSpec& spec) {
#if NDRT_WITH_CUDA
  if (spec.weight.context().is_gpu()) return fuse_convolution_on_gpu(spec);
#endif
  return fuse_convolution_on_cpu(spec);
}

}  // namespace ndrt::detail
