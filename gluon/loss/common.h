#pragma once

// What the records of the losses share.

#include <ndrt/gluon/loss.h>
#include <ndrt/ops/reduce.h>

#include "gluon/internal/layer.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {

namespace loss = gluon::loss;

/// Throws unless the two have as many elements.
NDArray shaped_like(const LayerCall& call, const NDArray& label, const NDArray& pred);

/// The losses are computed in float32 at least, and rounded to this at the end.
DType result_dtype(const NDArray& pred, const NDArray& label, const NDArray& sample_weight);

/// `terms` times `weights`, if those are defined. They must broadcast to the terms, and errors call them `name`.
NDArray weigh_terms(const LayerCall& call, const NDArray& terms, const NDArray& weights, const char* name);
NDArray apply_weights(const LayerCall& call, const NDArray& terms, const NDArray& sample_weight, double factor);

std::string describe_loss(const Layer& layer, std::optional<double> weight);

/// The base of a loss's record. By default the inputs are `pred`, `label` and `sample_weight`.
template <class Options>
struct Loss : Options {
  void declare(Declaration& layer) const {
    layer.inputs = {{.name = "pred"}, {.name = "label"}, {.name = "sample_weight", .optional = true}};
    layer.batch_axis = this->batch_axis;
  }
  std::string describe(const Layer& layer) const { return describe_loss(layer, this->weight); }

  double scale() const { return std::optional<double>(this->weight).value_or(1); }
  /// `terms` times `factor` and both weights. `sample_weight` must broadcast to them.
  NDArray weighted(const LayerCall& call, const NDArray& terms, const NDArray& sample_weight, double factor) const {
    return apply_weights(call, terms, sample_weight, factor * scale());
  }
  NDArray mean_per_sample(const NDArray& terms) const { return mean(terms, this->batch_axis, {.exclude = true}); }
};

template <class Options>
constexpr Field kWeight = field<&Options::weight, Options>("weight", "Multiplies the loss.");
template <class Options>
constexpr Field kBatchAxis = field<&Options::batch_axis, Options>("batch_axis", "That of the samples.");

std::vector<const LayerDef*> elementwise_loss_records();
std::vector<const LayerDef*> embedding_loss_records();

}  // namespace ndrt::detail
