// The losses that have a term for each element of the prediction.

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/softmax.h>

#include <cmath>
#include <numbers>

#include "gluon/loss/common.h"
#include "ops/internal/reshape.h"

namespace ndrt::detail {
namespace {

/// Added to a probability before its log is taken.
constexpr double kTiny = 1e-12;

/// A call's prediction and label, in one shape and in the dtype that the loss is computed in.
class Terms {
 public:
  Terms(const LayerCall& call, const NDArray& given_pred, const NDArray& given_label, double scale)
      : call_(call), scale_(scale), dtype_(result_dtype(call.input(0), given_label, call.input(2))) {
    pred = with_dtype(given_pred, widened(dtype_));
    label = with_dtype(shaped_like(call, given_label, pred), widened(dtype_));
    if (!call.input(2).defined() || !autograd::is_recording()) return;
    // A gradient of 0 would become NaN on its way through a term that is not finite.
    pred = where(apply_weights(call, ones_like(pred), call.input(2).detach(), 1), pred, pred.detach());
  }
  Terms(const LayerCall& call, double scale) : Terms(call, call.input(0), call.input(1), scale) {}

  NDArray weighted(const NDArray& terms) const { return apply_weights(call_, terms, call_.input(2), scale_); }
  NDArray rounded(const NDArray& losses) const { return with_dtype(losses, dtype_); }
  NDArray mean_per_sample(const NDArray& terms) const {
    return rounded(mean(weighted(terms), call_.declared().batch_axis, {.exclude = true}));
  }

  NDArray pred;
  NDArray label;

 private:
  const LayerCall& call_;
  double scale_;
  DType dtype_;
};

/// Minus the log-likelihood of a logit, with a weight for each outcome. Neither term cancels the other.
NDArray logistic(const NDArray& logits, const NDArray& of_one, const NDArray& of_zero) {
  return weigh(of_one, softplus(-logits)) + weigh(of_zero, softplus(logits));
}

struct BinaryCrossEntropy : Loss<loss::SigmoidBinaryCrossEntropyLossOptions> {
  void declare(Declaration& layer) const {
    Loss::declare(layer);
    layer.inputs.push_back({.name = "pos_weight", .optional = true, .number = true});
  }
  NDArray forward(const LayerCall& call) const {
    const Terms x(call, scale());
    const NDArray of_one = weigh_terms(call, x.label, call.input(3), "pos_weight");
    if (!from_sigmoid) return x.mean_per_sample(logistic(x.pred, of_one, 1 - x.label));
    return x.mean_per_sample(weigh(x.label - 1, log(1 - x.pred + kTiny)) - weigh(of_one, log(x.pred + kTiny)));
  }
};

constexpr LayerDef kBinaryCrossEntropy = layer_record<BinaryCrossEntropy>(
    "SigmoidBinaryCrossEntropyLoss",
    "The cross entropy of sigmoid(`pred`) for labels from 0 to 1. The call's `pos_weight` weighs the label 1.",
    field<&BinaryCrossEntropy::from_sigmoid, BinaryCrossEntropy>("from_sigmoid", "`pred` holds probabilities."),
    kWeight<BinaryCrossEntropy>, kBatchAxis<BinaryCrossEntropy>);

struct Logistic : Loss<loss::LogisticLossOptions> {
  void declare(Declaration& layer) const {
    check_choice("label_format", label_format, "signed", "binary");
    Loss::declare(layer);
  }
  NDArray forward(const LayerCall& call) const {
    const Terms x(call, scale());
    const NDArray of_one = label_format == "signed" ? (x.label + 1) / 2 : x.label;
    return x.mean_per_sample(logistic(x.pred, of_one, 1 - of_one));
  }
};

constexpr LayerDef kLogistic = layer_record<Logistic>(
    "LogisticLoss", "The mean of log(1 + exp(-`pred` * `label`)).", kWeight<Logistic>, kBatchAxis<Logistic>,
    field<&Logistic::label_format, Logistic>("label_format", "signed for labels of -1 and 1, binary for 0 and 1."));

struct KLDiv : Loss<loss::KLDivLossOptions> {
  NDArray forward(const LayerCall& call) const {
    const NDArray& pred = call.input(0);
    const NDArray& label = call.input(1);
    const Terms x(call, from_logits ? pred : log_softmax(widened(pred), {axis}),
                  label.size() < pred.size() ? broadcast_exactly(label, pred.shape()) : label, scale());
    const NDArray terms = x.weighted(weigh(x.label, log(x.label + kTiny) - x.pred));
    return x.rounded(sum(terms, batch_axis, {.exclude = true}));
  }
};

constexpr LayerDef kKLDiv = layer_record<KLDiv>(
    "KLDivLoss", "The Kullback-Leibler divergence: the sum of `label` * (log(`label`) - `pred`).",
    field<&KLDiv::from_logits, KLDiv>("from_logits",
                                      "`pred` holds log-probabilities. Otherwise it gets log_softmax."),
    field<&KLDiv::axis, KLDiv>("axis", "That of the log_softmax."), kWeight<KLDiv>, kBatchAxis<KLDiv>);

struct Huber : Loss<loss::HuberLossOptions> {
  void declare(Declaration& layer) const {
    if (!(rho > 0)) throw Error(ErrorKind::value, "expected a rho above 0, got " + float_text(rho));
    Loss::declare(layer);
  }
  NDArray forward(const LayerCall& call) const {
    const Terms x(call, scale());
    const NDArray gaps = x.pred - x.label;
    // The slope times the gap less half its clipped value: one formula for both parts, with no square to overflow.
    const NDArray near = clip(gaps.detach(), -rho, rho);
    return x.mean_per_sample(weigh(near / rho, gaps - near / 2));
  }
};

constexpr LayerDef kHuber = layer_record<Huber>(
    "HuberLoss",
    "The mean of d^2 / (2 `rho`) for differences d up to `rho`, and of |d| - `rho` / 2 for larger ones.",
    field<&Huber::rho, Huber>("rho", "Where the square ends."), kWeight<Huber>, kBatchAxis<Huber>);

template <bool Squared>
struct Hinge : Loss<loss::MarginLossOptions> {
  NDArray forward(const LayerCall& call) const {
    const Terms x(call, scale());
    const NDArray shortfalls = relu(margin - x.pred * x.label);
    return x.mean_per_sample(Squared ? square(shortfalls) : shortfalls);
  }

