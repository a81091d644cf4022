#include "ops/convolution/gpu/two_passes.h"

#include "ops/convolution/gpu/limits.h"
#include "ops/convolution/passes.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::detail::fused {

TwoPasses::TwoPasses(FusedConvolutionSpec spec) : spec_(std::move(spec)) {
  if (itemsize(spec_.weight.dtype()) == 2) spec_.weight = laid_out({.channels_last = true}, spec_.weight.detach());
}

std::optional<ConvolutionShape> TwoPasses::shape_for(const NDArray& x, const NDArray& residual,
                                                     const NDArray& out) const {
  const NDArray& weight = spec_.weight;
  const auto is_fit = [&](const NDArray& array) {
    return array.ndim() == weight.ndim() && array.dtype() == weight.dtype() &&
           array.context() == weight.context() && array.size() > 0 && !view_of(array).is_placeholder();
  };
  if (!is_fit(x) || !is_fit(out) || (residual.defined() && (!is_fit(residual) || residual.shape() != out.shape())))
    return std::nullopt;
  ConvolutionShape shape{.spatial_axes = weight.ndim() - 2,
                         .batch = x.shape()[0],
                         .channels = x.shape()[1],
                         .filters = weight.shape()[0],
                         .groups = spec_.options.num_group};
  if (shape.channels != weight.shape()[1] * shape.groups) return std::nullopt;
  for (int i = 0; i < 3; ++i) {
    const int axis = i - (3 - shape.spatial_axes);
    const auto entry = [&](const Shape& entries, int first, std::int64_t fallback) {
      return axis < 0 || entries.empty() ? fallback : entries[first + axis];
    };
    shape.input[i] = entry(x.shape(), 2, 1);
    shape.kernel[i] = entry(weight.shape(), 2, 1);
    shape.stride[i] = entry(spec_.options.stride, 0, 1);
    shape.dilate[i] = entry(spec_.options.dilate, 0, 1);
    shape.pad[i] = entry(spec_.options.pad, 0, 0);
    if (!has_small_coordinates(shape)) return std::nullopt;
    const std::int64_t room = shape.input[i] + 2 * shape.pad[i] - shape.dilate[i] * (shape.kernel[i] - 1) - 1;
    if (room < 0) return std::nullopt;
    shape.output[i] = room / shape.stride[i] + 1;
  }
  return shape;
}

bool TwoPasses::has_engine(ConvolutionShape shape) const {
  const NDArray& weight = spec_.weight;
  shape.channels_last = true;
  return itemsize(weight.dtype()) == 2 && cudnn_backend() != nullptr &&
         cudnn_backend()->workspace(ConvolutionPass::forward, shape, weight.dtype(), weight.context());
}

void TwoPasses::run(const NDArray& x, const NDArray& residual, const NDArray& out) const {
  NDArray sums;
  if (std::optional<ConvolutionShape> shape = shape_for(x, residual, out); shape && has_engine(*shape)) {
    shape->channels_last = true;
    sums = run_pass(ConvolutionPass::forward, *shape, laid_out(*shape, x), spec_.weight);
  } else {
    sums = convolution(x, spec_.weight, {}, spec_.options);
  }
  scale_channels(sums, spec_.scale, spec_.bias, residual, spec_.epilogue, out);
}

}  // namespace ndrt::detail::fused
