#include "ops/detection/multibox.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/sort.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/detection/nms.h"
#include "ops/detection/plain_cpu.h"
#include "ops/indexing/gather.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

using PriorOptions = MultiboxPriorOptions;
using DetectionOptions = MultiboxDetectionOptions;

void infer_anchors(Inference& call) {
  const auto& [sizes, ratios, clip, steps, offsets] = call.options<PriorOptions>();
  const Shape& shape = call.input(0).shape();
  if (shape.size() != 4)
    fail(ErrorKind::value, "expected data of shape (batch, channels, height, width), got {}", shape);
  if (sizes.empty() || ratios.empty() || !std::ranges::all_of(ratios, [](double ratio) { return ratio > 0; })) {
    fail(ErrorKind::value, "expected at least one size and one ratio, and positive ratios; got {} and {}",
         to_string(Attr(sizes)), to_string(Attr(ratios)));
  }
  if (steps.size() != 2 || !(steps[0] * steps[1] >= 0))
    fail(ErrorKind::value, "expected two steps, both positive or both -1; got {}", to_string(Attr(steps)));
  if (offsets.size() != 2 ||
      !std::ranges::all_of(offsets, [](double offset) { return offset >= 0 && offset <= 1; }))
    fail(ErrorKind::value, "expected two offsets from 0 to 1, got {}", to_string(Attr(offsets)));
  const DType dtype = common_dtype(call, Domain::real);
  const std::int64_t count = checked_size({shape[2], shape[3], std::ssize(sizes) + std::ssize(ratios) - 1});
  call.output({1, count, 4}, dtype, widened(dtype));
}

constexpr OpDef kPrior = {
    .name = "multibox_prior",
    .aliases = {"MultiBoxPrior", "_contrib_MultiBoxPrior"},
    .doc =
        "The anchors (1, anchors, 4) of a feature map. Each pixel has every size with the first ratio, then the "
        "first size with every other ratio.",
    .inputs = {{.name = "data"}},
    .options = describe_options<PriorOptions>(
        field<&PriorOptions::sizes>("sizes", "As shares of the image's height."),
        field<&PriorOptions::ratios>("ratios", "Of width to height."),
        field<&PriorOptions::clip>("clip", "Keeps the corners within [0, 1]."),
        field<&PriorOptions::steps>("steps", "Between pixels, in y and x. With -1, they span the image."),
        field<&PriorOptions::offsets>("offsets", "Of the centre within a pixel, in y and x.")),
    .infer = infer_anchors,
    .cpu = run_anchors<OnPlainCpu>,
    .gpu = NDRT_IF_CUDA(anchors_on_gpu),
    .constant = true,
    .dense_outputs = true,
};

void infer_decoding(Inference& call) {
  const auto& options = call.options<DetectionOptions>();
  const Shape& shape = call.input(0).shape();
  check_anchors(call.input(2).shape(), "cls_prob", shape, options.variances);
  if (const Shape offsets = {shape[0], 4 * shape[2]}; call.input(1).shape() != offsets)
    fail(ErrorKind::value, "expected loc_pred of shape {}, got {}", offsets, call.input(1).shape());
  if (options.background_id != 0) {
    fail(ErrorKind::value, "background_id must be 0, which is what MXNet takes whatever it is given; got {}",
         options.background_id);
  }
  const DType dtype = widened(convert_to_real(call, 3));
  call.output({shape[0], shape[2], DecodeAnchor<float>::kColumns}, dtype);
  call.output({shape[0], shape[2]}, dtype);
}

constexpr OpDef kDecode = {
    .name = "decode_anchors",
    .inputs = {{.name = "cls_prob"}, {.name = "loc_pred", .dense = true}, {.name = "anchor", .dense = true}},
    .options = describe_options<DetectionOptions>(),
    .infer = infer_decoding,
    .cpu = run_decoding<OnPlainCpu>,
    .gpu = NDRT_IF_CUDA(decode_on_gpu),
    .dense_outputs = true,
    .error_name = "multibox_detection",
};

