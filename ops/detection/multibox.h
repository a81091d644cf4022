#pragma once

// An SSD's anchors, and the boxes that its predictions make of them.

#include "ops/detection/boxes.h"

namespace ndrt::detail {

/// Writes some of the anchors of one pixel.
template <class Real>
struct PlaceAnchors {
  static constexpr int kMostShapes = 16;

  NDRT_INLINE void operator()(std::int64_t pixel) const {
    const std::int64_t row = pixel / width;
    const Real y = rounded_product(static_cast<Real>(row) + offsets[0], steps[0]);
    const Real x = rounded_product(static_cast<Real>(pixel % width) + offsets[1], steps[1]);
    for (int i = 0; i < shapes; ++i) {
      Box<Real>{x - half_widths[i], y - half_heights[i], x + half_widths[i], y + half_heights[i]}.store(
          out + 4 * (pixel * per_pixel + i), clip);
    }
  }

  Real* out;
  std::int64_t width;
  std::int64_t per_pixel;
  bool clip;
  Real steps[2];
  Real offsets[2];
  int shapes = 0;
  Real half_widths[kMostShapes] = {};
  Real half_heights[kMostShapes] = {};
};

template <class Device>
void run_anchors(const KernelCall& call) {
  visit_real(call.output().dtype(), [&]<class Real>(Real) {
    const auto& [sizes, ratios, clip, steps, offsets] = call.options<MultiboxPriorOptions>();
    const std::int64_t height = call.input(0).shape()[2];
    const std::int64_t width = call.input(0).shape()[3];
    if (call.output().size() == 0) return;
    const bool spans = steps[0] <= 0 || steps[1] <= 0;
    const std::size_t per_pixel = sizes.size() + ratios.size() - 1;
    PlaceAnchors<Real> place{call.output().data<Real>(),
                             width,
                             static_cast<std::int64_t>(per_pixel),
                             clip,
                             {spans ? 1 / Real(height) : Real(steps[0]), spans ? 1 / Real(width) : Real(steps[1])},
                             {Real(offsets[0]), Real(offsets[1])}};
    for (std::size_t i = 0; i < per_pixel; ++i) {
      const auto size = static_cast<Real>(sizes[i < sizes.size() ? i : 0]);
      const Real stretch = std::sqrt(static_cast<Real>(ratios[i < sizes.size() ? 0 : i - sizes.size() + 1]));
      place.half_widths[place.shapes] = size * Real(height) / Real(width) * stretch / 2;
      place.half_heights[place.shapes] = size / stretch / 2;
      if (++place.shapes < place.kMostShapes && i + 1 < per_pixel) continue;
      Device::for_each(call, height * width, place);
      place.out += 4 * place.shapes;
      place.shapes = 0;
    }
  });
}

/// What an anchor's offsets are divided by: in x, y, width and height.
template <class Real>
struct Variances {
  explicit Variances(const std::vector<double>& given)
      : x(Real(given[0])), y(Real(given[1])), width(Real(given[2])), height(Real(given[3])) {}

  Real x;
  Real y;
  Real width;
  Real height;
};

/// Throws unless `anchor` is (1, anchors, 4), `scores` is (batch, classes, anchors), and there are four variances.
void check_anchors(const Shape& anchor, const char* name, const Shape& scores,
                   const std::vector<double>& variances);

/// One anchor's row of class, score and box, and its key for the suppression. Without a detection they are -1 and
/// -inf.
template <class Real>
struct DecodeAnchor {
  static constexpr int kColumns = 6;

  DecodeAnchor(const KernelCall& call, const MultiboxDetectionOptions& options)
      : probabilities(call.input<Real, 3>(0)),
        offsets(call.input(1).data<Real>()),
        anchors(call.input(2).data<Real>()),
        rows(call.output(0).data<Real>()),
        keys(call.output(1).data<Real>()),
        variances(options.variances),
        least(as_attribute(options.threshold)),
        clip(options.clip) {}

  NDRT_INLINE void operator()(std::int64_t i) const {
    const std::int64_t image = i / probabilities.extent(2);
    const std::int64_t place = i - image * probabilities.extent(2);
    Real score = -1;
    std::int64_t best = 0;
    for (std::int64_t id = 1; id < probabilities.extent(1); ++id) {
      const Real probability = probabilities(image, id, place);
      best = probability > score ? id : best;
      score = larger(probability, score);
    }
    Real* row = rows + i * kColumns;
    if (best == 0 || score < least) {
      keys[i] = -math::kInfinity<Real>;
      for (int column = 0; column < kColumns; ++column) row[column] = -1;
      return;
    }
    row[0] = static_cast<Real>(best - 1);
    row[1] = keys[i] = score;
    const Box<Real> anchor = Box<Real>::at(anchors + 4 * place);
    const Real* offset = offsets + 4 * i;
    const Real x = rounded_product(offset[0] * variances.x, anchor.width()) + anchor.x();
    const Real y = rounded_product(offset[1] * variances.y, anchor.height()) + anchor.y();
    const Real half_width = std::exp(offset[2] * variances.width) * anchor.width() / 2;
    const Real half_height = std::exp(offset[3] * variances.height) * anchor.height() / 2;
    Box<Real>{x - half_width, y - half_height, x + half_width, y + half_height}.store(row + 2, clip);
  }

  StridedView<const Real, 3> probabilities;
  const Real* offsets;
  const Real* anchors;
  Real* rows;
  Real* keys;
  Variances<Real> variances;
  Real least;
  bool clip;
};

template <class Device>
void run_decoding(const KernelCall& call) {
  visit_real(call.output().dtype(), [&]<class Real>(Real) {
    Device::for_each(call, call.output(1).size(),
                     DecodeAnchor<Real>(call, call.options<MultiboxDetectionOptions>()));
  });
}

void anchors_on_gpu(const KernelCall& call);
void decode_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
