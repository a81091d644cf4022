#include "ops/convolution/backend.h"

namespace ndrt::detail {

const ConvolutionBackend* onednn_backend() { return nullptr; }
std::shared_ptr<const FusedConvolution> fuse_convolution_on_cpu(const FusedConvolutionSpec&) { return nullptr; }

}  // namespace ndrt::detail
