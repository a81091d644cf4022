// What the losses share, and the records of the commonest.

#include <ndrt/ops/ctc.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/indexing.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/softmax.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "gluon/loss/common.h"
#include "ops/internal/reshape.h"
#include "ops/internal/spread.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {

NDArray shaped_like(const LayerCall& call, const NDArray& label, const NDArray& pred) {
  if (label.size() != pred.size()) {
    fail(ErrorKind::value, "{}: expected a label with as many elements as the prediction's shape {}, got shape {}",
         call.title(), pred.shape(), label.shape());
  }
  return reshape_exactly(label, pred.shape());
}

DType result_dtype(const NDArray& pred, const NDArray& label, const NDArray& sample_weight) {
  DType dtype = pred.dtype();
  if (label.defined()) dtype = promote(dtype, label.dtype());
  if (sample_weight.defined() && sample_weight.ndim() > 0) dtype = promote(dtype, sample_weight.dtype());
  return is_floating(dtype) ? dtype : DType::float32;
}

NDArray weigh_terms(const LayerCall& call, const NDArray& terms, const NDArray& weights, const char* name) {
  if (!weights.defined()) return terms;
  const NDArray result = weigh(terms, weights);
  // Weights of (N,) on losses of (N, 1) would give every sample the mean of the weights.
  if (result.size() != terms.size()) {
    fail(ErrorKind::value, "{}: expected a {} that broadcasts to shape {}, got {}", call.title(), name,
         terms.shape(), weights.shape());
  }
  return reshape_exactly(result, terms.shape());
}

NDArray apply_weights(const LayerCall& call, const NDArray& terms, const NDArray& sample_weight, double factor) {
  return weigh_terms(call, factor == 1 ? terms : weigh(terms, factor), sample_weight, "sample_weight");
}

std::string describe_loss(const Layer& layer, std::optional<double> weight) {
  return fmt::format("batch_axis={}, w={}", layer.declared().batch_axis, weight ? float_text(*weight) : "None");
}

