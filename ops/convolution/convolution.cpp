// The records of convolution and deconvolution: their attributes, their checks, and the passes that they run.

#include <ndrt/ops/reduce.h>

#include <algorithm>

#include "ops/convolution/passes.h"
#include "ops/core/families.h"
#include "ops/internal/convolution_call.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

using Spatial = ConvolutionShape::Spatial;

/// Of both ops. A convolution has no `adj` and no `target_shape`.
struct ConvolutionAttrs : DeconvolutionOptions {
  Shape kernel = {};
  Shape target_shape = {};
  std::optional<std::int64_t> num_filter = {};
  std::optional<bool> no_bias = {};
  std::optional<std::string> layout = {};
  std::optional<std::int64_t> workspace = {};
  std::optional<std::string> cudnn_tune = {};
  bool cudnn_off = false;

  /// MXNet's files spell an unset one.
  bool has_layout() const { return layout && *layout != "None"; }
  bool has_channels_last() const { return layout && layout->ends_with('C'); }
  bool has_target() const {
    return std::ranges::any_of(target_shape, [](std::int64_t extent) { return extent != 0; });
  }
  std::int64_t channels_of(const Shape& image) const { return has_channels_last() ? image.back() : image[1]; }
};

void check_data(const ConvolutionAttrs& attrs, const Shape& data) {
  if (data.size() < 3 || data.size() > 5) {
    fail(ErrorKind::value, "expected data with a batch axis, a channel axis and 1 to 3 spatial axes, got shape {}",
         data);
  }
  const std::string_view spatial = std::string_view("DHW").substr(5 - data.size());
  if (attrs.has_layout()) {
    const std::string first = "NC" + std::string(spatial);
    const std::string last = "N" + std::string(spatial) + "C";
    if (attrs.layout != first && attrs.layout != last) {
      fail(ErrorKind::value, "expected layout '{}' or '{}' for data of shape {}, got '{}'", first, last, data,
           attrs.layout.value_or(""));
    }
  }
  if (attrs.num_group < 1) fail(ErrorKind::value, "expected num_group of 1 or more, got {}", attrs.num_group);
  if (attrs.channels_of(data) % attrs.num_group != 0) {
    fail(ErrorKind::value, "num_group {} does not divide the {} channels of data of shape {}", attrs.num_group,
         attrs.channels_of(data), data);
  }
}

/// An attribute with an entry for each spatial axis, or with none for `least` on all.
Spatial per_axis(const char* name, const Shape& entries, std::size_t axes, std::int64_t least) {
  if (!entries.empty() && entries.size() != axes)
    fail(ErrorKind::value, "expected {} with an entry for each of {} spatial axes, got {}", name, axes, entries);
  if (std::ranges::any_of(entries, [&](std::int64_t entry) { return entry < least; }))
    fail(ErrorKind::value, "expected {} with entries of {} or more, got {}", name, least, entries);
  Spatial result{least, least, least};
  std::ranges::copy_backward(entries, result.end());
  return result;
}

void check_filters(const ConvolutionAttrs& attrs, std::int64_t filters) {
  if (filters < 0) fail(ErrorKind::value, "expected num_filter of 0 or more, got {}", filters);
  if (filters % attrs.num_group != 0)
    fail(ErrorKind::value, "num_group {} does not divide the {} filters", attrs.num_group, filters);
}

/// Checks the weight, and completes its unknown extents.
void match_weight(const ConvolutionAttrs& attrs, bool is_transposed, const Shape& data, const NDArray& weight) {
  per_axis("kernel", attrs.kernel, data.size() - 2, 1);
  check_filters(attrs, attrs.num_filter.value_or(0));
  const std::int64_t channels = attrs.channels_of(data);
  const std::int64_t filters_of_group = attrs.num_filter ? *attrs.num_filter / attrs.num_group : kUnknownExtent;
  Shape expected = attrs.kernel;
  expected.resize(data.size() - 2, kUnknownExtent);
  expected.insert(attrs.has_channels_last() ? expected.end() : expected.begin(),
                  is_transposed ? filters_of_group : channels / attrs.num_group);
  expected.insert(expected.begin(), is_transposed ? channels : attrs.num_filter.value_or(kUnknownExtent));
  if (match_shape(weight, expected)) return;
  std::vector<std::string> extents;
  for (const std::int64_t extent : expected) extents.push_back(extent < 0 ? "any" : fmt::to_string(extent));
  fail(ErrorKind::value, "expected a weight of shape ({}) for data of shape {} with num_group {}, got {}",
       fmt::join(extents, ", "), data, attrs.num_group, weight.shape());
}

