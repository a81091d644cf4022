#include "ops/convolution/unfolding.h"

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>

namespace ndrt::detail {
namespace {

using Axis = Unfolding::Axis;

/// The positions of a box at which one element of the kernel lies inside the images.
struct Overlap {
  Overlap(const Axis& axis, std::int64_t tap) : step(axis.stride * axis.image_stride) {
    const std::int64_t origin = axis.origin + tap * axis.dilate;
    const auto before = [&](std::int64_t place) {
      const std::int64_t gap = std::max<std::int64_t>(place - origin, 0);
      return std::min(axis.stride == 1 ? gap : ceil_div(gap, axis.stride), axis.positions);
    };
    begin = before(0);
    count = before(axis.extent) - begin;
    offset = count > 0 ? (origin + begin * axis.stride) * axis.image_stride : 0;
  }

  std::int64_t begin;
  std::int64_t count;
  std::int64_t offset;  ///< In the images, at `begin`.
  std::int64_t step;
};

/// The part of one row of the matrix that is no padding.
struct Row {
  Row(const Unfolding& box, std::int64_t tap)
      : axes(box.axes),
        depth(axes[1], tap / axes[3].kernel / axes[2].kernel),
        height(axes[2], tap / axes[3].kernel % axes[2].kernel),
        width(axes[3], tap % axes[3].kernel) {}

  bool has_padding() const {
    return depth.count < axes[1].positions || height.count < axes[2].positions || width.count < axes[3].positions;
  }

  /// Calls `visit(pixel, entry)` for each element, given one channel of one image and its part of the row.
  template <class Pixel, class Entry, class Visit>
  void walk(Pixel* image, Entry* entries, const Visit& visit) const {
    for (std::int64_t d = 0; d < depth.count; ++d) {
      for (std::int64_t h = 0; h < height.count; ++h) {
        Pixel* __restrict pixel =
            image + depth.offset + d * depth.step + height.offset + h * height.step + width.offset;
        Entry* __restrict entry =
            entries + ((depth.begin + d) * axes[2].positions + height.begin + h) * axes[3].positions + width.begin;
        if (width.step == 1) {
          for (std::int64_t w = 0; w < width.count; ++w) visit(pixel[w], entry[w]);
        } else {
          for (std::int64_t w = 0; w < width.count; ++w) visit(pixel[w * width.step], entry[w]);
        }
      }
    }
  }

  const Axis* axes;
  Overlap depth;
  Overlap height;
  Overlap width;
};

template <class T>
void unfold(const Unfolding& box, T* matrix) {
  const std::int64_t columns = box.columns();
  const std::int64_t taps = box.taps();
  const Axis& batch = box.axes[0];
  const T* images = static_cast<const T*>(box.images);
  const std::int64_t per_image = columns / batch.positions;
  parallel_for(box.channels * taps, grain_for(2 * columns), [&](std::int64_t begin, std::int64_t end) {
    vectorized([&] {
      for (std::int64_t i = begin; i < end; ++i) {
        const Row row(box, i % taps);
        T* entries = matrix + i * columns;
        if (row.has_padding()) std::fill_n(entries, columns, T{0});
        for (std::int64_t n = 0; n < batch.positions; ++n) {
          row.walk(images + n * batch.image_stride + i / taps * box.channel_stride, entries + n * per_image,
                   [](const T& pixel, T& entry) { entry = pixel; });
        }
      }
    });
  });
}

template <class T>
void start_image(const Unfolding& box, T* image, bool keeps_image, T bias) {
  const auto& [batch, depth, height, width] = box.axes;
  for (std::int64_t d = 0; d < depth.extent; ++d) {
    for (std::int64_t h = 0; h < height.extent; ++h) {
      T* line = image + d * depth.image_stride + h * height.image_stride;
      for (std::int64_t w = 0; w < width.extent; ++w) {
        T& pixel = line[w * width.image_stride];
        pixel = keeps_image ? pixel + bias : bias;
      }
    }
  }
}

template <class T>
void fold(const Unfolding& box, const T* matrix, FoldStart start) {
  const std::int64_t columns = box.columns();
  const std::int64_t taps = box.taps();
  const Axis& batch = box.axes[0];
  const std::int64_t per_image = columns / batch.positions;
  parallel_for(box.channels * batch.extent, grain_for(2 * per_image * taps),
               [&](std::int64_t begin, std::int64_t end) {
                 vectorized([&] {
                   for (std::int64_t i = begin; i < end; ++i) {
                     const std::int64_t channel = i / batch.extent;
                     const std::int64_t n = i % batch.extent;
                     T* image = static_cast<T*>(box.images) + n * batch.image_stride + channel * box.channel_stride;
                     if (!start.keeps_images || start.bias != nullptr)
                       start_image(box, image, start.keeps_images,
                                   start.bias == nullptr ? T{0} : static_cast<const T*>(start.bias)[channel]);
                     for (std::int64_t tap = 0; matrix != nullptr && tap < taps; ++tap) {
                       Row(box, tap).walk(image, matrix + (channel * taps + tap) * columns + n * per_image,
                                          [](T& pixel, const T& entry) { pixel += entry; });
                     }
                   }
                 });
               });
}

}  // namespace

void unfold_on_cpu(const Unfolding& box, void* matrix) {
  box.dtype == DType::float64 ? unfold(box, static_cast<double*>(matrix))
                              : unfold(box, static_cast<float*>(matrix));
}

void fold_on_cpu(const Unfolding& box, const void* matrix, FoldStart start) {
  box.dtype == DType::float64 ? fold(box, static_cast<const double*>(matrix), start)
                              : fold(box, static_cast<const float*>(matrix), start);
}

}  // namespace ndrt::detail
