#include <ndrt/gluon/loss.h>
#include <ndrt/ops/ctc.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/indexing.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/softmax.h>
#include <ndrt/ops/views.h>

#include "gluon/internal/block_state.h"
#include "ops/internal/conversions.h"
#include "ops/internal/reshape.h"
#include "ops/internal/spread.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::gluon::loss {
namespace {

using detail::fail;
using detail::widened;
using detail::with_dtype;

NDArray shaped_like(const Loss& loss, const NDArray& label, const NDArray& pred) {
  if (label.size() != pred.size()) {
    fail(ErrorKind::value, "{}: expected a label with as many elements as the prediction's shape {}, got shape {}",
         loss.type_name(), pred.shape(), label.shape());
  }
  return detail::reshape_exactly(label, pred.shape());
}

/// The losses are computed in float32 at least, and rounded to this at the end.
DType result_dtype(const NDArray& pred, const NDArray& label, const NDArray& sample_weight) {
  DType dtype = pred.dtype();
  if (label.defined()) dtype = detail::promote(dtype, label.dtype());
  if (sample_weight.defined() && sample_weight.ndim() > 0) dtype = detail::promote(dtype, sample_weight.dtype());
  return is_floating(dtype) ? dtype : DType::float32;
}

}  // namespace

std::string Loss::describe() const {
  return fmt::format("{}(batch_axis={}, w={})", type_name(), batch_axis_,
                     weight_ ? detail::float_text(*weight_) : "None");
}

NDArray Loss::weighted(const NDArray& loss, const NDArray& sample_weight, double factor) const {
  factor *= weight();
  NDArray result = factor == 1 ? loss : weigh(loss, factor);
  if (sample_weight.defined()) result = weigh(result, sample_weight);
  // Weights of (N,) on losses of (N, 1) would give every sample the mean of the weights.
  if (result.size() != loss.size()) {
    fail(ErrorKind::value, "{}: expected a sample_weight that broadcasts to shape {}, got {}", type_name(),
         loss.shape(), sample_weight.shape());
  }
  return detail::reshape_exactly(result, loss.shape());
}

NDArray Loss::mean_per_sample(const NDArray& loss) const { return mean(loss, batch_axis_, {.exclude = true}); }

NDArray L2Loss::operator()(const NDArray& pred, const NDArray& label, const NDArray& sample_weight) const {
  const DType dtype = result_dtype(pred, label, sample_weight);
  const NDArray gaps =
      with_dtype(pred, widened(dtype)) - with_dtype(shaped_like(*this, label, pred), widened(dtype));
  if (!sample_weight.defined() && weight() > 0)
    return with_dtype(detail::mean_square_per_index(gaps, batch_axis(), 0.5 * weight()), dtype);
  // A square may overflow where the mean does not, so one factor is weighted and divided by the count first.
  const std::int64_t samples = gaps.shape()[detail::normalize_axis(batch_axis(), gaps.ndim())];
  const double share = 0.5 * static_cast<double>(samples) / static_cast<double>(gaps.size());
  // There are usually fewer weights than gaps to multiply by it.
  const NDArray scaled = sample_weight.defined() && sample_weight.ndim() > 0
                             ? weighted(gaps, with_dtype(sample_weight, gaps.dtype()) * share)
                             : weighted(gaps, sample_weight, share);
  const NDArray terms = weigh(scaled, gaps);
  return with_dtype(sum(terms, batch_axis(), {.exclude = true}), dtype);
}

NDArray SoftmaxCrossEntropyLoss::operator()(const NDArray& pred, const NDArray& label,
                                            const NDArray& sample_weight) const {
  const NDArray log_probs = options_.from_logits ? widened(pred) : log_softmax(widened(pred), {options_.axis});
  const NDArray scores =
      options_.sparse_label
          ? pick(log_probs, label, {.axis = options_.axis, .keepdims = true, .mode = IndexMode::strict})
          : sum(weigh(log_probs, shaped_like(*this, label, pred)), options_.axis, {.keepdims = true});
  return with_dtype(mean_per_sample(weighted(scores, sample_weight, -1)),
                    result_dtype(pred, options_.sparse_label ? NDArray() : label, sample_weight));
}

CTCLoss::CTCLoss(const CTCLossOptions& options, const BlockOptions& block)
    : Loss("CTCLoss", options.weight, options.label_layout == "TN" ? 1 : 0, block),
      batch_first_(detail::is_first_choice("CTCLoss", "layout", options.layout, "NTC", "TNC")),
      labels_batch_first_(detail::is_first_choice("CTCLoss", "label_layout", options.label_layout, "NT", "TN")) {}

NDArray CTCLoss::operator()(const NDArray& pred, const NDArray& label, const NDArray& pred_lengths,
                            const NDArray& label_lengths, const NDArray& sample_weight) const {
  if (pred.ndim() != 3) {
    fail(ErrorKind::value, "{}: expected a prediction with the three axes {}, got shape {}", type_name(),
         batch_first_ ? "NTC" : "TNC", pred.shape());
  }
  const NDArray losses =
      ctc_loss(batch_first_ ? swapaxes(pred, 0, 1) : pred, labels_batch_first_ ? label : transpose(label),
               {.data_lengths = pred_lengths, .label_lengths = label_lengths, .blank_label = BlankLabel::last});
  return weighted(losses, sample_weight);
}

}  // namespace ndrt::gluon::loss
