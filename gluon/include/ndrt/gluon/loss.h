#pragma once

// Each gives one loss per sample. It is multiplied by `weight`, and by `sample_weight` if that is defined, before
// the mean over the axes other than `batch_axis` is taken. A weight of 0 removes its term, even one that is not
// finite.

#include <ndrt/gluon/block.h>

namespace ndrt::gluon::loss {

class NDRT_API Loss : public LayerBlock {
 public:
  NDArray operator()(const NDArray& pred, const NDArray& label, const NDArray& sample_weight = {}) const {
    return run({pred, label, sample_weight});
  }

 protected:
  using LayerBlock::LayerBlock;
};

struct L1LossOptions {
  std::optional<double> weight = std::nullopt;
  std::int64_t batch_axis = 0;
};

/// The absolute difference. `label` may have any shape of the size of `pred`.
struct NDRT_API L1Loss : Loss {
  explicit L1Loss(const L1LossOptions& options = {}, const BlockOptions& block = {});
};

struct L2LossOptions {
  double weight = 1;
  std::int64_t batch_axis = 0;
};

/// Half the squared difference. `label` may have any shape of the size of `pred`.
struct NDRT_API L2Loss : Loss {
  explicit L2Loss(const L2LossOptions& options = {}, const BlockOptions& block = {});
};

struct SoftmaxCrossEntropyLossOptions {
  std::int64_t axis = -1;    ///< That of the classes.
  bool sparse_label = true;  ///< A label is a class. Otherwise it is a distribution over them.
  bool from_logits = false;  ///< As in Gluon, this means that `pred` holds log-probabilities.
  std::optional<double> weight = std::nullopt;
  std::int64_t batch_axis = 0;
};

struct NDRT_API SoftmaxCrossEntropyLoss : Loss {
  explicit SoftmaxCrossEntropyLoss(const SoftmaxCrossEntropyLossOptions& options = {},
                                   const BlockOptions& block = {});
};

struct CTCLossOptions {
  std::string layout = "NTC";       ///< Or "TNC".
  std::string label_layout = "NT";  ///< Or "TN".
  std::optional<double> weight = std::nullopt;
};

/// ctc_loss on logits. As in Gluon, and unlike the op's default, the blank is the last class and the padding is -1.
struct NDRT_API CTCLoss : Loss {
  explicit CTCLoss(const CTCLossOptions& options = {}, const BlockOptions& block = {});

  NDArray operator()(const NDArray& pred, const NDArray& label, const NDArray& pred_lengths = {},
                     const NDArray& label_lengths = {}, const NDArray& sample_weight = {}) const {
    return run({pred, label, pred_lengths, label_lengths, sample_weight});
  }
};

using SoftmaxCELoss = SoftmaxCrossEntropyLoss;

struct SigmoidBinaryCrossEntropyLossOptions {
  bool from_sigmoid = false;  ///< `pred` holds probabilities. Logits are more accurate.
  std::optional<double> weight = std::nullopt;
  std::int64_t batch_axis = 0;
};

/// Labels are from 0 to 1. `pos_weight` broadcasts to `pred`, and multiplies the terms of the label 1.
struct NDRT_API SigmoidBinaryCrossEntropyLoss : Loss {
  explicit SigmoidBinaryCrossEntropyLoss(const SigmoidBinaryCrossEntropyLossOptions& options = {},
                                         const BlockOptions& block = {});