Shape spatial_part(const ConvolutionAttrs& attrs, const Shape& shape) {
  return attrs.has_channels_last() ? Shape(shape.begin() + 1, shape.end() - 1)
                                   : Shape(shape.begin() + 2, shape.end());
}

/// How much of an axis a dilated kernel covers. Throws if a position on that axis could overflow.
std::int64_t reach_of(const ConvolutionShape& shape, int axis) {
  const auto real = [axis](const Spatial& entries) { return static_cast<double>(entries[axis]); };
  if (real(shape.dilate) * real(shape.kernel) + real(shape.stride) * (real(shape.output) + 1) + real(shape.pad) >
      0x1p60)
    fail(ErrorKind::value, "stride, dilate or pad is too large: positions would pass 2^60");
  return shape.dilate[axis] * (shape.kernel[axis] - 1) + 1;
}

void find_output(const ConvolutionAttrs& attrs, const Shape& data, ConvolutionShape& shape) {
  for (int axis = 3 - shape.spatial_axes; axis < 3; ++axis) {
    const std::int64_t reach = reach_of(shape, axis);
    const std::int64_t padded = shape.input[axis] + 2 * shape.pad[axis];
    if (reach > padded) {
      fail(ErrorKind::value,
           "the kernel covers {} positions on spatial axis {}, but data of shape {} with pad {} has {}", reach,
           axis + shape.spatial_axes - 3, data, attrs.pad, padded);
    }
    shape.output[axis] = (padded - reach) / shape.stride[axis] + 1;
  }
}

/// Finds the input of the convolution whose transpose this is.
void find_input(const ConvolutionAttrs& attrs, const Shape& data, ConvolutionShape& shape) {
  const bool has_target = attrs.has_target();
  const Spatial target = per_axis("target_shape", has_target ? attrs.target_shape : Shape(), shape.spatial_axes, 1);
  Spatial adj = per_axis("adj", has_target ? Shape() : attrs.adj, shape.spatial_axes, 0);
  for (int axis = 3 - shape.spatial_axes; axis < 3; ++axis) {
    const std::int64_t reach = reach_of(shape, axis);
    const std::int64_t whole = shape.stride[axis] * (shape.output[axis] - 1) + reach;
    if (has_target) {
      shape.pad[axis] = (whole - target[axis] + 1) / 2;
      adj[axis] = (whole - target[axis]) % 2;
      if (target[axis] > whole || adj[axis] >= shape.stride[axis]) {
        fail(ErrorKind::value, "no padding gives target_shape {}: spatial axis {} can be {}{}", attrs.target_shape,
             axis + shape.spatial_axes - 3, whole, shape.stride[axis] == 1 ? " less an even number" : " at most");
      }
    }
    if (adj[axis] >= shape.stride[axis])
      fail(ErrorKind::value, "expected each adj to be less than its stride, {}, got {}", shape.stride[axis],
           attrs.adj);
    shape.input[axis] = whole - 2 * shape.pad[axis] + adj[axis];
    if (shape.input[axis] < 1 || shape.output[axis] < 1) {
      fail(ErrorKind::value, "data of shape {} with pad {} leaves nothing of spatial axis {}", data, attrs.pad,
           axis + shape.spatial_axes - 3);
    }
  }
}

