#include <ndrt/ops/convolution.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/joining.h>
#include <ndrt/ops/resize.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/engine/windows/windows.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/internal/upsampling.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

Shape repeated(std::int64_t value, std::size_t count) {
  Shape shape;
  shape.resize(count, value);
  return shape;
}

/// The spatial extents of a second input that gives the result's.
Shape extents_like(const Shape& shape, const Shape& like) {
  if (like.size() != shape.size())
    fail(ErrorKind::value, "expected a second input with as many axes as shape {}, got shape {}", shape, like);
  return {like.begin() + 2, like.end()};
}

struct UpSamplingAttrs : UpSamplingOptions {
  std::int64_t scale = 0;
  std::int64_t num_filter = 0;
  std::int64_t workspace = 512;
  std::optional<std::int64_t> num_args;
  Shape extents;  ///< For an input after the first: the result's, in place of `scale`.
};

Shape scaled_extents(const Shape& shape, std::int64_t scale) {
  if (scale < 1 || scale > INT32_MAX) fail(ErrorKind::value, "expected a scale of 1 to 2^31 - 1, got {}", scale);
  Shape extents = spatial_extents(shape);
  for (std::int64_t& extent : extents) extent *= scale;
  check_image(extents, "the result");
  return extents;
}

Windows nearest_windows(const Shape& shape, const Shape*, const UpSamplingAttrs& attrs) {
  const Shape inputs = spatial_extents(shape);
  const Shape outputs = attrs.extents.empty() ? scaled_extents(shape, attrs.scale) : attrs.extents;
  Windows windows;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (inputs.size() != outputs.size() || outputs[k] % inputs[k] != 0)
      fail(ErrorKind::value, "an input of shape {} cannot be repeated to the spatial extents {}", shape, outputs);
    windows.axes.push_back(
        WindowAxis::repeating(static_cast<int>(inputs[k]), static_cast<int>(outputs[k] / inputs[k])));
  }
  return windows;
}

constexpr OptionsDef kUpSamplingOptions = describe_options<UpSamplingAttrs>(
    required(field<&UpSamplingAttrs::scale>("scale", "The factor of each spatial extent.")),
    field<&UpSamplingAttrs::num_filter>("num_filter", "For bilinear: the number of channels, or 0."),
    required(field<&UpSamplingOptions::sample_type, UpSamplingAttrs>(
        "sample_type", "Repeats each element, or deconvolves each channel with the second input.",
        {"nearest", "bilinear"})),
    field<&UpSamplingOptions::multi_input_mode, UpSamplingAttrs>(
        "multi_input_mode", "For nearest: joins several inputs along the channels, or adds them.",
        {"concat", "sum"}),
    field<&UpSamplingAttrs::workspace>("workspace", "It changes nothing."),
    field<&UpSamplingAttrs::num_args>("num_args", "It changes nothing."));

constexpr OpDef kNearestUpSampling = window_op<UpSamplingAttrs, nearest_windows>({.name = "nearest_upsampling",
                                                                                  .inputs = {{.name = "data"}},
                                                                                  .options = kUpSamplingOptions,
                                                                                  .error_name = "upsampling"});

NDArray upsample_by_weight(Arrays inputs, const UpSamplingAttrs& attrs) {
  if (inputs.size() != 2)
    fail(ErrorKind::value, "'bilinear' takes the data and a weight, got {} inputs", inputs.size());
  const Shape& shape = inputs[0].shape();
  const std::size_t axes = scaled_extents(shape, attrs.scale).size();
  if (attrs.num_filter != 0 && attrs.num_filter != shape[1])
    fail(ErrorKind::value, "expected a num_filter of {} for shape {}, got {}", shape[1], shape, attrs.num_filter);
  Shape weight{shape[1], 1};
  weight.resize(shape.size(), 2 * attrs.scale - attrs.scale % 2);
  if (!match_shape(inputs[1], weight)) {
    fail(ErrorKind::value, "expected a weight of shape {} for shape {} and scale {}, got {}", weight, shape,
         attrs.scale, inputs[1].shape());
  }
  return deconvolution(
      inputs[0], inputs[1], {},
      {.stride = repeated(attrs.scale, axes), .pad = repeated(attrs.scale / 2, axes), .num_group = shape[1]});
}

