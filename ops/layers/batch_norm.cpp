#include <ndrt/ops/autograd.h>
#include <ndrt/ops/batch_norm.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>

#include "ops/core/families.h"
#include "ops/internal/contexts.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/layers/scale_channels.h"
#include "ops/moments/normalize_backward.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

enum Input : std::size_t { kData, kGamma, kBeta, kMean, kVariance };

struct BatchNormAttrs : BatchNormOptions {
  bool output_mean_var = false;
  bool cudnn_off = false;
  std::optional<double> min_calib_range;
  std::optional<double> max_calib_range;
};

/// A row for each channel.
RowShape rows_of_channels(const Shape& shape, int axis) {
  const RowShape empty{.outer = shape[axis], .length = 0};
  // With one axis kept, there always are such rows.
  return checked_size(shape) == 0 ? empty : rows_over(shape, ~AxisSet().set(axis)).value_or(empty);
}

struct FixedOptions {
  int axis = 1;
  double eps = 0;
};

template <class Real>
struct ScaleAndShift {
  ScaleAndShift(Workspace& workspace, std::int64_t channels)
      : scale(workspace.take<Real>(channels)), shift(workspace.take<Real>(channels)) {}

  Real* scale;
  Real* shift;
};

void infer_fixed(Inference& call) {
  const ArrayView& x = call.input(kData);
  const std::int64_t channels = call.input(kBeta).size();
  for (const std::size_t input : {kGamma, kBeta, kMean, kVariance}) {
    if (call.has_input(input) && call.input(input).dtype() != x.dtype()) call.convert(input, widened(x.dtype()));
  }
  call.output(x.shape(), x.dtype());
  call.workspace(Workspace::bytes_for<ScaleAndShift<double>>(channels));
  if (call.is_recorded()) call.saved_output({channels, 4}, widened(x.dtype()));
}

void run_fixed(const KernelCall& call) {
  if (call.output().size() == 0) return;
  const auto& options = call.options<FixedOptions>();
  const std::int64_t channels = call.input(kBeta).size();
  visit_real(call.output().dtype(), [&]<class Real>(Real) {
    Workspace workspace(call.workspace());
    const ScaleAndShift<Real> tables(workspace, channels);
    const auto floats = [&](Input i) { return call.has_input(i) ? Floats<Real>(call.input(i)) : Floats<Real>(); };
    const FoldStatistics<Real> fold{
        floats(kGamma),
        floats(kBeta),
        floats(kMean),
        floats(kVariance),
        static_cast<Real>(options.eps),
        tables.scale,
        tables.shift,
        call.num_outputs() > 1 ? reinterpret_cast<Standardizer<Real>*>(address(call.output(1))) : nullptr};
#if NDRT_WITH_CUDA
    if (call.context().is_gpu()) fold_statistics_on_gpu(call, channels, fold);
#endif
    for (std::int64_t i = 0; !call.context().is_gpu() && i < channels; ++i) fold(i);
    run_channel_scaling(call,
                        {call.output(),
                         call.input(kData),
                         nullptr,
                         options.axis,
                         {reinterpret_cast<std::byte*>(tables.scale), reinterpret_cast<std::byte*>(tables.shift)},
                         {}});
  });
}

void fixed_gradient(Backward& call) {
  const Shape& shape = call.input_shape(kData);
  const int axis = call.options<FixedOptions>().axis;
  if (call.needs_grad(kGamma) || call.needs_grad(kBeta) || checked_size(shape) == 0) {
    // Statistics that do not depend on the data are those of a batch without end.
    return normalize_gradient(call, {rows_of_channels(shape, axis), Affine::per_row, math::kInfinity<double>});
  }
  const NDArray factor = call.output(1)[{Slice{}, 2}];
  Shape line{shape[axis]};
  line.resize(shape.size() - axis, 1);
  call.set_grad(kData, call.output_grad() *
                           reshape_exactly(call.has_input(kGamma) ? factor * call.input(kGamma) : factor, line));
}

/// With the moving statistics.
constexpr OpDef kFixedBatchNorm = {
    .name = "fixed_batch_norm",
    .inputs = {{.name = "data", .saved = true},
               {.name = "gamma", .optional = true, .dense = true, .saved = true},
               {.name = "beta", .dense = true},
               {.name = "moving_mean", .dense = true},
               {.name = "moving_var", .dense = true}},
    .options = describe_options<FixedOptions>(),
    .infer = infer_fixed,
    .cpu = run_fixed,
    .gpu = run_fixed,
    .gradient = fixed_gradient,
    .error_name = "batch_norm",
};

