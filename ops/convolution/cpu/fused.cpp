// Convolutions for inference on the CPU: packing the weights, and choosing a kernel for a call.

#include <ndrt/ops/views.h>
#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>

#include "ops/convolution/backend.h"
#include "ops/convolution/cpu/layer.h"
#include "ops/convolution/cpu/scratch.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::detail {
namespace {

using direct::Images;
using direct::Layer;
using direct::Pair;

/// With one spatial axis, an image has one row.
Pair pair_of(const Shape& values, std::size_t axes, std::int64_t neutral) {
  if (values.empty()) return {neutral, neutral};
  return {axes == 2 ? values[-2] : neutral, values[-1]};
}

Images images_of(const NDArray& array) {
  if (!array.defined()) return {};
  const ArrayView& view = view_of(array);
  const Pair extents = pair_of(view.shape(), view.ndim() - 2, 1);
  const Pair steps = pair_of(view.strides(), view.ndim() - 2, 0);
  return {reinterpret_cast<float*>(address(view)),
          extents[0],
          extents[1],
          view.strides()[0],
          view.strides()[1],
          steps[0],
          steps[1]};
}

bool has_dense_channels(const NDArray& array) {
  const ArrayView& view = view_of(array);
  return view.strides()[1] == 1 || view.shape()[1] == 1;
}

NDArray empty_channels_last(const NDArray& like) {
  const Shape& shape = like.shape();
  return shape.size() == 3 ? transpose(empty({shape[0], shape[2], shape[1]}, cpu()), {0, 2, 1})
                           : transpose(empty({shape[0], shape[2], shape[3], shape[1]}, cpu()), {0, 3, 1, 2});
}

NDArray with_dense_channels(const NDArray& array) {
  if (!array.defined() || has_dense_channels(array)) return array;
  NDArray copy = empty_channels_last(array);
  array.copyto(copy);
  return copy;
}

std::vector<float> per_filter(const NDArray& values, std::int64_t filters, double otherwise) {
  std::vector<float> found =
      values.defined() ? values.to_vector<float>() : std::vector{static_cast<float>(otherwise)};
  found.resize(filters, found.back());
  return found;
}

class PackedConvolution final : public FusedConvolution {
 public:
  explicit PackedConvolution(const FusedConvolutionSpec& spec) {
    const Shape& shape = spec.weight.shape();
    const ConvolutionOptions& options = spec.options;
    const std::size_t axes = shape.size() - 2;
    is_depthwise_ = options.num_group > 1 && options.num_group == shape[0] && shape[1] == 1;
    const std::int64_t groups = is_depthwise_ ? 1 : options.num_group;
    layer_ = {.groups = groups,
              .channels = shape[1],
              .filters = shape[0] / groups,
              .kernel = pair_of(shape, axes, 1),
              .stride = pair_of(options.stride, axes, 1),
              .dilate = pair_of(options.dilate, axes, 1),
              .pad = pair_of(options.pad, axes, 0),
              .strip_width = direct::strip_width(),
              .lowest = static_cast<float>(spec.epilogue.lowest),
              .highest = static_cast<float>(spec.epilogue.highest)};
    pack(spec);
  }

  bool prefers_channels_last(const Shape& /*x*/) const override { return true; }

  void run(const NDArray& x, const NDArray& residual, const NDArray& out) const override {
    if (out.size() == 0) return;
    // A few planes, as a first layer has, are read where they lie.
    const NDArray source = is_depthwise_ || view_of(x).shape()[1] >= 8 ? with_dense_channels(x) : x;
    const NDArray added = with_dense_channels(residual);
    const NDArray result = has_dense_channels(out) ? out : empty_channels_last(out);
    const direct::Job job{layer_, view_of(x).shape()[0], images_of(source), images_of(added), images_of(result)};
    if (is_depthwise_) {
      direct::convolve_depthwise(job);
    } else if (direct::suits_winograd(job)) {
      direct::convolve_by_winograd(job);
    } else {
      direct::convolve_directly(job);
    }
    ++storage_of(result).version;
    if (!has_dense_channels(out)) result.copyto(out);
  }

 private:
  void pack(const FusedConvolutionSpec& spec) {
    const std::int64_t filters = layer_.groups * layer_.filters;
    const std::int64_t width = layer_.strip_width;
    const std::int64_t strips = layer_.groups * layer_.strips();
    const std::int64_t channels = layer_.channels;
    const std::int64_t taps = layer_.taps();
    const std::int64_t terms = layer_.terms();
    packed_ = Scratch(strips * width * (terms + 2) * std::int64_t{sizeof(float)});
    auto* const all_biases = packed_.at<float>();
    float* const all_slopes = all_biases + strips * width;
    float* const all_weights = all_slopes + strips * width;
    const NDArray dense = spec.weight.contiguous();
    const float* const weights = dense.data<float>();
    const std::vector<float> scales = per_filter(spec.scale, filters, 1);
    const std::vector<float> biases = per_filter(spec.bias, filters, 0);
    const std::vector<float> slopes = per_filter(spec.epilogue.slopes, filters, spec.epilogue.slope);
    parallel_for(strips, grain_for(width * terms), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t strip = begin; strip < end; ++strip) {
        const std::int64_t skipped = strip % layer_.strips() * width;
        const std::int64_t first = strip / layer_.strips() * layer_.filters + skipped;
        const std::int64_t count = std::min(width, layer_.filters - skipped);
        const auto fill_row = [&](float* row, const auto& value_of) {
          for (std::int64_t lane = 0; lane < count; ++lane) row[lane] = value_of(first + lane);
          std::fill(row + count, row + width, 0.0F);
        };
        fill_row(all_biases + strip * width, [&](std::int64_t filter) { return biases[filter]; });
        fill_row(all_slopes + strip * width, [&](std::int64_t filter) { return slopes[filter]; });
        float* row = all_weights + strip * terms * width;
        for (std::int64_t chunk = 0; chunk < channels; chunk += Layer::kChunk) {
          for (std::int64_t tap = 0; tap < taps; ++tap) {
            for (std::int64_t c = chunk; c < chunk + layer_.chunk_size(chunk); ++c, row += width)
              fill_row(row, [&](std::int64_t f) { return weights[f * terms + c * taps + tap] * scales[f]; });
          }
        }
      }
    });
    layer_.weights = all_weights;
    layer_.bias = all_biases;
    layer_.slopes = spec.epilogue.slopes.defined() || spec.epilogue.slope != 1 ? all_slopes : nullptr;
  }

  bool is_depthwise_;
  Layer layer_;
  Scratch packed_;
};

}  // namespace

std::shared_ptr<const FusedConvolution> fuse_convolution_on_cpu(const FusedConvolutionSpec& spec) {
  const NDArray& weight = spec.weight;
  if (weight.dtype() != DType::float32 || weight.ndim() > 4 || weight.size() == 0) return nullptr;
  return std::make_shared<PackedConvolution>(spec);
}

}  // namespace ndrt::detail
