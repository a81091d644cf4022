#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/pooling.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/engine/windows/windows.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

struct PoolingAttrs : PoolingOptions {
  bool cudnn_off = false;
};

bool has_channels_last(const std::optional<std::string>& layout, const Shape& shape) {
  if (!layout || *layout == "None" || shape.size() < 3 || shape.size() > 5) return false;
  const std::string spatial = std::string("DHW").substr(5 - shape.size());
  if (*layout == "N" + spatial + "C") return true;
  if (*layout == "NC" + spatial) return false;
  fail(ErrorKind::value, "expected the layout 'NC{0}' or 'N{0}C' for shape {1}, got '{2}'", spatial, shape,
       *layout);
}

/// An entry for each axis, which is `least` if none is given.
Shape per_axis(Shape given, const char* name, std::size_t axes, std::int64_t least) {
  if (given.empty()) given.resize(axes, least);
  if (given.size() != axes || std::ranges::min(given) < least || std::ranges::max(given) > INT32_MAX) {
    fail(ErrorKind::value, "expected a {} of {} to 2^31 - 1 for each of {} spatial axes, got {}", name, least, axes,
         given);
  }
  return given;
}

void add_sliding_axes(Windows& windows, const Shape& extents, const PoolingOptions& options, Averaging averaging) {
  const std::size_t axes = extents.size();
  const bool is_same = options.pooling_convention == PoolingConvention::same;
  if (options.kernel.empty()) fail(ErrorKind::value, "expected a kernel, or global_pool");
  if (is_same && (axes != 1 || std::ranges::count(options.pad, 0) != std::ssize(options.pad))) {
    fail(ErrorKind::value, "the convention 'same' is for one spatial axis without a pad, got extents {} and pad {}",
         extents, options.pad);
  }
  const Shape kernel = per_axis(options.kernel, "kernel", axes, 1);
  const Shape stride = per_axis(options.stride, "stride", axes, 1);
  const Shape pad = per_axis(is_same ? Shape() : options.pad, "pad", axes, 0);
  Shape padded = extents;
  for (std::size_t k = 0; k < axes; ++k) padded[k] += 2 * pad[k];
  check_image(padded, "the padded data");
  Shape outputs;
  for (std::size_t k = 0; k < axes; ++k) {
    const std::int64_t room = padded[k] - (is_same ? 1 : kernel[k]);
    if (room < 0)
      fail(ErrorKind::value, "the kernel {} is larger than the padded data, of extents {}", kernel, padded);
    outputs.push_back(
        1 + (options.pooling_convention == PoolingConvention::full ? ceil_div(room, stride[k]) : room / stride[k]));
    windows.axes.push_back(WindowAxis::sliding(static_cast<int>(extents[k]), static_cast<int>(outputs[k]),
                                               static_cast<int>(kernel[k]), static_cast<int>(stride[k]),
                                               static_cast<int>(pad[k]), averaging));
  }
}

Windows pooling_windows(const Shape& shape, const Shape*, const PoolingAttrs& options) {
  Windows windows{.fold = options.pool_type == PoolType::max ? Fold::max : Fold::sum,
                  .channels_last = has_channels_last(options.layout, shape)};
  if (options.pool_type == PoolType::lp) {
    const std::int64_t power = options.p_value.value_or(0);
    if (power < 1 || power > 3)
      fail(ErrorKind::value, "'lp' needs a p_value of 1, 2 or 3, got {}", to_string(Attr(options.p_value)));
    windows.power = static_cast<int>(power);
    if (power > 1) windows.fold = Fold::power;
  }
  const Averaging averaging = options.pool_type != PoolType::avg         ? Averaging::none
                              : options.count_include_pad.value_or(true) ? Averaging::over_taps_and_padding
                                                                         : Averaging::over_taps;
  const Shape extents = spatial_extents(shape, windows.channels_last);
  if (!options.global_pool) {
    add_sliding_axes(windows, extents, options, averaging);
    return windows;
  }
  for (const std::int64_t extent : extents) {
    const auto whole = static_cast<int>(extent);
    windows.axes.push_back(WindowAxis::sliding(whole, 1, whole, 1, 0, averaging));
  }
  return windows;
}

template <auto Member>
constexpr Field pooling_field(const char* name, const char* doc, const decltype(Field::choices)& choices = {}) {
  return field<Member, PoolingAttrs>(name, doc, choices);
}

