#include "ops/convolution/choice.h"

#include <algorithm>

#include "ops/convolution/gpu/weight_gradient.h"
#include "ops/convolution/winograd_passes.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

bool takes(const ConvolutionBackend* backend, ConvolutionPass pass, const ConvolutionShape& shape, DType dtype,
           Context context) {
  return backend != nullptr && (backend->takes_channels_last || !shape.channels_last) &&
         backend->workspace(pass, shape, dtype, context);
}

/// The vectors of oneDNN's depthwise kernels hold channels, which suits small images better than our rows do.
bool onednn_beats_depthwise(ConvolutionPass pass, const ConvolutionShape& shape) {
  return shape.spatial_axes == 2 && volume(shape.input) <= 512 && shape.filters == shape.groups &&
         std::ranges::max(shape.dilate) == 1 && (pass != ConvolutionPass::weight || shape.kernel[2] <= 3);
}

#if NDRT_WITH_CUDA
/// Without atomics or TF32, cuDNN is slow at strided data passes, and where a product has a short side.
bool float32_kernels_beat_cudnn(ConvolutionPass pass, const ConvolutionShape& shape) {
  if (pass == ConvolutionPass::weight) return true;
  const bool is_forward = pass == ConvolutionPass::forward;
  const std::int64_t channels = (is_forward ? shape.filters : shape.channels) / shape.groups;
  std::int64_t terms = (is_forward ? shape.channels : shape.filters) / shape.groups;
  for (int i = 0; i < 3; ++i) terms *= ceil_div(shape.kernel[i], is_forward ? 1 : shape.stride[i]);
  if (!is_forward && std::ranges::max(shape.stride) > 1) return true;
  return (terms <= 160 && channels <= 256) || (terms <= 600 && channels <= 40) || channels <= 16 ||
         (shape.groups > 1 && channels <= 40);
}

bool suits_channels_last_on_gpu(ConvolutionPass pass, ConvolutionShape shape, DType dtype, Context context,
                                bool is_so_already) {
  shape.channels_last = true;
  if (is_depthwise(shape))
    return is_so_already && takes(&depthwise_gather_on_gpu(), ConvolutionPass::data, shape, dtype, context);
  if (dtype == DType::float32 && float32_kernels_beat_cudnn(pass, shape)) return false;
  // The tensor cores want it. We transpose faster than cuDNN, and a gradient only once for its two passes.
  const bool pays_for_copies =
      itemsize(dtype) == 2 && volume(shape.kernel) > 1 && shape.channels % 8 == 0 && shape.filters % 8 == 0;
  return (is_so_already || pays_for_copies) && takes(cudnn_backend(), pass, shape, dtype, context);
}
#endif

}  // namespace

std::array<const ConvolutionBackend*, 4> backends_for(ConvolutionPass pass, const ConvolutionShape& shape,
                                                      [[maybe_unused]] Context context) {
  const bool is_weight = pass == ConvolutionPass::weight;
#if NDRT_WITH_CUDA
  if (context.is_gpu()) {
    const ConvolutionBackend* depthwise = is_weight ? &depthwise_weight_on_gpu() : &depthwise_gather_on_gpu();
    const ConvolutionBackend* float32 = is_weight ? &weight_gradient_backend() : &float32_gather_on_gpu();
    if (float32_kernels_beat_cudnn(pass, shape)) return {depthwise, &winograd_on_gpu(), float32, cudnn_backend()};
    return {depthwise, &winograd_on_gpu(), cudnn_backend(), float32};
  }
#endif
  if (onednn_beats_depthwise(pass, shape)) return {onednn_backend(), &depthwise_on_cpu()};
  return {&depthwise_on_cpu(), is_weight ? &winograd_weight_on_cpu() : &winograd_on_cpu(), onednn_backend()};
}

bool suits_channels_last(ConvolutionPass pass, ConvolutionShape shape, DType dtype, Context context,
                         bool is_so_already) {
#if NDRT_WITH_CUDA
  if (context.is_gpu()) return suits_channels_last_on_gpu(pass, shape, dtype, context, is_so_already);
#endif
  shape.channels_last = true;
  // Of depthwise convolutions, oneDNN has fast kernels only for those with two spatial axes and a filter to a
  // channel.
  if (is_depthwise(shape) && (shape.spatial_axes != 2 || shape.filters != shape.groups)) return false;
  return is_so_already && takes(onednn_backend(), pass, shape, widened(dtype), context);
}

}  // namespace ndrt::detail