  static constexpr LayerDef record(const char* name, const char* doc) {
    return layer_record<Hinge>(name, doc,
                               field<&Hinge::margin, Hinge>("margin", "What `pred` * `label` should reach."),
                               kWeight<Hinge>, kBatchAxis<Hinge>);
  }
};

constexpr LayerDef kHinge =
    Hinge<false>::record("HingeLoss", "The mean of max(0, `margin` - `pred` * `label`), for labels of -1 and 1.");
constexpr LayerDef kSquaredHinge = Hinge<true>::record("SquaredHingeLoss", "The mean of the squared hinge losses.");

struct Poisson : Loss<loss::PoissonNLLLossOptions> {
  void declare(Declaration& layer) const {
    Loss::declare(layer);
    layer.inputs[1].name = "target";
    layer.inputs.push_back({.name = "epsilon", .optional = true, .number = true});
  }
  NDArray forward(const LayerCall& call) const {
    const Terms x(call, scale());
    const Operand epsilon = call.input(3).defined() ? Operand(call.input(3)) : Operand(1e-8);
    NDArray terms =
        from_logits ? exp(x.pred) - weigh(x.label, x.pred) : x.pred - weigh(x.label, log(add(x.pred, epsilon)));
    if (compute_full) {
      const NDArray count = maximum(x.label, 1);
      terms =
          terms + where(x.label > 1, (count + 0.5) * log(count) - count + std::log(2 * std::numbers::pi) / 2, 0);
    }
    return x.rounded(reshape_exactly(mean(x.weighted(terms)), {1}));
  }
};

constexpr LayerDef kPoisson = layer_record<Poisson>(
    "PoissonNLLLoss", "rate - `target` * log(rate), as one mean over the whole batch, of shape (1,).",
    kWeight<Poisson>, field<&Poisson::from_logits, Poisson>("from_logits", "`pred` is the log of the rate."),
    field<&Poisson::batch_axis, Poisson>("batch_axis", "The mean is the same for any."),
    field<&Poisson::compute_full, Poisson>("compute_full", "Adds Stirling's form of log(`target`!)."));

}  // namespace

std::vector<const LayerDef*> elementwise_loss_records() {
  return {&kBinaryCrossEntropy, &kLogistic, &kKLDiv, &kHuber, &kHinge, &kSquaredHinge, &kPoisson};
}

}  // namespace ndrt::detail

namespace ndrt::gluon::loss {

using detail::Layer;

SigmoidBinaryCrossEntropyLoss::SigmoidBinaryCrossEntropyLoss(const SigmoidBinaryCrossEntropyLossOptions& options,
                                                             const BlockOptions& block)
    : Loss(Layer::of(detail::kBinaryCrossEntropy, detail::BinaryCrossEntropy{{options}}), block) {}

LogisticLoss::LogisticLoss(const LogisticLossOptions& options, const BlockOptions& block)
    : Loss(Layer::of(detail::kLogistic, detail::Logistic{{options}}), block) {}

KLDivLoss::KLDivLoss(const KLDivLossOptions& options, const BlockOptions& block)
    : Loss(Layer::of(detail::kKLDiv, detail::KLDiv{{options}}), block) {}

HuberLoss::HuberLoss(const HuberLossOptions& options, const BlockOptions& block)
    : Loss(Layer::of(detail::kHuber, detail::Huber{{options}}), block) {}

HingeLoss::HingeLoss(const MarginLossOptions& options, const BlockOptions& block)
    : Loss(Layer::of(detail::kHinge, detail::Hinge<false>{{options}}), block) {}

SquaredHingeLoss::SquaredHingeLoss(const MarginLossOptions& options, const BlockOptions& block)
    : Loss(Layer::of(detail::kSquaredHinge, detail::Hinge<true>{{options}}), block) {}

PoissonNLLLoss::PoissonNLLLoss(const PoissonNLLLossOptions& options, const BlockOptions& block)
    : Loss(Layer::of(detail::kPoisson, detail::Poisson{{options}}), block) {}

}  // namespace ndrt::gluon::loss