NDArray detect(const NDArray& probabilities, const NDArray& offsets, const NDArray& anchors,
               const DetectionOptions& options) {
  const std::vector<NDArray> decoded = call_op_all(kDecode, {probabilities, offsets, anchors}, options);
  const NDArray& rows = decoded[0];
  const NDArray& keys = decoded[1];
  const DType dtype = promote(promote(probabilities.dtype(), offsets.dtype()), anchors.dtype());
  // Rows that the suppression does not sort stay in the order of their anchors, with the detections first.
  const auto unsorted = [&] { return argsort(equal(keys, -math::kInfinity<double>)); };
  if (!(options.nms_threshold > 0 && options.nms_threshold <= 1)) {
    const NDArray places = broadcast_exactly(unsorted()[{Ellipsis{}, NewAxis{}}], rows.shape());
    return with_dtype(take_along_axis(rows, places, 1, IndexMode::clip), dtype);
  }
  const SuppressOptions suppression{{.overlap_thresh = options.nms_threshold,
                                     .topk = options.nms_topk,
                                     .id_index = 0,
                                     .force_suppress = options.force_suppress},
                                    true};
  const bool sorts_all = options.nms_topk < 1 || options.nms_topk >= keys.shape()[1];
  const NDArray others = sorts_all ? NDArray() : unsorted();
  return with_dtype(suppress_best(suppress_detections_op(), rows, keys, others, suppression), dtype);
}

constexpr OpDef kDetection = composite<detect>({
    .name = "multibox_detection",
    .aliases = {"MultiBoxDetection", "_contrib_MultiBoxDetection"},
    .doc =
        "An SSD's detections (batch, anchors, 6): class, score and box, best first. A row whose class is -1 is no "
        "detection.",
    .inputs = {{.name = "cls_prob"}, {.name = "loc_pred"}, {.name = "anchor"}},
    .options = describe_options<DetectionOptions>(
        field<&DetectionOptions::clip>("clip", "Keeps the corners within [0, 1]."),
        field<&DetectionOptions::threshold>("threshold", "The least score."),
        field<&DetectionOptions::background_id>("background_id", "It must be 0."),
        field<&DetectionOptions::nms_threshold>(
            "nms_threshold", "The intersection over union that suppresses. Outside (0, 1], nothing is sorted."),
        field<&DetectionOptions::force_suppress>("force_suppress",
                                                 "Boxes of different classes suppress each other."),
        field<&DetectionOptions::variances>("variances", "The scales of the offsets in x, y, width and height."),
        field<&DetectionOptions::nms_topk>("nms_topk", "How many of the best take part; all if not positive.")),
});

}  // namespace

void check_anchors(const Shape& anchor, const char* name, const Shape& scores,
                   const std::vector<double>& variances) {
  if (scores.size() != 3)
    fail(ErrorKind::value, "expected {} of shape (batch, classes, anchors), got {}", name, scores);
  if (const Shape expected = {1, scores[2], 4}; anchor != expected)
    fail(ErrorKind::value, "expected anchor of shape {} for {} of shape {}, got {}", expected, name, scores,
         anchor);
  if (variances.size() != 4) fail(ErrorKind::value, "expected four variances, got {}", to_string(Attr(variances)));
}

OpList multibox_ops() { return {&kPrior, &kDetection}; }

}  // namespace detail

NDArray multibox_prior(const NDArray& data, const MultiboxPriorOptions& options) {
  return call_op(detail::kPrior, {data}, options);
}

NDArray multibox_detection(const NDArray& cls_prob, const NDArray& loc_pred, const NDArray& anchor,
                           const MultiboxDetectionOptions& options) {
  return call_op(detail::kDetection, {cls_prob, loc_pred, anchor}, options);
}

}  // namespace ndrt
