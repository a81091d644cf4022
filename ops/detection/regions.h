#pragma once

// Pooling over regions of interest. A method finds a region from its box, and then pools one bin for several
// channels at once, which share the work on coordinates.

#include "ops/detection/boxes.h"

namespace ndrt::detail {

/// The channels of one image that are pooled together. There are at most kLanes.
template <class T, int kLanes>
struct Planes {
  /// Calls `body(lane, offset of that channel)`.
  template <class Body>
  NDRT_INLINE void each(const Body& body) const {
#ifdef __CUDA_ARCH__
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane < count) body(lane, lane * stride);
    }
#else
    if (stride == 1) {
      for (int lane = 0; lane < count; ++lane) body(lane, std::int64_t{lane});
    } else {
      for (int lane = 0; lane < count; ++lane) body(lane, lane * stride);
    }
#endif
  }

  NDRT_INLINE const T* at(std::int64_t y, std::int64_t x) const { return first + y * y_stride + x * x_stride; }

  const T* first;
  std::int64_t stride;
  std::int64_t y_stride;
  std::int64_t x_stride;
  int count;
};

/// One axis of a region, for roi_pooling.
template <class Real>
struct WholePixels {
  static constexpr bool kRefusesMissingImage = false;

  NDRT_INLINE WholePixels(Real low, Real high, std::int64_t bins, std::int64_t pixels, int, bool)
      : start(convert<std::int32_t>(std::round(low))),
        extent(pixels),
        bin_size(Real(larger<std::int64_t>(convert<std::int32_t>(std::round(high)) - start + 1, 1)) / Real(bins)) {}

  NDRT_INLINE std::int64_t clipped(Real offset) const {
    return smaller(larger<std::int64_t>(start + static_cast<std::int64_t>(offset), 0), extent);
  }
  NDRT_INLINE std::int64_t begin(std::int64_t bin) const { return clipped(std::floor(Real(bin) * bin_size)); }
  NDRT_INLINE std::int64_t end(std::int64_t bin) const { return clipped(std::ceil(Real(bin + 1) * bin_size)); }

  template <class Channels>
  static NDRT_INLINE void pool(const WholePixels& rows, std::int64_t row, const WholePixels& columns,
                               std::int64_t column, const Channels& planes, Real* results) {
    const std::int64_t top = rows.begin(row);
    const std::int64_t bottom = rows.end(row);
    const std::int64_t left = columns.begin(column);
    const std::int64_t right = columns.end(column);
    const Real initial = top < bottom && left < right ? -math::kInfinity<Real> : 0;
    planes.each([&](int lane, std::int64_t) { results[lane] = initial; });
    for (std::int64_t y = top; y < bottom; ++y) {
      for (std::int64_t x = left; x < right; ++x) {
        const auto* pixel = planes.at(y, x);
        planes.each([&](int lane, std::int64_t at) { results[lane] = larger(Real(pixel[at]), results[lane]); });
      }
    }
  }

  std::int64_t start;
  std::int64_t extent;
  Real bin_size;
};

/// One axis of a region, for roi_align.
template <class Real>
struct Samples {
  static constexpr bool kRefusesMissingImage = true;

  /// The two pixels around a sample.
  struct Pair {
    std::int64_t low;
    std::int64_t high;
    Real high_share;
  };

  NDRT_INLINE Samples(Real low, Real high, std::int64_t bins, std::int64_t pixels, int ratio, bool aligned)
      : start(aligned ? low - Real(0.5) : low),
        extent(pixels),
        bin_size((aligned ? (high - Real(0.5)) - start : larger(Real(1), high - low)) / Real(bins)),
        count(ratio > 0 ? Real(ratio) : std::ceil(bin_size)),
        is_adaptive(ratio <= 0) {}

  /// Calls `body(pair)` for each of a bin's samples that is within a pixel of the image.
  template <class Body>
  NDRT_INLINE void each(std::int64_t bin, const Body& body) const {
    const Real edge = start + rounded_product(Real(bin), bin_size);
    Real skipped = 0;
    Real tried = count;
    if (is_adaptive && count > 2) {
      // The time must not grow with a huge box. Its samples are more than half a pixel apart.
      skipped = larger(std::floor((-1 - edge) / bin_size * count) - 1, Real(0));
      tried = smaller(count - skipped, Real(2 * extent + 8));
    }
    const std::int64_t end = tried > 0 ? static_cast<std::int64_t>(tried) : 0;
    for (std::int64_t i = 0; i < end; ++i) {
      const Real position = edge + (skipped + Real(i) + Real(0.5)) * bin_size / count;
      if (!(position >= -1 && position <= Real(extent))) continue;
      const Real inside = larger(position, Real(0));
      const auto low = static_cast<std::int64_t>(inside);
      body(low >= extent - 1 ? Pair{extent - 1, extent - 1, 0} : Pair{low, low + 1, inside - Real(low)});
    }
  }