void check_batch_norm(const Forward& call, int axis, const BatchNormAttrs& attrs) {
  const NDArray& x = call.input(kData);
  require_floating(x.dtype());
  if (!(attrs.eps >= 0)) fail(ErrorKind::value, "expected an eps of 0 or more, got {}", attrs.eps);
  if (!std::isfinite(attrs.momentum)) fail(ErrorKind::value, "expected a finite momentum, got {}", attrs.momentum);
  const Shape line{x.shape()[axis]};
  constexpr const char* kNames[] = {"data", "gamma", "beta", "moving_mean", "moving_var"};
  for (const Input input : {kGamma, kBeta, kMean, kVariance}) {
    if (!call.match_shape(input, line)) {
      fail(ErrorKind::value, "expected {} of shape {} for axis {} of shape {}, got {}", kNames[input], line, axis,
           x.shape(), call.input(input).shape());
    }
    if (input >= kMean) require_floating(call.input(input).dtype());
  }
  if (!can_mix(call.input(kGamma).context(), x.context())) {
    fail(ErrorKind::value, "'data' is on {} but 'gamma' is on {}; move one with as_in_context", x.context(),
         call.input(kGamma).context());
  }
}

/// The mean and the variance of each channel.
std::pair<NDArray, NDArray> batch_statistics(const NDArray& data, int axis) {
  // A further axis leaves something to reduce where the channels are the only one.
  Shape shape = data.shape();
  shape.push_back(1);
  const NDArray x = reshape_exactly(widened(data.detach()), shape);
  Axes others;
  for (int other = 0; other < x.ndim(); ++other) {
    if (other != axis) others.push_back(other);
  }
  return {mean(x, others), var(x, others)};
}

std::vector<NDArray> batch_norm_forward(const Forward& call) {
  const auto& attrs = call.options<BatchNormAttrs>();
  const NDArray& x = call.input(kData);
  const int axis = normalize_axis(attrs.axis, x.ndim());
  check_batch_norm(call, axis, attrs);
  const NDArray gamma = attrs.fix_gamma ? NDArray() : call.input(kGamma);
  const NDArray& beta = call.input(kBeta);
  const NDArray& moving_mean = call.input(kMean);
  const NDArray& moving_var = call.input(kVariance);
  const bool uses_batch = !attrs.use_global_stats && autograd::is_training();
  const RowShape rows = rows_of_channels(x.shape(), axis);
  const NDArray y = uses_batch ? normalize(x, gamma, beta,
                                           {.rows = rows,
                                            .affine = Affine::per_row,
                                            .divisor = static_cast<double>(rows.row_size()),
                                            .eps = attrs.eps,
                                            .momentum = attrs.momentum},
                                           moving_mean, moving_var)
                               : call_op(kFixedBatchNorm, {x, gamma, beta, moving_mean, moving_var},
                                         FixedOptions{axis, attrs.eps});
  if (!attrs.output_mean_var) return {y};
  const auto [centre, variance] = uses_batch ? batch_statistics(x, axis) : std::pair(moving_mean, moving_var);
  const DType dtype = widened(x.dtype());
  return {y, centre.astype(dtype), rsqrt(with_dtype(variance, dtype) + attrs.eps)};
}

template <auto Member>
constexpr Field batch_norm_field(const char* name, const char* doc) {
  return field<Member, BatchNormAttrs>(name, doc);
}

constexpr OpDef kBatchNorm = {
    .name = "batch_norm",
    .aliases = {"BatchNorm"},
    .doc =
        "Standardizes each channel, then multiplies by gamma and adds beta. In training it uses the batch's mean "
        "and "
        "variance, and updates the moving ones. Otherwise it uses those.",
    .inputs = {{.name = "data"},
               {.name = "gamma", .parameter = true},
               {.name = "beta", .parameter = true},
               {.name = "moving_mean", .state = true, .parameter = true},
               {.name = "moving_var", .state = true, .parameter = true}},
    .options = describe_options<BatchNormAttrs>(
        batch_norm_field<&BatchNormOptions::eps>("eps", "Added to the variance."),
        batch_norm_field<&BatchNormOptions::momentum>("momentum",
                                                      "The share of a moving statistic that an update keeps."),
        batch_norm_field<&BatchNormOptions::fix_gamma>("fix_gamma", "Takes gamma to be 1, whatever it holds."),
        batch_norm_field<&BatchNormOptions::use_global_stats>("use_global_stats",
                                                              "Behaves in training as in inference."),
        batch_norm_field<&BatchNormAttrs::output_mean_var>(
            "output_mean_var", "Also gives the mean and 1 / sqrt(variance + eps), which have no gradient."),
        batch_norm_field<&BatchNormOptions::axis>("axis", "The axis of the channels."),
        batch_norm_field<&BatchNormAttrs::cudnn_off>("cudnn_off", "It changes nothing."),
        batch_norm_field<&BatchNormAttrs::min_calib_range>("min_calib_range",
                                                           "For quantizers. It changes nothing."),
        batch_norm_field<&BatchNormAttrs::max_calib_range>("max_calib_range",
                                                           "For quantizers. It changes nothing.")),
    .forward = batch_norm_forward,
    .several_outputs = true,
};

}  // namespace

OpList batch_norm_ops() { return {&kBatchNorm}; }

}  // namespace detail

NDArray batch_norm(const NDArray& x, const NDArray& gamma, const NDArray& beta, const NDArray& moving_mean,
                   const NDArray& moving_var, const BatchNormOptions& options) {
  return call_op(detail::kBatchNorm, {x, gamma, beta, moving_mean, moving_var}, detail::BatchNormAttrs{options});
}

}  // namespace ndrt
