// The forward and the data pass on the inference kernel for Winograd's method. It wants the channels last, so dense
// images are transposed, a few at a time, while they are in the cache.

#include "ops/convolution/winograd_passes.h"

#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/execution.h>

#include <limits>

#include "ops/convolution/cpu/layer.h"
#include "ops/convolution/cpu/scratch.h"
#include "ops/copy/cast.h"
#include "ops/engine/workspace.h"

namespace ndrt::detail {
namespace {

using direct::Layer;
using winograd::Correlation;
using winograd::floats_of;

struct Packed {
  Packed(Workspace& workspace, const Correlation& sizes)
      : lanes(round_up(sizes.filters, direct::strip_width())),
        weights(workspace.take<float>(lanes, 9, sizes.channels)),
        scales(workspace.take<float>(lanes)),
        bias(workspace.take<float>(lanes)) {}

  std::int64_t lanes;
  float* weights;
  float* scales;
  float* bias;
};

void pack_weights(const Layer& layer, const ArrayView& weight, bool is_turned, float* packed) {
  const std::int64_t width = layer.strip_width;
  const std::int64_t filter_step = weight.strides()[is_turned ? 1 : 0];
  const std::int64_t channel_step = weight.strides()[is_turned ? 0 : 1];
  const std::int64_t tap_step = is_turned ? -weight.strides()[3] : weight.strides()[3];
  const float* const first = floats_of(weight) + (is_turned ? -8 * tap_step : 0);
  parallel_for(layer.strips(), grain_for(width * layer.terms()), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t strip = begin; strip < end; ++strip) {
      const std::int64_t count = std::min(width, layer.filters - strip * width);
      float* const rows = packed + strip * width * layer.terms();
      if (count < width) std::fill_n(rows, width * layer.terms(), 0.0F);
      for (std::int64_t channel = 0; channel < layer.channels; ++channel) {
        const std::int64_t chunk = channel - channel % Layer::kChunk;
        const std::int64_t tap_pitch = layer.chunk_size(chunk) * width;
        float* const to = rows + (8 * chunk + channel) * width;
        for (std::int64_t lane = 0; lane < count; ++lane) {
          const float* const taps = first + (strip * width + lane) * filter_step + channel * channel_step;
          for (std::int64_t tap = 0; tap < 9; ++tap) to[tap * tap_pitch + lane] = taps[tap * tap_step];
        }
      }
    }
  });
}

/// Some images of an operand.
ArrayView images_of(const ArrayView& all, std::int64_t first, std::int64_t count) {
  Shape shape = all.shape();
  shape[0] = count;
  return {floats_of(all) + first * all.strides()[0], DType::float32, shape, all.strides()};
}

ArrayView with_channels_last(float* memory, const Shape& shape) {
  return {memory, DType::float32, shape, {shape[1] * shape[2] * shape[3], 1, shape[3] * shape[1], shape[1]}};
}

direct::Images for_kernel(const ArrayView& images) {
  const Shape& strides = images.strides();
  return {floats_of(images), images.shape()[2], images.shape()[3], strides[0], 1, strides[2], strides[3]};
}

std::optional<std::int64_t> workspace(ConvolutionPass pass, const ConvolutionShape& shape, DType dtype, Context) {
  if (!winograd::pays(pass, shape, dtype, 32)) return std::nullopt;
  return Workspace::bytes_for<Packed>(Correlation(pass, shape)) + Scratch::kLineBytes;
}

bool run(const KernelCall& call, ConvolutionPass pass, const ConvolutionShape& shape,
         const ConvolutionOperands& operands) {
  const Correlation sizes(pass, shape);
  Workspace workspace(
      call.workspace().subspan(-reinterpret_cast<std::uintptr_t>(call.workspace().data()) % Scratch::kLineBytes));
  const Packed packed(workspace, sizes);
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Layer layer{.groups = 1,
                    .channels = sizes.channels,
                    .filters = sizes.filters,
                    .kernel = {3, 3},
                    .stride = {1, 1},
                    .dilate = {1, 1},
                    .pad = sizes.pad,
                    .strip_width = direct::strip_width(),
                    .weights = packed.weights,
                    .scales = packed.scales,
                    .bias = packed.bias,
                    .slopes = nullptr,
                    .lowest = -kInfinity,
                    .highest = kInfinity};
  pack_weights(layer, *operands.weight, sizes.is_turned, packed.weights);
  std::fill_n(packed.scales, packed.lanes, 1.0F);
  std::fill_n(packed.bias, packed.lanes, 0.0F);
  if (operands.bias != nullptr) std::copy_n(operands.bias->data<float>(), sizes.filters, packed.bias);

  const ArrayView& source = *(sizes.is_turned ? operands.y : operands.x);
  const ArrayView& result = *(sizes.is_turned ? operands.x : operands.y);
  const auto convolve = [&](const ArrayView& from, const ArrayView& to) {
    direct::convolve_by_winograd({layer, from.shape()[0], for_kernel(from), {}, for_kernel(to)});
  };
  if (shape.channels_last) return convolve(source, result), true;

  // A thread's share is then a few of the kernel's blocks of patches.
  constexpr std::int64_t kPatches = 144;
  const std::int64_t at_once = std::min(shape.batch, ceil_div(kPatches, sizes.patches_of_image()) * num_threads());
  const std::int64_t source_bytes = round_up(source.size() / shape.batch * at_once * 4, Scratch::kLineBytes);
  const Scratch scratch(source_bytes + result.size() / shape.batch * at_once * 4);
  for (std::int64_t first = 0; first < shape.batch; first += at_once) {
    const std::int64_t count = std::min(at_once, shape.batch - first);
    const ArrayView from = images_of(source, first, count);
    const ArrayView to = images_of(result, first, count);
    const ArrayView turned_from = with_channels_last(scratch.at<float>(), from.shape());
    const ArrayView turned_to = with_channels_last(scratch.at<float>(source_bytes), to.shape());
    copy_converted(call, turned_from, from);
    convolve(turned_from, turned_to);
    copy_converted(call, to, turned_to);
  }
  return true;
}

}  // namespace

const ConvolutionBackend& winograd_on_cpu() {
  static constexpr ConvolutionBackend kBackend{workspace, run, true};
  return kBackend;
}

}  // namespace ndrt::detail