  template <class Channels>
  static NDRT_INLINE void pool(const Samples& rows, std::int64_t row, const Samples& columns, std::int64_t column,
                               const Channels& planes, Real* results) {
    planes.each([&](int lane, std::int64_t) { results[lane] = 0; });
    const Real weight = 1 / (rows.count * columns.count);
    rows.each(row, [&](const Pair& y) {
      const Real below = y.high_share * weight;
      const Real above = (1 - y.high_share) * weight;
      columns.each(column, [&](const Pair& x) {
        const auto* top_left = planes.at(y.low, x.low);
        const auto* top_right = planes.at(y.low, x.high);
        const auto* bottom_left = planes.at(y.high, x.low);
        const auto* bottom_right = planes.at(y.high, x.high);
        const Real right = x.high_share;
        const Real left = 1 - right;
        planes.each([&](int lane, std::int64_t at) {
          results[lane] += above * left * Real(top_left[at]) + above * right * Real(top_right[at]) +
                           below * left * Real(bottom_left[at]) + below * right * Real(bottom_right[at]);
        });
      });
    });
  }

  Real start;
  std::int64_t extent;
  Real bin_size;
  Real count;
  bool is_adaptive;
};

/// `Axis` is WholePixels or Samples.
template <class T, template <class> class Axis>
struct Regions {
  using Real = Compute<T>;

  Regions(const KernelCall& call, const ArrayView& features, const RoiAlignOptions& options)
      : data(reinterpret_cast<const T*>(address(features))),
        rois(call.input(1).data<Real>()),
        out(reinterpret_cast<T*>(address(call.output()))),
        images(features.shape()[0]),
        height(features.shape()[2]),
        width(features.shape()[3]),
        scale(as_attribute(options.spatial_scale)),
        ratio(static_cast<int>(larger<std::int64_t>(options.sample_ratio, 0))),
        aligned(options.aligned),
        position_sensitive(options.position_sensitive) {
    for (int axis = 0; axis < 4; ++axis) {
      strides[axis] = features.strides()[axis];
      out_extents[axis] = call.output().shape()[axis];
      out_strides[axis] = call.output().strides()[axis];
    }
    if (Axis<Real>::kRefusesMissingImage)
      missing_image = call.reporter(ErrorKind::index, "region {} is of image {}, but the batch has {}");
  }

  /// Writes one bin for `count` channels, which are `step` apart.
  template <int kLanes>
  NDRT_INLINE void pool(std::int64_t region, std::int64_t row, std::int64_t column, std::int64_t channel,
                        std::int64_t step, int count) const {
    const Real* roi = rois + 5 * region;
    const auto image = convert<std::int64_t>(roi[0]);
    const std::int64_t bins = position_sensitive ? out_extents[2] * out_extents[3] : 1;
    const std::int64_t source = channel * bins + (position_sensitive ? row * out_extents[3] + column : 0);
    Planes<T, kLanes> planes{data, step * bins * strides[1], strides[2], strides[3], count};
    Real results[kLanes];
    if (image >= 0 && image < images && height > 0 && width > 0) {
      planes.first += image * strides[0] + source * strides[1];
      const auto scaled = [&](int i) { return rounded_product(roi[i], scale); };
      Axis<Real>::pool({scaled(2), scaled(4), out_extents[2], height, ratio, aligned}, row,
                       {scaled(1), scaled(3), out_extents[3], width, ratio, aligned}, column, planes, results);
    } else {
      const bool is_bad = Axis<Real>::kRefusesMissingImage && image >= images;
      if (is_bad) missing_image(region, image, images);
      planes.each([&](int lane, std::int64_t) { results[lane] = is_bad ? math::kNaN<Real> : 0; });
    }
    T* to =
        out + region * out_strides[0] + channel * out_strides[1] + row * out_strides[2] + column * out_strides[3];
    planes.stride = step * out_strides[1];
    planes.each([&](int lane, std::int64_t at) { to[at] = T(results[lane]); });
  }

  const T* data;
  const Real* rois;
  T* out;
  std::int64_t images;
  std::int64_t height;
  std::int64_t width;
  std::int64_t strides[4];
  std::int64_t out_extents[4];
  std::int64_t out_strides[4];
  Real scale;
  int ratio;
  bool aligned;
  bool position_sensitive;
  Reporter missing_image;
};

/// The options of either op. Those of roi_pooling are the first two of roi_align's.
template <template <class> class Axis>
RoiAlignOptions region_options(const OpCall& call) {
  if constexpr (Axis<float>::kRefusesMissingImage) {
    return call.options<RoiAlignOptions>();
  } else {
    const auto& options = call.options<RoiPoolingOptions>();
    return {options.pooled_size, options.spatial_scale};
  }
}

template <template <class> class Axis>
void pool_regions_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