std::vector<NDArray> upsampling_forward(const Forward& call) {
  auto attrs = call.options<UpSamplingAttrs>();
  if (attrs.sample_type == SampleType::bilinear) return {upsample_by_weight(call.inputs(), attrs)};
  attrs.extents = scaled_extents(call.input(0).shape(), attrs.scale);
  std::vector<NDArray> parts;
  for (const NDArray& input : call.inputs()) parts.push_back(call_op(kNearestUpSampling, {input}, attrs));
  if (parts.size() == 1) return parts;
  if (attrs.multi_input_mode == MultiInputMode::concat) return {concat(parts)};
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (parts[i].shape() != parts[0].shape()) {
      fail(ErrorKind::value, "'sum' needs the same samples and channels in each input, got shapes {} and {}",
           call.input(0).shape(), call.input(i).shape());
    }
    parts[0] = parts[0] + parts[i];
  }
  return {parts[0]};
}

constexpr OpDef kUpSampling = {
    .name = "upsampling",
    .aliases = {"UpSampling"},
    .doc = "Enlarges one to three spatial axes by a whole factor.",
    .inputs = {{.name = "data", .variadic = true, .parameter = true}},
    .options = kUpSamplingOptions,
    .forward = upsampling_forward,
};

/// One axis's part of the options.
struct Resizing {
  const char* name;
  std::int64_t extent;
  std::optional<double> scale;
};

std::int64_t resized_extent(std::int64_t extent, const Resizing& wanted, ResizeMode mode) {
  const std::int64_t odd = extent % 2;
  switch (mode) {
    case ResizeMode::to_even_down: return extent - odd;
    case ResizeMode::to_even_up: return extent + odd;
    case ResizeMode::to_odd_down: return extent - 1 + odd;
    case ResizeMode::to_odd_up: return extent + 1 - odd;
    default: break;
  }
  if (!wanted.scale && mode == ResizeMode::size) return wanted.extent;
  const double scale = wanted.scale.value_or(0);
  if (!(scale > 0 && scale < 0x1p31))
    fail(ErrorKind::value, "expected a scale_{} above 0 and below 2^31, got {}", wanted.name,
         to_string(Attr(wanted.scale)));
  const std::int64_t kept = mode == ResizeMode::odd_scale ? odd : 0;
  // MXNet multiplies in float32, where 0.7 times 10 is 7.
  const double product = static_cast<double>(extent - kept) * static_cast<float>(scale);
  return static_cast<std::int64_t>(product < 0x1p24 ? static_cast<float>(product) : product) + kept;
}

Windows bilinear_windows(const Shape& shape, const Shape* like, const BilinearResizeOptions& options) {
  const Shape inputs = spatial_extents(shape);
  if ((like != nullptr) != (options.mode == ResizeMode::like))
    fail(ErrorKind::value, "the mode 'like' takes a second input, and no other mode does");
  const Resizing wanted[] = {{"depth", options.depth.value_or(inputs[0]), options.scale_depth},
                             {"height", options.height, options.scale_height},
                             {"width", options.width, options.scale_width}};
  if ((inputs.size() < 3 && (options.depth || options.scale_depth)) ||
      (inputs.size() < 2 && (options.height != 1 || options.scale_height))) {
    fail(ErrorKind::value, "a height or a depth is given for an axis that shape {} lacks", shape);
  }
  Shape outputs = like != nullptr ? extents_like(shape, *like) : Shape();
  for (std::size_t k = outputs.size(); k < inputs.size(); ++k)
    outputs.push_back(resized_extent(inputs[k], wanted[k + kWindowAxes - inputs.size()], options.mode));
  check_image(outputs, "the result");
  Windows windows;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (std::max(inputs[k], outputs[k]) >= 1 << 30)
      fail(ErrorKind::value, "expected spatial extents below 2^30, got {} and {}", inputs, outputs);
    windows.axes.push_back(WindowAxis::interpolating(static_cast<int>(inputs[k]), static_cast<int>(outputs[k]),
                                                     options.align_corners));
  }
  return windows;
}

