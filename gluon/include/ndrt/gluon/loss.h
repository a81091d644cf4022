#pragma once

// Each gives one loss per sample. It is multiplied by `weight`, and by `sample_weight` if that is defined, before
// the mean over the axes other than `batch_axis` is taken. A weight of 0 removes its term, even one that is not
// finite.

#include <ndrt/gluon/block.h>

namespace ndrt::gluon::loss {

class NDRT_API Loss : public Block {
 public:
  Loss(std::string type_name, std::optional<double> weight, std::int64_t batch_axis, const BlockOptions& block = {})
      : Block(std::move(type_name), block), weight_(weight), batch_axis_(batch_axis) {}

  std::string describe() const override;

 protected:
  std::int64_t batch_axis() const { return batch_axis_; }
  double weight() const { return weight_.value_or(1); }
  /// `loss` times `factor` and both weights. `sample_weight` must broadcast to it.
  NDArray weighted(const NDArray& loss, const NDArray& sample_weight, double factor = 1) const;
  NDArray mean_per_sample(const NDArray& loss) const;

 private:
  std::optional<double> weight_;
  std::int64_t batch_axis_;
};

struct L2LossOptions {
  double weight = 1;
  std::int64_t batch_axis = 0;
};

/// Half the squared difference. `label` may have any shape of the size of `pred`.
class NDRT_API L2Loss : public Loss {
 public:
  explicit L2Loss(const L2LossOptions& options = {}, const BlockOptions& block = {})
      : Loss("L2Loss", options.weight, options.batch_axis, block) {}

  NDArray operator()(const NDArray& pred, const NDArray& label, const NDArray& sample_weight = {}) const;
};

struct SoftmaxCrossEntropyLossOptions {
  std::int64_t axis = -1;    ///< That of the classes.
  bool sparse_label = true;  ///< A label is a class. Otherwise it is a distribution over them.
  bool from_logits = false;  ///< As in Gluon, this means that `pred` holds log-probabilities.
  std::optional<double> weight = std::nullopt;
  std::int64_t batch_axis = 0;
};

class NDRT_API SoftmaxCrossEntropyLoss : public Loss {
 public:
  explicit SoftmaxCrossEntropyLoss(const SoftmaxCrossEntropyLossOptions& options = {},
                                   const BlockOptions& block = {})
      : Loss("SoftmaxCrossEntropyLoss", options.weight, options.batch_axis, block), options_(options) {}

  NDArray operator()(const NDArray& pred, const NDArray& label, const NDArray& sample_weight = {}) const;

 private:
  SoftmaxCrossEntropyLossOptions options_;
};

struct CTCLossOptions {
  std::string layout = "NTC";       ///< Or "TNC".
  std::string label_layout = "NT";  ///< Or "TN".
  std::optional<double> weight = std::nullopt;
};

/// ctc_loss on logits. As in Gluon, and unlike the op's default, the blank is the last class and the padding is -1.
class NDRT_API CTCLoss : public Loss {
 public:
  explicit CTCLoss(const CTCLossOptions& options = {}, const BlockOptions& block = {});

  NDArray operator()(const NDArray& pred, const NDArray& label, const NDArray& pred_lengths = {},
                     const NDArray& label_lengths = {}, const NDArray& sample_weight = {}) const;

 private:
  bool batch_first_;
  bool labels_batch_first_;
};

}  // namespace ndrt::gluon::loss