  NDArray operator()(const NDArray& pred, const NDArray& label, const NDArray& sample_weight = {},
                     const NDArray& pos_weight = {}) const {
    return run({pred, label, sample_weight, pos_weight});
  }
};

using SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss;

struct LogisticLossOptions {
  std::optional<double> weight = std::nullopt;
  std::int64_t batch_axis = 0;
  std::string label_format = "signed";  ///< Labels are -1 and 1, or if it is "binary" 0 and 1.
};

/// log(1 + exp(-pred * label)).
struct NDRT_API LogisticLoss : Loss {
  explicit LogisticLoss(const LogisticLossOptions& options = {}, const BlockOptions& block = {});
};

struct KLDivLossOptions {
  bool from_logits = true;  ///< `pred` holds log-probabilities. Otherwise log_softmax is applied along `axis`.
  std::int64_t axis = -1;
  std::optional<double> weight = std::nullopt;
  std::int64_t batch_axis = 0;
};

/// The sum, and not the mean, of label * (log(label) - pred).
struct NDRT_API KLDivLoss : Loss {
  explicit KLDivLoss(const KLDivLossOptions& options = {}, const BlockOptions& block = {});
};

struct HuberLossOptions {
  double rho = 1;
  std::optional<double> weight = std::nullopt;
  std::int64_t batch_axis = 0;
};

/// For a difference d up to `rho`, d^2 / (2 rho). Past that, |d| - rho / 2.
struct NDRT_API HuberLoss : Loss {
  explicit HuberLoss(const HuberLossOptions& options = {}, const BlockOptions& block = {});
};

struct MarginLossOptions {
  double margin = 1;
  std::optional<double> weight = std::nullopt;
  std::int64_t batch_axis = 0;
};

/// max(0, margin - pred * label), for labels of -1 and 1.
struct NDRT_API HingeLoss : Loss {
  explicit HingeLoss(const MarginLossOptions& options = {}, const BlockOptions& block = {});
};

struct NDRT_API SquaredHingeLoss : Loss {
  explicit SquaredHingeLoss(const MarginLossOptions& options = {}, const BlockOptions& block = {});
};

struct PoissonNLLLossOptions {
  std::optional<double> weight = std::nullopt;
  bool from_logits = true;  ///< `pred` is the log of the rate.
  std::int64_t batch_axis = 0;
  bool compute_full = false;  ///< Adds Stirling's form of log(target!).
};

/// rate - target * log(rate). As in Gluon, it gives one mean for the whole batch, of shape (1,).
struct NDRT_API PoissonNLLLoss : Loss {
  explicit PoissonNLLLoss(const PoissonNLLLossOptions& options = {}, const BlockOptions& block = {});

  /// `epsilon` is added to a rate before its log is taken.
  NDArray operator()(const NDArray& pred, const NDArray& target, const NDArray& sample_weight = {},
                     double epsilon = 1e-8) const {
    return run({pred, target, sample_weight, Operand(epsilon)});
  }
};

/// max(0, |positive - pred|^2 - |negative - pred|^2 + margin).
struct NDRT_API TripletLoss : Loss {
  explicit TripletLoss(const MarginLossOptions& options = {}, const BlockOptions& block = {});

  NDArray operator()(const NDArray& pred, const NDArray& positive, const NDArray& negative,
                     const NDArray& sample_weight = {}) const {
    return run({pred, positive, negative, sample_weight});
  }
};

struct CosineEmbeddingLossOptions {
  std::optional<double> weight = std::nullopt;
  std::int64_t batch_axis = 0;
  double margin = 0;
};

/// For each pair of vectors along the last axis: 1 - cos if its label is 1, and max(0, cos - margin) if it is -1.
/// The result is (pairs, 1).
struct NDRT_API CosineEmbeddingLoss : Loss {
  explicit CosineEmbeddingLoss(const CosineEmbeddingLossOptions& options = {}, const BlockOptions& block = {});

  NDArray operator()(const NDArray& input1, const NDArray& input2, const NDArray& label,
                     const NDArray& sample_weight = {}) const {
    return run({input1, input2, label, sample_weight});
  }
};

struct SDMLLossOptions {
  double smoothing_parameter = 0.3;  ///< The share of the target that goes to the other rows.
  double weight = 1;
  std::int64_t batch_axis = 0;
};

/// Smoothed deep metric learning: of all the rows of the second matrix, row i should be nearest to row i of the
/// first.
struct NDRT_API SDMLLoss : Loss {
  explicit SDMLLoss(const SDMLLossOptions& options = {}, const BlockOptions& block = {});
};

}  // namespace ndrt::gluon::loss