/// For a deconvolution, it is that of the convolution which takes the result to the data.
ConvolutionShape shape_of(const ConvolutionAttrs& attrs, bool is_transposed, const Shape& data,
                          const Shape& weight) {
  const std::size_t axes = data.size() - 2;
  ConvolutionShape shape{.spatial_axes = static_cast<int>(axes),
                         .batch = data[0],
                         .channels = 0,
                         .filters = weight[0],
                         .groups = attrs.num_group,
                         .input = {1, 1, 1},
                         .output = {1, 1, 1},
                         .kernel = per_axis("a kernel", spatial_part(attrs, weight), axes, 1),
                         .stride = per_axis("stride", attrs.stride, axes, 1),
                         .dilate = per_axis("dilate", attrs.dilate, axes, 1),
                         .pad = per_axis("pad", attrs.has_target() ? Shape() : attrs.pad, axes, 0)};
  if (__builtin_mul_overflow(attrs.channels_of(weight), attrs.num_group, &shape.channels))
    fail(ErrorKind::value, "num_group {} is too large", attrs.num_group);
  check_filters(attrs, shape.filters);
  std::ranges::copy_backward(spatial_part(attrs, data), (is_transposed ? shape.output : shape.input).end());
  is_transposed ? find_input(attrs, data, shape) : find_output(attrs, data, shape);
  return shape;
}

// Between the caller's order of axes and that of the passes.
NDArray for_passes(const ConvolutionAttrs& attrs, const NDArray& x) {
  return attrs.has_channels_last() ? with_channels_first(x) : x;
}
NDArray for_caller(const ConvolutionAttrs& attrs, const NDArray& x) {
  return attrs.has_channels_last() ? with_channels_last(x) : x;
}

NDArray convolve(const NDArray& data, const NDArray& weight, const NDArray& bias, const ConvolutionAttrs& attrs,
                 bool is_transposed) {
  check_data(attrs, data.shape());
  match_weight(attrs, is_transposed, data.shape(), weight);
  ConvolutionShape shape = shape_of(attrs, is_transposed, data.shape(), weight.shape());
  if (attrs.no_bias == bias.defined()) {
    fail(ErrorKind::value, "no_bias is {}, but bias is {}; leave the flag out", bias.defined(),
         bias.defined() ? "given" : "missing");
  }
  const std::int64_t filters = is_transposed ? shape.channels : shape.filters;
  if (bias.defined() && !match_shape(bias, {filters}))
    fail(ErrorKind::value, "expected a bias of shape ({},), got {}", filters, bias.shape());

  const NDArray image = for_passes(attrs, data);
  const ConvolutionPass pass = is_transposed ? ConvolutionPass::data : ConvolutionPass::forward;
  choose_layout(pass, shape, image, promote(data.dtype(), weight.dtype()));
  const NDArray result = for_caller(attrs, run_pass(pass, shape, image, for_passes(attrs, weight), bias));
  return view_of(result).is_dense() ? result : result.copy();
}

void convolve_backward(Backward& call, bool is_transposed) {
  const auto& attrs = call.options<ConvolutionAttrs>();
  ConvolutionShape shape = shape_of(attrs, is_transposed, call.input_shape(0), call.input_shape(1));
  NDArray grad = for_passes(attrs, call.output_grad());
  // Only the weight's gradient reads the data, so the data may have been overwritten if that is not wanted.
  const NDArray image = call.needs_grad(1) ? for_passes(attrs, call.input(0)) : grad;
  const ConvolutionPass pass = is_transposed ? ConvolutionPass::forward : ConvolutionPass::data;
  choose_layout(call.needs_grad(1) ? ConvolutionPass::weight : pass, shape, image, grad.dtype());
  if (call.needs_grad(2)) call.set_grad(2, sum(grad, 1, {.exclude = true}));
  if (call.needs_grad(0) && call.needs_grad(1)) grad = laid_out(shape, grad);
  if (call.needs_grad(1)) {
    const NDArray result =
        run_pass(ConvolutionPass::weight, shape, is_transposed ? grad : image, is_transposed ? image : grad);
    call.set_grad(1, for_caller(attrs, result));
  }
  if (call.needs_grad(0)) {
    call.set_grad(0, for_caller(attrs, run_pass(pass, shape, grad, for_passes(attrs, call.input(1)))));
  }
}

template <bool IsTransposed>
NDArray convolve_as(const NDArray& data, const NDArray& weight, const NDArray& bias,
                    const ConvolutionAttrs& attrs) {
  return convolve(data, weight, bias, attrs, IsTransposed);
}

template <auto Member>
constexpr Field attribute(const char* name, const char* doc) {
  return field<Member, ConvolutionAttrs>(name, doc);
}

