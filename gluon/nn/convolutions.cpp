// The records of the convolutions, their transposes, and the padding that goes with them.

#include <ndrt/ops/joining.h>
#include <ndrt/ops/registry.h>

#include <algorithm>

#include "gluon/nn/images.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

struct Conv : nn::ConvOptions {
  int spatial_axes = 1;
  bool is_transposed = false;
  std::int64_t channels = 1;
  Shape kernel_size = {1};
  std::optional<std::string> act;  ///< `activation`, which Python may give as None.

  static Conv defaults(int spatial_axes, bool is_transposed) {
    const ImageAxes axes(spatial_axes, {});
    Conv made{{.layout = axes.layout}, spatial_axes, is_transposed};
    for (Shape* entries : {&made.strides, &made.padding, &made.output_padding, &made.dilation})
      *entries = axes.per_axis("", *entries, 0);
    return made;
  }

  /// In the order of the fields.
  struct Window {
    Shape kernel, stride, pad, adj, dilate;
  };

  Window window(const ImageAxes& axes) const {
    return {axes.per_axis("kernel_size", kernel_size, 1), axes.per_axis("strides", strides, 1),
            axes.per_axis("padding", padding, 0), axes.per_axis("output_padding", output_padding, 0),
            axes.per_axis("dilation", dilation, 1)};
  }

  void declare(Declaration& layer) const {
    const ImageAxes axes(spatial_axes, layout);
    const Window sizes = window(axes);
    check_size("channels", channels);
    check_size("groups", groups);
    check_size("in_channels", in_channels, 0);
    if (channels % groups != 0 || in_channels % groups != 0)
      fail(ErrorKind::value, "{} groups must divide channels {} and in_channels {}", groups, channels, in_channels);
    if (!is_transposed && std::ranges::max(sizes.adj) > 0)
      fail(ErrorKind::value, "only a transposed convolution has an output_padding");
    Shape weight = sizes.kernel;
    weight.insert(axes.has_channels_last() ? weight.end() : weight.begin(),
                  (is_transposed ? channels : in_channels) / groups);
    weight.insert(weight.begin(), is_transposed ? in_channels : channels);
    layer.alias = "conv";
    layer.activation = act.value_or(activation);
    layer.parameters = {{.name = "weight", .shape = weight, .init = weight_initializer},
                        {.name = "bias", .shape = {channels}, .init = bias_initializer, .present = use_bias}};
  }

  NDArray forward(const LayerCall& call) const {
    const ImageAxes axes(spatial_axes, layout);
    axes.check_input(call);
    const int channel_axis = axes.has_channels_last() ? spatial_axes + 1 : 1;
    // With groups, no extent of a convolution's weight is the number of channels, and the op's error says more.
    if (is_transposed || groups == 1)
      call.check_features(0, is_transposed ? 0 : channel_axis, call.shape(0)[channel_axis]);
    const Window sizes = window(axes);
    Attrs attrs{{"kernel", sizes.kernel}, {"stride", sizes.stride}, {"pad", sizes.pad},
                {"dilate", sizes.dilate}, {"num_filter", channels}, {"num_group", groups},
                {"layout", axes.layout}};
    if (is_transposed) attrs.push_back({"adj", sizes.adj});
    const NDArray weight = call.parameter(0);
    return invoke(is_transposed ? "deconvolution" : "convolution", {call.input(0), weight, call.parameter(1)},
                  attrs);
  }

  std::string describe(const Layer& layer) const {
    const Window sizes = window(ImageAxes(spatial_axes, layout));
    // MXNet prints the weight's first two extents, whatever they mean.
    std::string text =
        fmt::format("{}, kernel_size={}, stride={}", layer.describe_mapping(layer.parameter(0).shape()[0]),
                    sizes.kernel, sizes.stride);
    if (std::ranges::max(sizes.pad) > 0) text += ", padding=" + to_string(sizes.pad);
    if (std::ranges::max(sizes.dilate) > 1) text += ", dilation=" + to_string(sizes.dilate);
    if (groups > 1) text += ", groups=" + std::to_string(groups);
    return use_bias ? text : text + ", bias=False";
  }
};

