#pragma once

// What the CPU's inference kernels are given: a float32 convolution over two axes, with packed weights.

#include <ndrt/runtime/detail/bits.h>

#include <array>
#include <cstdint>

namespace ndrt::detail::direct {

using Pair = std::array<std::int64_t, 2>;

/// A batch of images. Strides count elements.
struct Images {
  std::int64_t offset(std::int64_t image, std::int64_t row, std::int64_t column) const {
    return image * image_stride + row * row_stride + column * column_stride;
  }

  float* data = nullptr;
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t image_stride = 0;
  std::int64_t channel_stride = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
};

/// The filters of each group are packed in *strips* of two vectors, the last filled up with zeros. A strip has a
/// row for each *term* of the sums: for each chunk of the group's channels, each tap of the kernel, and then each
/// channel of the chunk. A depthwise layer's filters are packed as one group with one channel.
struct Layer {
  static constexpr std::int64_t kChunk = 32;

  /// Of the chunk that starts at channel `first`.
  std::int64_t chunk_size(std::int64_t first) const { return smaller(kChunk, channels - first); }
  std::int64_t taps() const { return kernel[0] * kernel[1]; }
  std::int64_t terms() const { return taps() * channels; }
  std::int64_t strips() const { return ceil_div(filters, strip_width); }

  std::int64_t groups;
  std::int64_t channels;  ///< Of one group, as are the filters.
  std::int64_t filters;
  Pair kernel;
  Pair stride;
  Pair dilate;
  Pair pad;
  std::int64_t strip_width;
  const float* weights;
  const float* scales;  ///< An entry for each lane of each strip.
  const float* bias;    ///< The same.
  const float* slopes;  ///< The same, or null.
  float lowest;
  float highest;
};

/// One call. The channels of `out` and `residual` are dense. `residual` may be `out`, or have no data.
struct Job {
  std::int64_t pixels() const { return batch * out.height * out.width; }

  Layer layer;
  std::int64_t batch;
  Images x;
  Images residual;
  Images out;
};

/// For this CPU.
std::int64_t strip_width();

/// Packs `count` filters, which are dense and have the channels first.
void pack_strip(const Layer& layer, const float* filters, std::int64_t count, float* strip);

/// For any layer, and any strides of `x`.
void convolve_directly(const Job& job);

// These two need the channels of `x` dense.
void convolve_depthwise(const Job& job);
void convolve_by_winograd(const Job& job);
/// The answer does not depend on the threads, and so neither do a result's bits.
bool suits_winograd(const Job& job);

}  // namespace ndrt::detail::direct
