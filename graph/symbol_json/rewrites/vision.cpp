// Ops on images and boxes.

#include "graph/symbol_json/rewrites/steps.h"

namespace ndrt::detail::symbol_json {
namespace {

/// The padding's zeros count in a maximum too, and a mean divides by the whole kernel.
NDArray first_pooling(const Call& call) {
  if (call.flag("global_pool")) return call.pass();
  Shape widths{0, 0, 0, 0};
  for (const std::int64_t width : call.shape("pad")) widths.resize(widths.size() + 2, width);
  const NDArray x = std::ranges::max(widths) == 0 ? call[0] : pad(call[0], widths);
  if (call.text("pool_type") != "avg") return call.pass_all({x}, {{"pad", Shape()}})[0];
  return call.pass_all({x}, {{"pad", Shape()}, {"pool_type", "sum"}})[0] / checked_size(call.shape("kernel"));
}

/// Each coordinate keeps the last axis, with extent 1.
struct Boxes {
  Boxes(const NDArray& boxes, bool are_centered) {
    const Results parts = split(boxes, 4, {.axis = -1});
    for (const int axis : {0, 1}) {
      low[axis] = are_centered ? parts[axis] - parts[axis + 2] / 2 : parts[axis];
      high[axis] = are_centered ? parts[axis] + parts[axis + 2] / 2 : parts[axis + 2];
    }
  }

  NDArray area() const { return relu(high[0] - low[0]) * relu(high[1] - low[1]); }

  NDArray low[2];
  NDArray high[2];
};

NDArray box_iou(const Call& call) {
  NDArray lhs = call[0];
  for (int axis = 1; axis < call[1].ndim(); ++axis) lhs = expand_dims(lhs, -2);
  const Boxes a(lhs, call.text("format") == "center");
  const Boxes b(call[1], call.text("format") == "center");
  const auto overlap = [&](int axis) {
    return relu(minimum(a.high[axis], b.high[axis]) - maximum(a.low[axis], b.low[axis]));
  };
  const NDArray shared = overlap(0) * overlap(1);
  return squeeze(where(shared > 0, shared / (a.area() + b.area() - shared), 0), -1);
}

NDArray box_decode(const Call& call) {
  constexpr const char* kDeviations[] = {"std0", "std1", "std2", "std3"};
  const Results offsets = split(call[0], 4, {.axis = -1});
  const Results anchors = split(call[1], 4, {.axis = -1});
  const bool has_corners = call.text("format") == "corner";
  Results corners(4);
  for (const int axis : {0, 1}) {
    const NDArray size = has_corners ? anchors[axis + 2] - anchors[axis] : anchors[axis + 2];
    const NDArray middle = has_corners ? anchors[axis] + size / 2 : anchors[axis];
    const NDArray center = offsets[axis] * call.real(kDeviations[axis], 1) * size + middle;
    const NDArray growth = offsets[axis + 2] * call.real(kDeviations[axis + 2], 1);
    const NDArray half = exp(call.real("clip") > 0 ? minimum(growth, call.real("clip")) : growth) * size / 2;
    corners[axis] = center - half;
    corners[axis + 2] = center + half;
  }
  return concat(corners, -1);
}

NDArray image_to_tensor(const Call& call) {
  const NDArray planes = transpose(call[0], call[0].ndim() == 3 ? Axes{2, 0, 1} : Axes{0, 3, 1, 2});
  return with_dtype(planes, DType::float32) / 255;
}

NDArray normalize_image(const Call& call) {
  const auto per_channel = [&](const char* name, double otherwise) {
    std::vector<double> values = call.reals(name);
    if (values.empty()) values = {otherwise};
    // The default has four entries, whatever the channels.
    values.resize(std::min<std::size_t>(values.size(), shape_of(call[0])[-3]));
    Results entries;
    for (const double value : values) entries.push_back(full({1, 1, 1}, value, call.context, call[0].dtype()));
    return concat(entries, 0);
  };
  return (call[0] - per_channel("mean", 0)) / per_channel("std", 1);
}

constexpr Rewrite kRewrites[] = {
    {"Pooling",
     {1},
     "Pooling",
     "kernel pool_type global_pool pooling_convention stride pad p_value count_include_pad layout"},
    {"Pooling_v1", {1}, "Pooling", "kernel pool_type global_pool pooling_convention stride pad", "", first_pooling},
    {"_contrib_AdaptiveAvgPooling2D", {1}, "AdaptiveAvgPooling2D", "output_size"},
    {"UpSampling", {1, kMany}, "UpSampling", "scale num_filter sample_type multi_input_mode"},
    {"_contrib_BilinearResize2D",
     {1, 2},
     "BilinearResize2D",
     "height width scale_height scale_width mode align_corners"},
    {"Crop", {1, 2}, "Crop", "offset h_w center_crop"},
    {.names = "_image_to_tensor", .run = image_to_tensor},
    {.names = "_image_normalize", .own = "mean std", .run = normalize_image},

    {"_contrib_box_nms _contrib_box_non_maximum_suppression",
     {1},
     "box_nms",
     "overlap_thresh valid_thresh topk coord_start score_index id_index background_id force_suppress in_format "
     "out_format",
     "",
     nullptr,
     nullptr,
     "output0"},
    {.names = "_contrib_box_iou", .inputs = {2}, .own = "format=corner|center", .run = box_iou},
    {.names = "_contrib_box_decode",
     .inputs = {2},
     .own = "std0 std1 std2 std3 clip format=corner|center",
     .run = box_decode},
    // The first SSD models came from a fork, where these three had no prefix.
    {"_contrib_MultiBoxPrior MultiBoxPrior", {1}, "MultiBoxPrior", "sizes ratios clip steps offsets"},
    {"_contrib_MultiBoxDetection MultiBoxDetection",
     {3},
     "MultiBoxDetection",
     "clip threshold background_id nms_threshold force_suppress variances nms_topk"},
    {.names = "_contrib_MultiBoxTarget MultiBoxTarget",
     .inputs = {3},
     .op = "MultiBoxTarget",
     .passed = "overlap_threshold ignore_label negative_mining_ratio negative_mining_thresh "
               "minimum_negative_samples variances",
     .outputs = "loc_target loc_mask cls_target"},
    {"_contrib_ROIAlign", {2}, "ROIAlign", "pooled_size spatial_scale sample_ratio position_sensitive aligned"},
    {"ROIPooling", {2}, "ROIPooling", "pooled_size spatial_scale"},
};

}  // namespace

std::span<const Rewrite> vision_rewrites() { return kRewrites; }

}  // namespace ndrt::detail::symbol_json