template <class... Fields>
constexpr LayerDef conv_record(const char* doc, const Fields&... after_padding) {
  return layer_record<Conv>(
      "", doc, required(field<&Conv::channels>("channels", "The number of channels in the result.")),
      required(field<&Conv::kernel_size>("kernel_size", "For each spatial axis, or one number for all.")),
      field<&Conv::strides, Conv>("strides", "The distance between windows."),
      field<&Conv::padding, Conv>("padding", "Zeros at both ends of each axis. A transpose cuts as much off."),
      after_padding..., field<&Conv::dilation, Conv>("dilation", "The distance between the kernel's elements."),
      field<&Conv::groups, Conv>("groups", "Each group of filters sees only its own share of the channels."),
      field<&Conv::layout, Conv>("layout", "With the channels last, as in NHWC, they are last in `weight` too."),
      field<&Conv::act>("activation", "That of the child `act`, which follows the convolution."),
      field<&Conv::use_bias, Conv>("use_bias", "Without it, `bias` is None."),
      initializer_field<&Conv::weight_initializer, Conv>("weight_initializer"),
      initializer_field<&Conv::bias_initializer, Conv>("bias_initializer"),
      field<&Conv::in_channels, Conv>("in_channels", "Those of the input. 0 takes them from the first call."));
}

constexpr LayerDef kConv =
    conv_record("Correlates its input with `weight`, of shape (channels, in_channels / groups, kernel).");
constexpr LayerDef kConvTranspose = conv_record(
    "The transpose of a convolution, whose `weight` has shape (in_channels, channels / groups, kernel).",
    field<&Conv::output_padding, Conv>("output_padding", "Added to the end of each axis. Less than the stride."));

const LayerDef& conv_record_for(int spatial_axes, bool is_transposed) {
  static const LayerDef records[2][3] = {
      {in_form(kConv, {"Conv1D", create_form<Conv, 1, false>}),
       in_form(kConv, {"Conv2D", create_form<Conv, 2, false>}),
       in_form(kConv, {"Conv3D", create_form<Conv, 3, false>})},
      {in_form(kConvTranspose, {"Conv1DTranspose", create_form<Conv, 1, true>}),
       in_form(kConvTranspose, {"Conv2DTranspose", create_form<Conv, 2, true>}),
       in_form(kConvTranspose, {"Conv3DTranspose", create_form<Conv, 3, true>})}};
  return records[is_transposed ? 1 : 0][spatial_axes - 1];
}

struct ReflectionPad2D {
  Shape padding = {0};

  void declare(Declaration&) const {
    if (padding.size() != 1 && padding.size() != 8)
      fail(ErrorKind::value, "expected padding to be a number, or two for each of four axes, got {}", padding);
    check_size("padding", std::ranges::min(padding), 0);
  }
  NDArray forward(const LayerCall& call) const {
    ImageAxes(2, {}).check_input(call);
    const std::int64_t each = padding[0];
    return pad(call.input(0), padding.size() == 8 ? padding : Shape{0, 0, 0, 0, each, each, each, each},
               {.mode = PadMode::reflect});
  }
  std::string describe(const Layer&) const { return kNoChildren; }
};

constexpr LayerDef kReflectionPad2D = layer_record<ReflectionPad2D>(
    "ReflectionPad2D", "Extends images of shape (N, C, H, W) by their mirror images.",
    field<&ReflectionPad2D::padding>("padding", "On each side of an image, or before and after each of the axes."));

}  // namespace

LayerList convolution_layers() {
  LayerList all{&kReflectionPad2D};
  for (int axes = 1; axes <= 3; ++axes) {
    for (const bool is_transposed : {false, true}) all.push_back(&conv_record_for(axes, is_transposed));
  }
  return all;
}

}  // namespace ndrt::detail

namespace ndrt::gluon::nn {

using detail::Layer;

ConvBlock::ConvBlock(int spatial_axes, bool is_transposed, std::int64_t channels, const Shape& kernel_size,
                     const ConvOptions& options, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::conv_record_for(spatial_axes, is_transposed),
                           detail::Conv{options, spatial_axes, is_transposed, channels, kernel_size}),
                 block) {}

std::optional<Parameter> ConvBlock::bias() const {
  return layer().declared().parameters[1].present ? std::optional(parameter(1)) : std::nullopt;
}

ReflectionPad2D::ReflectionPad2D(const Shape& padding, const BlockOptions& block)
    : LayerBlock(Layer::of(detail::kReflectionPad2D, detail::ReflectionPad2D{padding}), block) {}

}  // namespace ndrt::gluon::nn
