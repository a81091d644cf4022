#include "ops/convolution/passes.h"

#include <ndrt/ops/views.h>

#include <algorithm>

#include "ops/convolution/choice.h"
#include "ops/copy/cast.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

constexpr std::size_t kBias = 2;
/// Any other plan is a position in what `backends_for` gives.
constexpr std::int64_t kNoBackend = -1;

struct PassOptions {
  ConvolutionPass pass;
  ConvolutionShape shape;
};

Shape channels_to_end(Shape entries) {
  std::rotate(entries.begin() + 1, entries.begin() + 2, entries.end());
  return entries;
}

Shape channels_from_end(Shape entries) {
  std::rotate(entries.begin() + 1, entries.end() - 1, entries.end());
  return entries;
}

Axes axes_of(const NDArray& x) {
  Axes axes;
  for (int axis = 0; axis < x.ndim(); ++axis) axes.push_back(axis);
  return axes;
}

bool has_channels_last(const ArrayView& view) {
  return ArrayView(nullptr, view.dtype(), channels_to_end(view.shape()), channels_to_end(view.strides()))
      .is_dense();
}

Shape result_shape(ConvolutionPass pass, const ConvolutionShape& shape) {
  const auto with_spatial = [&](Shape extents, const ConvolutionShape::Spatial& spatial) {
    for (int axis = 3 - shape.spatial_axes; axis < 3; ++axis) extents.push_back(spatial[axis]);
    return shape.channels_last ? channels_to_end(extents) : extents;
  };
  if (pass == ConvolutionPass::forward) return with_spatial({shape.batch, shape.filters}, shape.output);
  if (pass == ConvolutionPass::data) return with_spatial({shape.batch, shape.channels}, shape.input);
  return with_spatial({shape.filters, shape.channels / shape.groups}, shape.kernel);
}

void infer_pass(Inference& call) {
  const auto& [pass, shape] = call.options<PassOptions>();
  const Context context = call.context();
  const DType dtype = common_dtype(call, Domain::real);
  const DType computed = context.is_gpu() ? dtype : widened(dtype);
  for (std::size_t i = 0; i < call.num_inputs(); ++i) call.convert(i, computed);
  const Shape result = result_shape(pass, shape);
  call.output(result, dtype, computed);
  if (checked_size(result) == 0 || call.input(0).size() == 0 || call.input(1).size() == 0) return;

  // A backend may still decline when it runs.
  std::int64_t bytes = patches_backend().workspace(pass, shape, computed, context).value_or(0);
  const auto backends = backends_for(pass, shape, context);
  call.set_plan(kNoBackend);
  for (std::int64_t i = 0; i < std::ssize(backends); ++i) {
    const auto needed =
        backends[i] == nullptr ? std::nullopt : backends[i]->workspace(pass, shape, computed, context);
    if (!needed) continue;
    bytes = std::max(bytes, *needed);
    call.set_plan(i);
    break;
  }
  call.workspace(bytes);
}

void pass_kernel(const KernelCall& call) {
  const auto& options = call.options<PassOptions>();
  const auto& [pass, shape] = options;
  const auto operand = [&](const ArrayView& view) {
    if (!options.shape.channels_last) return view;
    return ArrayView(address(view), view.dtype(), channels_from_end(view.shape()),
                     channels_from_end(view.strides()));
  };
  const ArrayView first = operand(call.input(0));
  const ArrayView second = operand(call.input(1));
  const ArrayView result = operand(call.output());
  const ArrayView* bias = call.has_input(kBias) ? &call.input(kBias) : nullptr;
  if (result.size() == 0) return;
  if (first.size() == 0 || second.size() == 0) {
    if (bias == nullptr) return copy_converted(call, result, view_of(Operand(0)));
    Shape column = bias->shape();
    column.resize(result.ndim() - 1, 1);
    return copy_converted(call, result, ArrayView(address(*bias), bias->dtype(), column));
  }

  ConvolutionOperands operands{&first, &second, &result, bias};
  if (pass == ConvolutionPass::data) std::swap(operands.x, operands.y);
  if (pass == ConvolutionPass::weight) std::swap(operands.weight, operands.y);
  if (call.plan() == kNoBackend ||
      !backends_for(pass, shape, call.context())[call.plan()]->run(call, pass, shape, operands))
    patches_backend().run(call, pass, shape, operands);
}

constexpr OpDef kConvolutionPass = {
    .name = "convolution_pass",
    .inputs = {{.name = "data", .dense = true},
               {.name = "weight", .dense = true},
               {.name = "bias", .optional = true, .dense = true}},
    .options = describe_options<PassOptions>(),
    .infer = infer_pass,
    .cpu = pass_kernel,
    .gpu = pass_kernel,
    .constant = true,
    .dense_outputs = true,
    .error_name = "convolution",
};

}  // namespace

NDArray with_channels_last(const NDArray& x) { return transpose(x, channels_to_end(axes_of(x))); }
NDArray with_channels_first(const NDArray& x) { return transpose(x, channels_from_end(axes_of(x))); }

void choose_layout(ConvolutionPass pass, ConvolutionShape& shape, const NDArray& image, DType dtype) {
  if (std::min({shape.batch, shape.channels, shape.filters, volume(shape.input)}) == 0) return;
  const ArrayView& view = view_of(image);
  shape.channels_last = suits_channels_last(pass, shape, is_floating(dtype) ? dtype : DType::float32,
                                            image.context(), !view.is_dense() && has_channels_last(view));
}

NDArray laid_out(const ConvolutionShape& shape, const NDArray& image) {
  if (!shape.channels_last) return view_of(image).is_dense() ? image : image.copy();
  return has_channels_last(view_of(image)) ? image : with_channels_first(with_channels_last(image).copy());
}

NDArray run_pass(ConvolutionPass pass, const ConvolutionShape& shape, const NDArray& first, const NDArray& second,
                 const NDArray& bias) {
  const auto run = [&](const NDArray& a, const NDArray& b) {
    const PassOptions options{pass, shape};
    return bias.defined() ? call_op(kConvolutionPass, {a, b, bias}, options)
                          : call_op(kConvolutionPass, {a, b}, options);
  };
  if (!shape.channels_last) return run(first, second);
  return with_channels_first(run(with_channels_last(first), with_channels_last(second)));
}

}  // namespace ndrt::detail
