#include "ops/detection/nms.h"

#include <ndrt/ops/sort.h>

#include "ops/core/families.h"
#include "ops/detection/plain_cpu.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

void check_columns(const Shape& shape, const BoxNmsOptions& options) {
  if (shape.size() < 2) fail(ErrorKind::value, "expected data of shape (..., boxes, columns), got {}", shape);
  const std::int64_t width = shape.back();
  const std::int64_t start = options.coord_start;
  if (start < 0 || start > width - 4)
    fail(ErrorKind::value, "coord_start is {}, but four coordinates must fit in rows of {}", start, width);
  const auto check = [&](const char* name, std::int64_t column) {
    if (column < 0 || column >= width || (column >= start && column < start + 4)) {
      fail(ErrorKind::value, "{} is {}, but must be one of {} columns, and not a coordinate ({} to {})", name,
           column, width, start, start + 3);
    }
  };
  check("score_index", options.score_index);
  if (options.id_index >= 0) check("id_index", options.id_index);
  if (options.id_index == options.score_index)
    fail(ErrorKind::value, "id_index and score_index are both {}", options.id_index);
}

void infer_scores(Inference& call) {
  const Shape& shape = call.input(0).shape();
  call.output(Shape(shape.begin(), shape.end() - 1), call.input(0).dtype());
}

constexpr OpDef kScores = {
    .name = "box_scores",
    .inputs = {{.name = "data", .dense = true}},
    .options = describe_options<BoxNmsOptions>(),
    .infer = infer_scores,
    .cpu = run_scores<OnPlainCpu>,
    .gpu = NDRT_IF_CUDA(scores_on_gpu),
    .constant = true,
    .dense_outputs = true,
    .error_name = "box_nms",
};

void infer_suppression(Inference& call) {
  const ArrayView& rows = call.input(kRows);
  call.output(rows.shape(), rows.dtype());
  if (rows.size() == 0) return;
  const std::int64_t count = call.input(kTopKeys).shape().back();
  visit_real(rows.dtype(), [&]<class Real>(Real) {
    call.workspace(Workspace::bytes_for<Candidates<Real>>(call.input(kTopKeys).size() / count, count,
                                                          call.context().is_gpu()));
  });
}

template <class Real>
bool overlaps_any(const Candidates<Real>& all, std::int64_t begin, std::int64_t end, const Candidate<Real>& later,
                  Real threshold) {
  constexpr std::int64_t kBetweenExits = 128;
  for (std::int64_t first = begin; first < end; first += kBetweenExits) {
    const std::int64_t last = smaller(first + kBetweenExits, end);
    int found = 0;
    for (std::int64_t i = first; i < last; ++i) found |= static_cast<int>(all.get(i).overlaps(later, threshold));
    if (found != 0) return true;
  }
  return false;
}

template <class Real>
void settle_image(const Candidates<Real>& all, std::int64_t image, Real threshold) {
  const std::int64_t first = image * all.count;
  std::int64_t end = first;
  for (std::int64_t rank = 0; rank < all.count && !all.is_dropped[first + rank]; ++rank) {
    const Candidate<Real> candidate = all.get(first + rank);
    all.is_dropped[first + rank] = overlaps_any(all, first, end, candidate, threshold);
    if (all.is_dropped[first + rank]) continue;
    all.kept_ranks[end] = rank;
    all.set(end++, candidate);
  }
  all.kept[image] = end - first;
}

void suppress_on_cpu(const KernelCall& call) {
  run_suppression<OnPlainCpu>(call, [](const auto& all, auto threshold) {
    parallel_for(all.images, grain_for(all.count * 32), [&](std::int64_t begin, std::int64_t end) {
      vectorized([all, threshold, begin, end] {
        for (std::int64_t image = begin; image < end; ++image) settle_image(all, image, threshold);
      });
    });
  });
}

constexpr OpDef suppress_op(const char* name, const char* error_name) {
  return {
      .name = name,
      .inputs = {{.name = "data", .dense = true},
                 {.name = "top_keys", .dense = true},
                 {.name = "top_rows", .dense = true},
                 {.name = "other_rows", .optional = true, .dense = true}},
      .options = describe_options<SuppressOptions>(),
      .infer = infer_suppression,
      .cpu = suppress_on_cpu,
      .gpu = NDRT_IF_CUDA(suppress_on_gpu),
      .dense_outputs = true,
      .error_name = error_name,
  };
}

constexpr OpDef kSuppressBoxes = suppress_op("suppress_boxes", "box_nms");
constexpr OpDef kSuppressDetections = suppress_op("suppress_detections", "multibox_detection");

NDArray keep_best_boxes(const NDArray& data, const BoxNmsOptions& options) {
  require_floating(data.dtype());
  check_columns(data.shape(), options);
  if (options.topk == 0) return data.copy();
  const NDArray rows = widened(data).contiguous();
  const NDArray keys = call_op(kScores, {rows}, options);
  return with_dtype(suppress_best(kSuppressBoxes, rows, keys, {}, {options}), data.dtype());
}

constexpr OpDef kBoxNms = composite<keep_best_boxes>({
    .name = "box_nms",
    .aliases = {"_contrib_box_nms", "box_non_maximum_suppression"},
    .doc = "Non-maximum suppression of rows (..., boxes, columns). Those that are kept come first, by score, and "
           "rows of -1 follow.",
    .options = describe_options<BoxNmsOptions>(
        field<&BoxNmsOptions::overlap_thresh>(
            "overlap_thresh", "A box goes if its intersection over union with a better one is above this."),
        field<&BoxNmsOptions::valid_thresh>("valid_thresh", "A score must be above this."),
        field<&BoxNmsOptions::topk>("topk", "How many of the best take part; all if negative. 0 gives a copy."),
        field<&BoxNmsOptions::coord_start>("coord_start", "The first of the four columns of the box."),
        field<&BoxNmsOptions::score_index>("score_index", "The column of the score."),
        field<&BoxNmsOptions::id_index>("id_index", "The column of the class; none if negative."),
        field<&BoxNmsOptions::background_id>("background_id", "The class whose boxes are dropped."),
        field<&BoxNmsOptions::force_suppress>("force_suppress", "Boxes of different classes suppress each other."),
        field<&BoxNmsOptions::in_format>("in_format", "(left, top, right, bottom), or (x, y, width, height).",
                                         {"corner", "center"}),
        field<&BoxNmsOptions::out_format>("out_format",
                                          "As in MXNet, a box whose first coordinate is negative is not converted.",
                                          {"corner", "center"})),
});

}  // namespace

NDArray suppress_best(const OpDef& op, const NDArray& rows, const NDArray& keys, const NDArray& other_rows,
                      const SuppressOptions& options) {
  const TopK best = topk(keys, smaller(options.topk, keys.shape().back()));
  return call_op(op, {rows, best.values, best.indices, other_rows}, options);
}

const OpDef& suppress_detections_op() { return kSuppressDetections; }
const OpDef& box_nms_op() { return kBoxNms; }

}  // namespace detail

NDArray box_nms(const NDArray& data, const BoxNmsOptions& options) {
  return call_op(detail::kBoxNms, {data}, options);
}

}  // namespace ndrt
