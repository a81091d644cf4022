#include <ndrt/ops/group_norm.h>
#include <ndrt/ops/layers.h>
#include <ndrt/ops/views.h>

#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "ops/moments/normalize.h"
#include "ops/moments/variance.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

void check_eps(double eps) {
  if (!(eps >= 0)) fail(ErrorKind::value, "expected an eps of 0 or more, got {}", eps);
}

/// `gamma` and `beta` have an entry for each position along `axis`.
void check_standardize(const NDArray& x, const NDArray& gamma, const NDArray& beta, int axis, double eps) {
  require_floating(x.dtype());
  check_eps(eps);
  const Shape line{x.shape()[axis]};
  if (!match_shape(gamma, line) || !match_shape(beta, line)) {
    fail(ErrorKind::value, "expected gamma and beta of shape {} for axis {} of shape {}, got {} and {}", line, axis,
         x.shape(), gamma.shape(), beta.shape());
  }
}

/// Gives `x` mean 0 and variance 1 over the axes from `first` up to `end`.
NDArray standardize(const NDArray& x, const NDArray& gamma, const NDArray& beta, int first, int end, Affine affine,
                    double eps) {
  const RowShape rows = rows_between(x.shape(), first, end);
  return normalize(x, gamma, beta, {rows, affine, static_cast<double>(rows.length), eps});
}

constexpr InputDef kStandardizeInputs[] = {
    {.name = "data"}, {.name = "gamma", .parameter = true}, {.name = "beta", .parameter = true}};

NDArray layer_norm_forward(const NDArray& x, const NDArray& gamma, const NDArray& beta,
                           const LayerNormOptions& options) {
  const int axis = normalize_axis(options.axis, x.ndim());
  check_standardize(x, gamma, beta, axis, options.eps);
  return standardize(x, gamma, beta, axis, axis + 1, Affine::per_position, options.eps);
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
  check_standardize(x, gamma, beta, channels, options.eps);
  if (channels == x.ndim() - 1) return standardize(x, gamma, beta, 1, channels, Affine::per_row, options.eps);
  const auto with_channels_second = [&](const NDArray& data) {
    return standardize(data, gamma, beta, 2, x.ndim(), Affine::per_row, options.eps);
  };
  if (channels == 1) return with_channels_second(x);
  // MXNet's layer swaps them so too, which makes axis 1 that of the samples if the channels come first.
  return swapaxes(with_channels_second(swapaxes(x, 1, channels)), 1, channels).copy();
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

NDArray group_norm_forward(const NDArray& x, const NDArray& gamma, const NDArray& beta,
                           const GroupNormOptions& options) {
  require_floating(x.dtype());
  check_eps(options.eps);
  const std::int64_t groups = options.num_groups;
  if (x.ndim() < 2) fail(ErrorKind::value, "expected samples and channels, got shape {}", x.shape());
  if (groups < 1 || x.shape()[1] % groups != 0)
    fail(ErrorKind::value, "num_groups {} does not divide the channels of shape {}", groups, x.shape());
  if (!match_shape(gamma, {groups}) || !match_shape(beta, {groups})) {
    fail(ErrorKind::value, "expected gamma and beta with an entry for each of {} groups, got shapes {} and {}",
         groups, gamma.shape(), beta.shape());
  }
  const std::int64_t length = x.shape()[1] / groups * checked_size({x.shape().begin() + 2, x.shape().end()});
  const RowShape rows = rows_between({x.shape()[0], groups, length}, 2, 3);
  return normalize(x, gamma, beta, {rows, Affine::per_row, static_cast<double>(length), options.eps});
}

constexpr OpDef kGroupNorm = composite<group_norm_forward>({
    .name = "group_norm",
    .aliases = {"GroupNorm"},
    .doc = "Gives each group of channels of each sample mean 0 and variance 1, then multiplies by gamma and adds "
           "beta, which have an entry for each group.",
    .inputs = kStandardizeInputs,
    .options = describe_options<GroupNormOptions>(
        field<&GroupNormOptions::num_groups>("num_groups", "It divides the extent of axis 1."),
        field<&GroupNormOptions::eps>("eps", "Added to the variance.")),
});

NDArray l2_normalization_forward(const NDArray& x, const L2NormalizationOptions& options) {
  require_floating(x.dtype());
  check_eps(options.eps);
  const int first = options.mode == L2NormalizationMode::spatial ? 2 : 1;
  if (x.ndim() <= first) fail(ErrorKind::value, "expected {} axes or more, got shape {}", first + 1, x.shape());
  const int end = options.mode == L2NormalizationMode::channel ? 2 : x.ndim();
  return normalize(x, {}, {}, {.rows = rows_between(x.shape(), first, end), .eps = options.eps, .centres = false});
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

OpList normalization_ops() {
  return {&kLayerNorm, &kInstanceNorm, &kGroupNorm, &kL2Normalization, &variance_record()};
}

}  // namespace detail

NDArray layer_norm(const NDArray& x, const NDArray& gamma, const NDArray& beta, const LayerNormOptions& options) {
  return call_op(detail::kLayerNorm, {x, gamma, beta}, options);
}

NDArray instance_norm(const NDArray& x, const NDArray& gamma, const NDArray& beta,
                      const InstanceNormOptions& options) {
  return call_op(detail::kInstanceNorm, {x, gamma, beta}, options);
}

NDArray group_norm(const NDArray& x, const NDArray& gamma, const NDArray& beta, const GroupNormOptions& options) {
  return call_op(detail::kGroupNorm, {x, gamma, beta}, options);
}

NDArray l2_normalization(const NDArray& x, const L2NormalizationOptions& options) {
  return call_op(detail::kL2Normalization, {x}, options);
}

}  // namespace ndrt