constexpr OpDef kBilinearResize = window_op<BilinearResizeOptions, bilinear_windows>({
    .name = "bilinear_resize",
    .aliases = {"BilinearResize2D"},
    .doc = "Resizes one to three spatial axes by linear interpolation along each. The last is the width.",
    .inputs = {{.name = "data"}, {.name = "like", .optional = true}},
    .options = describe_options<BilinearResizeOptions>(
        field<&BilinearResizeOptions::height>("height", "The result's, in the mode size."),
        field<&BilinearResizeOptions::width>("width", "The result's, in the mode size."),
        field<&BilinearResizeOptions::scale_height>("scale_height", "A factor, in place of height."),
        field<&BilinearResizeOptions::scale_width>("scale_width", "A factor, in place of width."),
        field<&BilinearResizeOptions::mode>(
            "mode",
            "The extents are those given; scaled, with an odd n giving (n - 1) * scale + 1; those of like; or the "
            "nearest even or odd ones.",
            {"size", "odd_scale", "like", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"}),
        field<&BilinearResizeOptions::align_corners>("align_corners",
                                                     "Keeps the corners' centres in place, and not their edges."),
        field<&BilinearResizeOptions::depth>("depth", "For three axes. It stays as it is by default."),
        field<&BilinearResizeOptions::scale_depth>("scale_depth", "A factor, in place of depth.")),
});

struct CropAttrs : CropOptions {
  std::optional<std::int64_t> num_args;
};

NDArray crop_forward(const NDArray& x, const NDArray& like, const CropAttrs& attrs) {
  const Shape& shape = x.shape();
  if (shape.size() < 3) fail(ErrorKind::value, "expected samples, channels and spatial axes, got shape {}", shape);
  const std::size_t axes = shape.size() - 2;
  const Shape extents = like.defined() ? extents_like(shape, like.shape()) : attrs.h_w;
  const Shape offset = attrs.offset.empty() || attrs.center_crop ? repeated(0, axes) : attrs.offset;
  if (extents.size() != axes || std::ranges::min(extents) < 1)
    fail(ErrorKind::value, "expected {} extents of 1 or more from h_w or a second input, got {}", axes, extents);
  NDArray part = x;
  for (int k = 0; k < std::ssize(extents); ++k) {
    const std::int64_t spare = shape[k + 2] - extents[k];
    if (offset.size() != axes || offset[k] < 0 || offset[k] > spare)
      fail(ErrorKind::value, "shape {} has no part of extents {} at offset {}", shape, extents, offset);
    const std::int64_t first = attrs.center_crop ? spare / 2 : offset[k];
    if (spare > 0) part = narrow(part, k + 2, first, first + extents[k]);
  }
  return part;
}

constexpr OpDef kSpatialCrop = composite<crop_forward>({
    .name = "spatial_crop",
    .aliases = {"Crop"},
    .doc = "A view of a part of each image, as large as crop_like's images or as h_w says.",
    .inputs = {{.name = "data"}, {.name = "crop_like", .optional = true}},
    .options = describe_options<CropAttrs>(
        field<&CropOptions::offset, CropAttrs>("offset", "Where it starts on each spatial axis; 0 if empty."),
        field<&CropOptions::h_w, CropAttrs>("h_w", "Its extents, if there is no crop_like."),
        field<&CropOptions::center_crop, CropAttrs>("center_crop", "Takes the middle, whatever offset says."),
        field<&CropAttrs::num_args>("num_args", "It changes nothing.")),
});

}  // namespace

const OpDef& nearest_upsampling_op() { return kNearestUpSampling; }

OpList resize_ops() { return {&kUpSampling, &kBilinearResize, &kSpatialCrop}; }

}  // namespace detail

NDArray upsampling(Arrays inputs, std::int64_t scale, const UpSamplingOptions& options) {
  return call_op(detail::kUpSampling, inputs, detail::UpSamplingAttrs{options, scale});
}

NDArray bilinear_resize(const NDArray& x, const BilinearResizeOptions& options, const NDArray& like,
                        const NDArray& out) {
  return call_op(detail::kBilinearResize, {x, like}, options, out);
}

NDArray spatial_crop(const NDArray& x, const CropOptions& options, const NDArray& like) {
  return call_op(detail::kSpatialCrop, {x, like}, detail::CropAttrs{options});
}

}  // namespace ndrt
