// Convolutions for inference on the CPU: packing the weights, and choosing a kernel for a call.

#include <ndrt/ops/views.h>
#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>

#include "ops/convolution/backend.h"
#include "ops/convolution/cpu/layer.h"
#include "ops/convolution/cpu/scratch.h"
#include "ops/internal/packed_weight.h"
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
    layer_.weights = keep_weights(spec);
    layer_.scales = keep_lanes(spec.scale, 1);
    layer_.bias = keep_lanes(spec.bias, 0);
    const Epilogue& epilogue = spec.epilogue;
    if (epilogue.slopes.defined() || epilogue.slope != 1)
      layer_.slopes = keep_lanes(epilogue.slopes, epilogue.slope);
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
  /// The first filter of a strip, among those of all groups, and how many it has.
  std::pair<std::int64_t, std::int64_t> filters_of(std::int64_t strip) const {
    const std::int64_t skipped = strip % layer_.strips() * layer_.strip_width;
    return {strip / layer_.strips() * layer_.filters + skipped,
            std::min(layer_.strip_width, layer_.filters - skipped)};
  }

  /// An entry for each lane of each strip.
  const float* keep_lanes(const NDArray& values, double otherwise) {
    const std::int64_t strips = layer_.groups * layer_.strips();
    const std::int64_t size = strips * layer_.strip_width;
    auto* const lanes = owned_.emplace_back(size * sizeof(float)).at<float>();
    std::fill_n(lanes, size, static_cast<float>(otherwise));
    if (!values.defined()) return lanes;
    std::vector<float> entries = values.to_vector<float>();
    entries.resize(layer_.groups * layer_.filters, float{entries.back()});
    for (std::int64_t strip = 0; strip < strips; ++strip) {
      const auto [first, count] = filters_of(strip);
      std::copy_n(entries.data() + first, count, lanes + strip * layer_.strip_width);
    }
    return lanes;
  }

  const float* keep_weights(const FusedConvolutionSpec& spec) {
    // The strips of a packed weight take no notice of groups.
    if (spec.packed.defined() && layer_.filters % layer_.strip_width == 0) {
      shared_weights_ = spec.packed;
      return shared_weights_.data<float>();
    }
    const NDArray dense =
        spec.packed.defined() ? unpack_weight(spec.packed, spec.weight.shape()) : spec.weight.contiguous();
    const auto* const filters = dense.data<float>();
    const std::int64_t strips = layer_.groups * layer_.strips();
    const std::int64_t size = layer_.strip_width * layer_.terms();
    auto* const packed = owned_.emplace_back(strips * size * sizeof(float)).at<float>();
    parallel_for(strips, grain_for(size), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t strip = begin; strip < end; ++strip) {
        const auto [first, count] = filters_of(strip);
        direct::pack_strip(layer_, filters + first * layer_.terms(), count, packed + strip * size);
      }
    });
    return packed;
  }

  bool is_depthwise_;
  Layer layer_;
  std::vector<Scratch> owned_;
  NDArray shared_weights_;
};

}  // namespace

std::shared_ptr<const FusedConvolution> fuse_convolution_on_cpu(const FusedConvolutionSpec& spec) {
  const NDArray& weight = spec.weight;
  if (weight.dtype() != DType::float32 || weight.ndim() > 4 || weight.size() == 0) return nullptr;
  return std::make_shared<PackedConvolution>(spec);
}

}  // namespace ndrt::detail
