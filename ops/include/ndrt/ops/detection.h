#pragma once

// The ops of object detectors, with MXNet's results. A box is (left, top, right, bottom). They are for inference:
// anchors and targets are constants, and a backward pass through one of the others is an error.

#include <ndrt/runtime/ndarray.h>

#include <vector>

namespace ndrt {

enum class BoxFormat {
  corner,  ///< (left, top, right, bottom)
  center,  ///< (x, y, width, height)
};

struct BoxNmsOptions {
  double overlap_thresh = 0.5;  ///< A box goes if its intersection over union with a better one is above this.
  double valid_thresh = 0;      ///< A score must be above this.
  std::int64_t topk = -1;       ///< How many of the best boxes take part. With 0, the result is a copy.
  std::int64_t coord_start = 2;
  std::int64_t score_index = 1;
  std::int64_t id_index = -1;       ///< The column of the class, if there is one.
  std::int64_t background_id = -1;  ///< The class whose boxes are dropped.
  bool force_suppress = false;      ///< Boxes of different classes suppress each other too.
  BoxFormat in_format = BoxFormat::corner;
  BoxFormat out_format = BoxFormat::corner;  ///< A box whose first coordinate is negative is not converted.
};

/// Non-maximum suppression of the rows of `data`, which is (..., boxes, columns). The result has that shape: the
/// rows that are kept, best first and with ties in their order, and then rows of -1.
NDRT_API NDArray box_nms(const NDArray& data, const BoxNmsOptions& options = {});

struct MultiboxPriorOptions {
  std::vector<double> sizes = {1};   ///< As shares of the image's height.
  std::vector<double> ratios = {1};  ///< Of width to height.
  bool clip = false;
  std::vector<double> steps = {-1, -1};      ///< Between pixels, in y and x. With -1, they span the image.
  std::vector<double> offsets = {0.5, 0.5};  ///< Of the centre within a pixel, in y and x.
};

/// The anchors of a feature map (batch, channels, height, width), as (1, anchors, 4). Each pixel has every size
/// with the first ratio, and then the first size with every other ratio.
NDRT_API NDArray multibox_prior(const NDArray& data, const MultiboxPriorOptions& options = {});

struct MultiboxDetectionOptions {
  bool clip = true;
  double threshold = 0.01;         ///< The least score.
  std::int64_t background_id = 0;  ///< It must be 0.
  double nms_threshold = 0.5;      ///< Outside (0, 1], nothing is sorted or suppressed.
  bool force_suppress = false;
  std::vector<double> variances = {0.1, 0.1, 0.2, 0.2};
  std::int64_t nms_topk = -1;
};

/// An SSD's detections, from `cls_prob` (batch, classes, anchors), `loc_pred` (batch, 4 * anchors) and `anchor`
/// (1, anchors, 4). The result is (batch, anchors, 6), with rows of class, score and box, best first. A row whose
/// class is -1 is no detection.
NDRT_API NDArray multibox_detection(const NDArray& cls_prob, const NDArray& loc_pred, const NDArray& anchor,
                                    const MultiboxDetectionOptions& options = {});

struct MultiboxTargetOptions {
  double overlap_threshold = 0.5;
  double ignore_label = -1;
  double negative_mining_ratio = -1;  ///< Background anchors for each matched one. If not positive, all the rest.
  double negative_mining_thresh = 0.5;
  std::int64_t minimum_negative_samples = 0;
  std::vector<double> variances = {0.1, 0.1, 0.2, 0.2};
};

struct MultiboxTargets {
  NDArray loc_target;  ///< (batch, 4 * anchors)
  NDArray loc_mask;    ///< (batch, 4 * anchors)
  NDArray cls_target;  ///< (batch, anchors): 0 for the background, else the class plus 1, or `ignore_label`.
};

/// What an SSD should predict. `label` is (batch, objects, 5 or more), with rows of class and box that end at a
/// class of -1. `cls_pred` (batch, classes, anchors) holds the logits by which hard negatives are chosen.
NDRT_API MultiboxTargets multibox_target(const NDArray& anchor, const NDArray& label, const NDArray& cls_pred,
                                         const MultiboxTargetOptions& options = {});

struct RoiPoolingOptions {
  Shape pooled_size;         ///< The rows and columns of bins.
  double spatial_scale = 1;  ///< From the regions' coordinates to the feature map's.
};

/// The maximum of each bin of each region. `data` is (batch, channels, height, width), and each row of `rois` is an
/// image's number and a box. A region of an image that does not exist gives zeros.
NDRT_API NDArray roi_pooling(const NDArray& data, const NDArray& rois, const RoiPoolingOptions& options);

struct RoiAlignOptions {
  Shape pooled_size;
  double spatial_scale = 1;
  std::int64_t sample_ratio = -1;   ///< Samples along each side of a bin. If not positive, about one a pixel.
  bool position_sensitive = false;  ///< Each bin reads channels of its own.
  bool aligned = false;             ///< Pixels have their centres at half coordinates.
};

/// As `roi_pooling`, with the mean of bilinear samples. A negative image number gives zeros, and one past the batch
/// is an error.
NDRT_API NDArray roi_align(const NDArray& data, const NDArray& rois, const RoiAlignOptions& options);

}  // namespace ndrt