/// The fields come in the order of MXNet's parameters.
template <bool IsTransposed, class... Fields>
constexpr OpDef convolution_op(OpDef op, const Fields&... after_pad) {
  using A = ConvolutionAttrs;
  op.inputs = {{.name = "data", .saved = true},
               {.name = "weight", .saved = true, .parameter = true},
               {.name = "bias", .optional = true, .parameter = true}};
  op.options = describe_options<A>(
      attribute<&A::kernel>("kernel", "If set, it must be the weight's spatial extents."),
      attribute<&A::stride>("stride", "For each spatial axis. 1 by default."),
      attribute<&A::dilate>("dilate", "The step between the kernel's elements on each spatial axis. 1 by default."),
      attribute<&A::pad>("pad", IsTransposed ? "Cut from both ends of each spatial axis. 0 by default."
                                             : "Zeros at both ends of each spatial axis. 0 by default."),
      after_pad..., attribute<&A::num_filter>("num_filter", "If set, it must be the result's number of channels."),
      attribute<&A::num_group>("num_group", "Each group of filters sees only its own share of the channels."),
      attribute<&A::workspace>("workspace", "It has no effect."),
      attribute<&A::no_bias>("no_bias", "If set, it must say whether the bias is left out."),
      attribute<&A::cudnn_tune>("cudnn_tune", "It has no effect."),
      attribute<&A::cudnn_off>("cudnn_off", "It has no effect."),
      attribute<&A::layout>(
          "layout",
          "NCW, NCHW or NCDHW, as by default. With NWC, NHWC or NDHWC, axis 1 of the data, the weight "
          "and the result comes last."));
  op.gradient = [](Backward& call) { convolve_backward(call, IsTransposed); };
  return composite<convolve_as<IsTransposed>>(op);
}

constexpr OpDef kConvolution = convolution_op<false>({
    .name = "convolution",
    .aliases = {"Convolution"},
    .doc = "Correlates data, of shape (batch, channels, 1 to 3 spatial axes), with weight, of shape (filters, "
           "channels / num_group, kernel), and adds a bias for each filter.",
});

constexpr OpDef kDeconvolution = convolution_op<true>(
    {
        .name = "deconvolution",
        .aliases = {"Deconvolution"},
        .doc =
            "The transpose of convolution, plus a bias. weight has shape (channels, filters / num_group, kernel).",
    },
    attribute<&ConvolutionAttrs::adj>("adj", "Added to the end of each spatial axis. It is less than the stride."),
    attribute<&ConvolutionAttrs::target_shape>(
        "target_shape", "The result's spatial extents. Unless all are 0, pad and adj follow from them."));

}  // namespace

std::optional<ConvolutionOptions> convolution_options(const OpDef& op, const void* options) {
  if (&op != &kConvolution) return std::nullopt;
  const auto& attrs = *static_cast<const ConvolutionAttrs*>(options);
  if (attrs.has_channels_last()) return std::nullopt;
  return ConvolutionOptions{attrs.stride, attrs.dilate, attrs.pad, attrs.num_group};
}

std::optional<DeconvolutionOptions> deconvolution_options(const OpDef& op, const void* options) {
  if (&op != &kDeconvolution) return std::nullopt;
  const auto& attrs = *static_cast<const ConvolutionAttrs*>(options);
  if (attrs.has_channels_last() || attrs.has_target()) return std::nullopt;
  return static_cast<const DeconvolutionOptions&>(attrs);
}

OpList convolution_ops() { return {&kConvolution, &kDeconvolution}; }

}  // namespace detail

NDArray convolution(const NDArray& x, const NDArray& weight, const NDArray& bias,
                    const ConvolutionOptions& options) {
  const DeconvolutionOptions shared{options.stride, options.dilate, options.pad, {}, options.num_group};
  return call_op(detail::kConvolution, {x, weight, bias}, detail::ConvolutionAttrs{shared});
}

NDArray deconvolution(const NDArray& x, const NDArray& weight, const NDArray& bias,
                      const DeconvolutionOptions& options) {
  return call_op(detail::kDeconvolution, {x, weight, bias}, detail::ConvolutionAttrs{options});
}

}  // namespace ndrt
