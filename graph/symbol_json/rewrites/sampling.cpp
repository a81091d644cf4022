// Spatial transformers, and the region proposals of Faster R-CNN.

#include <ndrt/ops/indexing.h>
#include <ndrt/ops/matmul.h>
#include <ndrt/ops/reduce.h>

#include <cmath>

#include "graph/symbol_json/rewrites/steps.h"

namespace ndrt::detail::symbol_json {
namespace {

/// `grid` has x and y, from -1 to 1, on axis 1. Outside the image there are zeros.
NDArray sample(const NDArray& image, const NDArray& grid) {
  const NDArray pixels = reshape(transpose(image, {0, 2, 3, 1}), {-1, 0}, {.reverse = true});
  const Results coordinates = split(widened(grid), 2, {.squeeze_axis = true});
  // For x and y, the two neighbours' positions and weights.
  NDArray places[2][2];
  NDArray weights[2][2];
  for (const int axis : {0, 1}) {
    const NDArray last = extent_of(image, 3 - axis, DType::float32) - 1;
    const NDArray exact = (coordinates[axis] + 1) * last / 2;
    for (const int side : {0, 1}) {
      const NDArray place = floor(exact) + side;
      places[axis][side] = whole(minimum(relu(place), last));
      weights[axis][side] = where(place >= 0 && place <= last, 1 - abs(exact - place), 0);
    }
  }
  const NDArray first_row = along(whole(positions(image, 0)), 0, 3) * extent_of(image, 2, DType::int64);
  Results terms;
  for (const int corner : {0, 1, 2, 3}) {
    const NDArray pixel =
        (first_row + places[1][corner / 2]) * extent_of(image, 3, DType::int64) + places[0][corner % 2];
    terms.push_back(take(pixels, pixel, {.mode = IndexMode::clip}) *
                    expand_dims(weights[1][corner / 2] * weights[0][corner % 2], -1));
  }
  return with_dtype(transpose(invoke("add_n", terms), {0, 3, 1, 2}), image.dtype());
}

NDArray affine_grid(const Call& call, const NDArray& matrices) {
  const Shape size = call.shape("target_shape");
  if (size.size() != 2 || std::ranges::min(size) < 2)
    fail(ErrorKind::value, "expected a target_shape of two extents from 2 up, got {}", size);
  const NDArray unit = ones(size, call.context);
  const NDArray points = stack({unit * linspace(-1, 1, size[1], call.context),
                                unit * expand_dims(linspace(-1, 1, size[0], call.context), 1), unit});
  return dot(reshape(widened(matrices), {0, 2, 3}), points);
}

NDArray generate_grid(const Call& call) {
  if (call.text("transform_type") == "affine") return with_dtype(affine_grid(call, call[0]), call[0].dtype());
  Results parts = split(call[0], 2);
  for (const int axis : {0, 1}) {
    const NDArray last = extent_of(call[0], 3 - axis, DType::float32) - 1;
    parts[axis] = (parts[axis] + along(positions(call[0], 3 - axis), 3 - axis, 4)) / (last / 2) - 1;
  }
  return with_dtype(concat(parts), call[0].dtype());
}

/// The width, or with `axis` 1 the height, of each anchor.
NDArray anchor_sizes(const Call& call, int axis) {
  const double stride = call.real("feature_stride", 16);
  const auto scales = call.has("scales") ? call.reals("scales") : std::vector<double>{4, 8, 16, 32};
  const auto ratios = call.has("ratios") ? call.reals("ratios") : std::vector<double>{0.5, 1, 2};
  if (const std::size_t count = scales.size() * ratios.size();
      count > 1024 || shape_of(call[0])[1] != static_cast<std::int64_t>(count) * 2)
    fail(ErrorKind::value, "expected two scores for each of {} anchors, and at most 1024 of those", count);
  Results sizes;
  for (const double ratio : ratios) {
    const double width = std::floor(std::sqrt(std::floor(stride * stride / ratio)) + 0.5);
    for (const double scale : scales)
      sizes.push_back(full({1}, (axis == 0 ? width : std::floor(width * ratio + 0.5)) * scale, call.context));
  }
  return concat(sizes, 0);
}

/// (images, boxes, 5): a score and corners, whose upper ones are past the last pixel. The score is -1 for a box
/// that is too small, or whose anchor lies in the padding.
NDArray candidates(const Call& call) {
  const auto by_anchor = [](const NDArray& x, const Shape& codes, const Axes& order) {
    return transpose(reshape(with_dtype(x, DType::float32), codes), order);
  };
  const NDArray scores = split(by_anchor(call[0], {0, -4, 2, -1, 0, 0}, {0, 3, 4, 2, 1}), 2, {-1, true})[1];
  const Results deltas = split(by_anchor(call[1], {0, -4, -1, 4, 0, 0}, {0, 3, 4, 1, 2}), 4, {-1, true});
  const Results image = split(reshape(with_dtype(call[2], DType::float32), {0, 1, 1, 1, 3}), 3, {-1, true});
  const double stride = call.real("feature_stride", 16);
  const NDArray least = image[2] * call.real("rpn_min_size", 16);
  Results low(2);
  Results high(2);
  NDArray is_inside[2];
  for (const int axis : {0, 1}) {
    const NDArray cells = along(positions(scores, 2 - axis), 2 - axis, 4);
    const NDArray size = anchor_sizes(call, axis);
    const NDArray center = deltas[axis] * size + (cells * stride + (stride - 1) / 2);
    const NDArray reach = (exp(deltas[axis + 2]) * size - 1) / 2;
    low[axis] = relu(minimum(center - reach, image[1 - axis] - 1));
    high[axis] = relu(minimum(center + reach, image[1 - axis] - 1)) + 1;
    is_inside[axis] = cells < trunc(image[1 - axis] / stride);
  }
  const NDArray is_small = minimum(high[0] - low[0], high[1] - low[1]) < least;
  const NDArray margin = where(is_small, least / 2, 0);
  const NDArray score = where(is_inside[0] && is_inside[1] && !is_small, scores, -1);
  return reshape(stack({score, low[0] - margin, low[1] - margin, high[0] + margin, high[1] + margin}, -1),
                 {0, -1, 5});
}

/// Each image's best boxes, as rows of the image's number and four corners. Too few are repeated.
Results propose(const Call& call) {
  const std::int64_t most = call.integer("rpn_pre_nms_top_n", 6000);
  const NDArray kept = invoke("box_nms", {candidates(call)},
                              {{"overlap_thresh", call.real("threshold", 0.7)},
                               {"valid_thresh", -2},
                               {"topk", most > 0 ? most : -1},
                               {"coord_start", 1},
                               {"score_index", 0}});
  // A row that was dropped is all -1.
  const NDArray count = sum(max(kept != -1, 2), 1, {.keepdims = true});
  const NDArray images = along(whole(positions(kept, 0)), 0, 2);
  const NDArray rows = arange(call.real("rpn_post_nms_top_n", 300), call.context, DType::int64) % count +
                       images * extent_of(kept, 1, DType::int64);
  const NDArray chosen = take(reshape(kept, {-1, 5}), reshape(rows, {-1}), {.mode = IndexMode::clip});
  const NDArray numbers = reshape(broadcast_like(images, rows), {-1, 1}).astype(DType::float32);
  Results results{concat({numbers, slice_axis(chosen, 1, 1, 3), slice_axis(chosen, 1, 3, 5) - 1})};
  if (call.flag("output_score")) results.push_back(slice_axis(chosen, 1, 0, 1));
  return results;
}

constexpr Rewrite kRewrites[] = {
    {.names = "BilinearSampler", .inputs = {2}, .run = [](const Call& call) { return sample(call[0], call[1]); }},
    {.names = "GridGenerator", .own = "transform_type=affine|warp target_shape", .run = generate_grid},
    {.names = "SpatialTransformer",
     .inputs = {2},
     .own = "target_shape! transform_type=affine sampler_type=bilinear",
     .run = [](const Call& call) { return sample(call[0], affine_grid(call, call[1])); }},
    {.names = "_contrib_MultiProposal _contrib_Proposal Proposal",
     .inputs = {3},
     .own = "rpn_pre_nms_top_n rpn_post_nms_top_n threshold rpn_min_size scales ratios feature_stride output_score "
            "iou_loss=False",
     .run_all = propose,
     .outputs = "output score",
     .count = [](const Attributes& attributes) -> std::int64_t { return attributes.flag("output_score") ? 2 : 1; }},
};

}  // namespace

std::span<const Rewrite> sampling_rewrites() { return kRewrites; }

}  // namespace ndrt::detail::symbol_json
