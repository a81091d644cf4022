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

}  // namespace ndrt::gluon::loss
