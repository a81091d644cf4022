#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/layers.h>

#include <cmath>

#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/internal/spread.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

void check_eps(double eps) {
  if (!(eps >= 0)) fail(ErrorKind::value, "expected an eps of 0 or more, got {}", eps);
}

/// Gives `x` mean 0 and variance 1 over `axes`. `gamma` and `beta` then scale and shift it along `axis`.
NDArray standardize(const NDArray& x, const NDArray& gamma, const NDArray& beta, const Axes& axes, int axis,
                    double eps) {
  require_floating(x.dtype());
  check_eps(eps);
  Shape line{x.shape()[axis]};
  if (!match_shape(gamma, line) || !match_shape(beta, line)) {
    fail(ErrorKind::value, "expected gamma and beta of shape {} for axis {} of shape {}, got {} and {}", line, axis,
         x.shape(), gamma.shape(), beta.shape());
  }
  line.resize(x.ndim() - axis, 1);
  const NDArray scaled = normalize(widened(x), axes, eps, true);
  return with_dtype(scaled * reshape_exactly(gamma, line) + reshape_exactly(beta, line), x.dtype());
}

constexpr InputDef kStandardizeInputs[] = {
    {.name = "data"}, {.name = "gamma", .parameter = true}, {.name = "beta", .parameter = true}};

NDArray layer_norm_forward(const NDArray& x, const NDArray& gamma, const NDArray& beta,
                           const LayerNormOptions& options) {
  const int axis = normalize_axis(options.axis, x.ndim());
  return standardize(x, gamma, beta, axis, axis, options.eps);
}

constexpr OpDef kLayerNorm = composite<layer_norm_forward>({
    .name = "layer_norm",
    .aliases = {"LayerNorm"},
    .doc = "Gives each line along an axis mean 0 and variance 1, then multiplies by gamma and adds beta.",
    .inputs = kStandardizeInputs,
    .options = describe_options<LayerNormOptions>(field<&LayerNormOptions::axis>("axis", "That axis."),
                                                  field<&LayerNormOptions::eps>("eps", "Added to the variance.")),
});

NDArray instance_norm_forward(const NDArray& x, const NDArray& gamma, const NDArray& beta,
                              const InstanceNormOptions& options) {
  if (x.ndim() < 3)
    fail(ErrorKind::value, "expected samples, channels and one axis or more, got shape {}", x.shape());
  const int channels = normalize_axis(options.axis, x.ndim());
  // As if the channels were swapped with axis 1, which is what MXNet's layer does.
  const int samples = channels == 0 ? 1 : 0;
  Axes others;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (axis != samples && axis != channels) others.push_back(axis);
  }
  return standardize(x, gamma, beta, others, channels, options.eps);
}

constexpr OpDef kInstanceNorm = composite<instance_norm_forward>({
    .name = "instance_norm",
    .aliases = {"InstanceNorm"},
    .doc = "Gives each channel of each sample mean 0 and variance 1, then multiplies by gamma and adds beta.",
    .inputs = kStandardizeInputs,
    .options = describe_options<InstanceNormOptions>(
        field<&InstanceNormOptions::eps>("eps", "Added to the variance."),
        field<&InstanceNormOptions::axis>("axis", "The axis of the channels.")),
});

NDArray l2_normalization_forward(const NDArray& data, const L2NormalizationOptions& options) {
  require_floating(data.dtype());
  check_eps(options.eps);
  const NDArray x = widened(data);
  const int first = options.mode == L2NormalizationMode::spatial ? 2 : 1;
  if (x.ndim() <= first) fail(ErrorKind::value, "expected {} axes or more, got shape {}", first + 1, x.shape());
  const int end = options.mode == L2NormalizationMode::channel ? 2 : x.ndim();
  Axes axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  // The root of the mean square always fits, where the norm may not.
  const auto count = static_cast<double>(checked_size({x.shape().begin() + first, x.shape().begin() + end}));
  return with_dtype(normalize(x, axes, options.eps / count, false) / std::sqrt(count), data.dtype());
}

constexpr OpDef kL2Normalization = composite<l2_normalization_forward>({
    .name = "l2_normalization",
    .aliases = {"L2Normalization"},
    .doc = "Divides data by its Euclidean norm over some axes.",
    .options = describe_options<L2NormalizationOptions>(
        field<&L2NormalizationOptions::eps>("eps", "Added under the root."),
        field<&L2NormalizationOptions::mode>("mode", "The axes: all but the first, axis 1, or all after axis 1.",
                                             {"instance", "channel", "spatial"})),
});

}  // namespace

OpList normalization_ops() { return {&kLayerNorm, &kInstanceNorm, &kL2Normalization}; }

}  // namespace detail

NDArray layer_norm(const NDArray& x, const NDArray& gamma, const NDArray& beta, const LayerNormOptions& options) {
  return call_op(detail::kLayerNorm, {x, gamma, beta}, options);
}

NDArray instance_norm(const NDArray& x, const NDArray& gamma, const NDArray& beta,
                      const InstanceNormOptions& options) {
  return call_op(detail::kInstanceNorm, {x, gamma, beta}, options);
}

NDArray l2_normalization(const NDArray& x, const L2NormalizationOptions& options) {
  return call_op(detail::kL2Normalization, {x}, options);
}

}  // namespace ndrt