namespace {

/// The prediction less the label, in the dtype that a result of `dtype` is computed in.
NDArray differences(const LayerCall& call, DType dtype) {
  return with_dtype(call.input(0), widened(dtype)) -
         with_dtype(shaped_like(call, call.input(1), call.input(0)), widened(dtype));
}

struct L1Loss : Loss<loss::L1LossOptions> {
  NDArray forward(const LayerCall& call) const {
    const DType dtype = result_dtype(call.input(0), call.input(1), call.input(2));
    const NDArray gaps = differences(call, dtype);
    // Unlike `abs`, this gives a NaN of weight 0 a gradient of 0.
    const NDArray distances = weigh(gaps, sign(gaps.detach()));
    return with_dtype(mean_per_sample(weighted(call, distances, call.input(2), 1)), dtype);
  }
};

constexpr LayerDef kL1Loss = layer_record<L1Loss>(
    "L1Loss", "The mean of the absolute differences. `label` may have any shape of the size of `pred`.",
    kWeight<L1Loss>, kBatchAxis<L1Loss>);

struct L2Loss : Loss<loss::L2LossOptions> {
  NDArray forward(const LayerCall& call) const {
    const NDArray& sample_weight = call.input(2);
    const DType dtype = result_dtype(call.input(0), call.input(1), sample_weight);
    const NDArray gaps = differences(call, dtype);
    if (!sample_weight.defined() && weight > 0)
      return with_dtype(mean_square_per_index(gaps, batch_axis, 0.5 * weight), dtype);
    // A square may overflow where the mean does not, so one factor is weighted and divided by the count first.
    const std::int64_t samples = gaps.shape()[normalize_axis(batch_axis, gaps.ndim())];
    const double share = 0.5 * static_cast<double>(samples) / static_cast<double>(gaps.size());
    // There are usually fewer weights than gaps to multiply by the share.
    const NDArray scaled = sample_weight.defined() && sample_weight.ndim() > 0
                               ? weighted(call, gaps, with_dtype(sample_weight, gaps.dtype()) * share, 1)
                               : weighted(call, gaps, sample_weight, share);
    return with_dtype(sum(weigh(scaled, gaps), batch_axis, {.exclude = true}), dtype);
  }
};

constexpr LayerDef kL2Loss = layer_record<L2Loss>(
    "L2Loss", "The mean of half the squared differences. `label` may have any shape of the size of `pred`.",
    kWeight<L2Loss>, kBatchAxis<L2Loss>);

struct CrossEntropy : Loss<loss::SoftmaxCrossEntropyLossOptions> {
  void declare(Declaration& layer) const {
    Loss::declare(layer);
    layer.inputs[1].index = sparse_label;
  }
  NDArray forward(const LayerCall& call) const {
    const NDArray& pred = call.input(0);
    const NDArray& label = call.input(1);
    const DType dtype = result_dtype(pred, sparse_label ? NDArray() : label, call.input(2));
    if (sparse_label && !from_logits) {
      // With one loss for each sample, there is no mean to take.
      const bool is_final =
          pred.ndim() == 2 && !call.input(2).defined() && normalize_axis(axis, 2) != normalize_axis(batch_axis, 2);
      const NDArray losses = weighted(call, cross_entropy(pred, label, {axis, !is_final}), call.input(2), 1);
      return with_dtype(is_final ? losses : mean_per_sample(losses), dtype);
    }
    const NDArray log_probs = from_logits ? widened(pred) : log_softmax(widened(pred), {axis});
    const NDArray scores = sparse_label
                               ? pick(log_probs, label, {.axis = axis, .keepdims = true, .mode = IndexMode::strict})
                               : sum(weigh(log_probs, shaped_like(call, label, pred)), axis, {.keepdims = true});
    return with_dtype(mean_per_sample(weighted(call, scores, call.input(2), -1)), dtype);
  }
};

constexpr LayerDef kCrossEntropy = layer_record<CrossEntropy>(
    "SoftmaxCrossEntropyLoss", "Minus the log of the probability that the softmax of `pred` gives to `label`.",
    field<&CrossEntropy::axis, CrossEntropy>("axis", "That of the classes."),
    field<&CrossEntropy::sparse_label, CrossEntropy>("sparse_label", "A label is a class, and not a distribution."),
    field<&CrossEntropy::from_logits, CrossEntropy>("from_logits", "`pred` holds log-probabilities."),
    kWeight<CrossEntropy>, kBatchAxis<CrossEntropy>);

struct CTCLoss : Loss<loss::CTCLossOptions> {
  void declare(Declaration& layer) const {
    check_choice("layout", layout, "NTC", "TNC");
    check_choice("label_layout", label_layout, "NT", "TN");
    layer.inputs = {{.name = "pred"},
                    {.name = "label", .index = true},
                    {.name = "pred_lengths", .optional = true, .index = true},
                    {.name = "label_lengths", .optional = true, .index = true},
                    {.name = "sample_weight", .optional = true}};
    layer.batch_axis = label_layout == "TN" ? 1 : 0;
  }
  NDArray forward(const LayerCall& call) const {
    const NDArray& pred = call.input(0);
    if (pred.ndim() != 3) {
      fail(ErrorKind::value, "{}: expected a prediction with the three axes {}, got shape {}", call.title(), layout,
           pred.shape());
    }
    const NDArray losses =
        ctc_loss(layout == "NTC" ? swapaxes(pred, 0, 1) : pred,
                 label_layout == "NT" ? call.input(1) : transpose(call.input(1)),
                 {.data_lengths = call.input(2), .label_lengths = call.input(3), .blank_label = BlankLabel::last});
    return weighted(call, losses, call.input(4), 1);
  }
};

constexpr LayerDef kCTCLoss = layer_record<CTCLoss>(
    "CTCLoss",
    "`ctc_loss` on logits. Unlike in the op's default, the blank is the last class and the padding is -1.",
    field<&CTCLoss::layout, CTCLoss>("layout", "That of `pred`: NTC or TNC."),
    field<&CTCLoss::label_layout, CTCLoss>("label_layout", "That of `label`: NT or TN."), kWeight<CTCLoss>);

}  // namespace

std::vector<const LayerDef*> loss_records() {
  std::vector<const LayerDef*> records{&kCTCLoss, &kL1Loss, &kL2Loss, &kCrossEntropy};
  for (const auto list : {elementwise_loss_records, embedding_loss_records}) {
    for (const LayerDef* record : list()) records.push_back(record);
  }
  std::ranges::sort(records, {}, [](const LayerDef* record) { return std::string_view(record->name); });
  return records;
}

}  // namespace ndrt::detail

namespace ndrt::gluon::loss {

using detail::Layer;

L1Loss::L1Loss(const L1LossOptions& options, const BlockOptions& block)
    : Loss(Layer::of(detail::kL1Loss, detail::L1Loss{{options}}), block) {}

L2Loss::L2Loss(const L2LossOptions& options, const BlockOptions& block)
    : Loss(Layer::of(detail::kL2Loss, detail::L2Loss{{options}}), block) {}

SoftmaxCrossEntropyLoss::SoftmaxCrossEntropyLoss(const SoftmaxCrossEntropyLossOptions& options,
                                                 const BlockOptions& block)
    : Loss(Layer::of(detail::kCrossEntropy, detail::CrossEntropy{{options}}), block) {}

CTCLoss::CTCLoss(const CTCLossOptions& options, const BlockOptions& block)
    : Loss(Layer::of(detail::kCTCLoss, detail::CTCLoss{{options}}), block) {}

}  // namespace ndrt::gluon::loss
