#include "ops/detection/targets.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/sort.h>

#include "ops/core/families.h"
#include "ops/detection/plain_cpu.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

using Options = MultiboxTargetOptions;

void infer_matching(Inference& call) {
  const auto& options = call.options<Options>();
  const Shape& labels = call.input(1).shape();
  const Shape& logits = call.input(2).shape();
  check_anchors(call.input(0).shape(), "cls_pred", logits, options.variances);
  if (logits[1] == 0) fail(ErrorKind::value, "cls_pred of shape {} has no class for the background", logits);
  if (labels.size() != 3 || labels[0] != logits[0] || labels[2] < 5)
    fail(ErrorKind::value, "expected label of shape ({}, objects, 5 or more), got {}", logits[0], labels);
  if (options.negative_mining_ratio > 0 && !(options.negative_mining_thresh > 0))
    fail(ErrorKind::value, "expected a positive negative_mining_thresh, got {}", options.negative_mining_thresh);
  call.output({logits[0], logits[2]}, DType::int64);
  call.output({logits[0], logits[2]}, widened(convert_to_real(call, 3)));
  call.workspace(Workspace::bytes_for<Claims>(labels));
}

constexpr OpDef kMatch = {
    .name = "match_anchors",
    .inputs = {{.name = "anchor", .dense = true}, {.name = "label", .dense = true}, {.name = "cls_pred"}},
    .options = describe_options<Options>(),
    .infer = infer_matching,
    .cpu = run_matching<OnPlainCpu>,
    .gpu = NDRT_IF_CUDA(match_on_gpu),
    .constant = true,
    .dense_outputs = true,
    .error_name = "multibox_target",
};

void infer_targets(Inference& call) {
  const ArrayView& keys = call.input(kSortedKeys);
  const Shape offsets = {keys.shape()[0], 4 * keys.shape()[1]};
  for (const Shape& shape : {offsets, offsets, keys.shape()}) call.output(shape, keys.dtype());
}

constexpr OpDef kWriteTargets = {
    .name = "write_targets",
    .inputs = {{.name = "anchor", .dense = true},
               {.name = "label", .dense = true},
               {.name = "matches", .dense = true},
               {.name = "sorted_keys", .dense = true},
               {.name = "sorted_anchors", .dense = true},
               {.name = "positives", .dense = true}},
    .options = describe_options<Options>(),
    .infer = infer_targets,
    .cpu = run_targets<OnPlainCpu>,
    .gpu = NDRT_IF_CUDA(targets_on_gpu),
    .constant = true,
    .dense_outputs = true,
    .error_name = "multibox_target",
};

std::vector<NDArray> make_targets(const NDArray& anchors, const NDArray& labels, const NDArray& logits,
                                  const Options& options) {
  const std::vector<NDArray> matched = call_op_all(kMatch, {anchors, labels, logits}, options);
  const DType real = matched[1].dtype();
  const TopK sorted = topk(matched[1], 0, {.is_ascend = true});
  std::vector<NDArray> targets = call_op_all(kWriteTargets,
                                             {with_dtype(anchors, real), with_dtype(labels, real), matched[0],
                                              sorted.values, sorted.indices, sum(greater_equal(matched[0], 0), 1)},
                                             options);
  const DType dtype = promote(promote(anchors.dtype(), labels.dtype()), logits.dtype());
  for (NDArray& target : targets) target = with_dtype(target, dtype);
  return targets;
}

constexpr OpDef kTarget = composite<make_targets>({
    .name = "multibox_target",
    .aliases = {"MultiBoxTarget", "_contrib_MultiBoxTarget"},
    .doc = "What an SSD should predict for rows of class and box in `label`: the anchors' offsets, their mask, and "
           "their classes, with 0 for the background.",
    .inputs = {{.name = "anchor"}, {.name = "label"}, {.name = "cls_pred"}},
    .options = describe_options<Options>(
        field<&Options::overlap_threshold>("overlap_threshold", "An anchor matches an object above this overlap."),
        field<&Options::ignore_label>("ignore_label", "The class of an anchor that takes no part."),
        field<&Options::negative_mining_ratio>("negative_mining_ratio",
                                               "Negatives for each match; all the rest if not positive."),
        field<&Options::negative_mining_thresh>("negative_mining_thresh", "A negative overlaps less than this."),
        field<&Options::minimum_negative_samples>("minimum_negative_samples", "The fewest negatives of an image."),
        field<&Options::variances>("variances", "The scales of the offsets in x, y, width and height.")),
    .constant = true,
    .several_outputs = true,
});

}  // namespace

const OpDef& multibox_target_op() { return kTarget; }

}  // namespace detail

MultiboxTargets multibox_target(const NDArray& anchor, const NDArray& label, const NDArray& cls_pred,
                                const MultiboxTargetOptions& options) {
  const std::vector<NDArray> targets = call_op_all(detail::kTarget, {anchor, label, cls_pred}, options);
  return {targets[0], targets[1], targets[2]};
}

}  // namespace ndrt