constexpr OpDef kPooling = window_op<PoolingAttrs, pooling_windows>({
    .name = "pooling",
    .aliases = {"Pooling"},
    .doc = "The highest, the mean, the sum or the p-th root of the sum of p-th powers in each window of an image.",
    .inputs = {{.name = "data", .saved = true}},
    .options = describe_options<PoolingAttrs>(
        pooling_field<&PoolingOptions::kernel>("kernel",
                                               "The window's extent on each of one to three spatial axes."),
        pooling_field<&PoolingOptions::pool_type>("pool_type", "What to compute.", {"max", "avg", "sum", "lp"}),
        pooling_field<&PoolingOptions::global_pool>("global_pool", "One window takes the whole image."),
        pooling_field<&PoolingAttrs::cudnn_off>("cudnn_off", "It changes nothing."),
        pooling_field<&PoolingOptions::pooling_convention>(
            "pooling_convention",
            "The windows that fit; one more if data is left over; or, on one axis, one for each stride.",
            {"valid", "full", "same"}),
        pooling_field<&PoolingOptions::stride>("stride", "The distance between windows; 1 if empty."),
        pooling_field<&PoolingOptions::pad>("pad", "How far windows may reach past each side; 0 if empty."),
        pooling_field<&PoolingOptions::p_value>("p_value", "For lp: 1, 2 or 3."),
        pooling_field<&PoolingOptions::count_include_pad>("count_include_pad",
                                                          "Whether avg counts the padding, as it does by default."),
        pooling_field<&PoolingOptions::layout>("layout",
                                               "NCW, NCHW or NCDHW, as by default, or NWC, NHWC or NDHWC.")),
});

Windows adaptive_windows(const Shape& shape, const Shape*, const Shape& output_size) {
  const Shape extents = spatial_extents(shape);
  Shape outputs = output_size;
  if (outputs.size() <= 1) outputs.resize(extents.size(), output_size.empty() ? 1 : output_size[0]);
  if (outputs.size() != extents.size())
    fail(ErrorKind::value, "expected an output_size of 1 or {} entries for shape {}, got {}", extents.size(), shape,
         outputs);
  check_image(outputs, "the result");
  Windows windows;
  for (std::size_t k = 0; k < extents.size(); ++k)
    windows.axes.push_back(WindowAxis::adaptive(static_cast<int>(extents[k]), static_cast<int>(outputs[k])));
  return windows;
}

constexpr OpDef kAdaptiveAvgPooling = window_op<Shape, adaptive_windows>({
    .name = "adaptive_avg_pooling",
    .aliases = {"AdaptiveAvgPooling2D"},
    .doc = "The means over windows that cover each of one to three spatial axes evenly.",
    .inputs = {{.name = "data"}},
    .options = one_option<Shape>("output_size", "The result's extent on each spatial axis, or on all; 1 if empty."),
});

struct LrnAttrs : LrnOptions {
  std::int64_t nsize = 0;
};

NDArray lrn_forward(const NDArray& data, const LrnAttrs& attrs) {
  require_floating(data.dtype());
  const Shape& shape = data.shape();
  if (shape.size() < 2) fail(ErrorKind::value, "expected samples and channels, got shape {}", shape);
  if (attrs.nsize < 1 || attrs.nsize % 2 == 0) fail(ErrorKind::value, "expected an odd nsize, got {}", attrs.nsize);
  if (data.size() == 0) return data.copy();
  const NDArray x = widened(data);
  // To the pool, the channels are the one spatial axis. A window that holds them all need be no wider.
  const std::int64_t reach = std::min(attrs.nsize / 2, shape[1]);
  const NDArray squares = reshape_exactly(square(x), {shape[0], shape[1], x.size() / shape[0] / shape[1]});
  const NDArray sums =
      pooling(squares, {.kernel = {2 * reach + 1}, .pool_type = PoolType::sum, .pad = {reach}, .layout = "NWC"});
  const NDArray base =
      reshape_exactly(sums, shape) * (attrs.alpha / static_cast<double>(attrs.nsize)) + attrs.knorm;
  if (attrs.beta != 0.75) return with_dtype(x * power(base, -attrs.beta), data.dtype());
  // Nearly every model has this exponent, and two roots are several times faster than a power.
  const NDArray inverse_root = rsqrt(base);
  return with_dtype(x * inverse_root * sqrt(inverse_root), data.dtype());
}

constexpr OpDef kLrn = composite<lrn_forward>({
    .name = "lrn",
    .aliases = {"LRN"},
    .doc = "data / (knorm + alpha / nsize * s)^beta, where s is the sum of the squares in the channels nearby.",
    .options = describe_options<LrnAttrs>(
        field<&LrnOptions::alpha, LrnAttrs>("alpha", "The weight of the mean square."),
        field<&LrnOptions::beta, LrnAttrs>("beta", "The exponent."),
        field<&LrnOptions::knorm, LrnAttrs>("knorm", "Added before the power."),
        required(field<&LrnAttrs::nsize>("nsize", "The odd number of channels in the sum."))),
});

}  // namespace

OpList pooling_ops() { return {&kPooling, &kAdaptiveAvgPooling, &kLrn}; }

}  // namespace detail

NDArray pooling(const NDArray& x, const PoolingOptions& options, const NDArray& out) {
  return call_op(detail::kPooling, {x}, detail::PoolingAttrs{options}, out);
}

NDArray adaptive_avg_pooling(const NDArray& x, const Shape& output_size, const NDArray& out) {
  return call_op(detail::kAdaptiveAvgPooling, {x}, output_size, out);
}

NDArray lrn(const NDArray& x, std::int64_t nsize, const LrnOptions& options) {
  return call_op(detail::kLrn, {x}, detail::LrnAttrs{options, nsize});
}

}  // namespace ndrt
