// The losses that compare vectors with each other.

#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/matmul.h>
#include <ndrt/ops/softmax.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "gluon/loss/common.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

struct Triplet : Loss<loss::MarginLossOptions> {
  void declare(Declaration& layer) const {
    Loss::declare(layer);
    layer.inputs[1].name = "negative";
    layer.inputs.insert(layer.inputs.begin() + 1, InputDef{.name = "positive"});
  }
  NDArray forward(const LayerCall& call) const {
    const DType dtype = promote(result_dtype(call.input(0), call.input(1), call.input(3)), call.input(2).dtype());
    const NDArray anchor = with_dtype(call.input(0), widened(dtype));
    const NDArray near = shaped_like(call, call.input(1), anchor) - anchor;
    const NDArray far = shaped_like(call, call.input(2), anchor) - anchor;
    const NDArray excess = sum((near - far) * (near + far), batch_axis, {.exclude = true});
    return with_dtype(weighted(call, relu(excess + margin), call.input(3), 1), dtype);
  }
};

constexpr LayerDef kTriplet = layer_record<Triplet>(
    "TripletLoss", "max(0, |`positive` - `pred`|^2 - |`negative` - `pred`|^2 + `margin`).",
    field<&Triplet::margin, Triplet>("margin", "By how much the negative's squared distance should be greater."),
    kWeight<Triplet>, kBatchAxis<Triplet>);

/// Along the last axis. A vector of zeros stays so.
NDArray unit_vectors(const NDArray& x) {
  const NDArray lengths = norm(x, -1, {.keepdims = true});
  return x / where(lengths == 0, 1, lengths);
}

struct Cosine : Loss<loss::CosineEmbeddingLossOptions> {
  void declare(Declaration& layer) const {
    Loss::declare(layer);
    layer.inputs[0].name = "input2";
    layer.inputs.insert(layer.inputs.begin(), InputDef{.name = "input1"});
  }
  NDArray forward(const LayerCall& call) const {
    const DType dtype = result_dtype(call.input(0), call.input(1), call.input(3));
    const NDArray second = with_dtype(call.input(1), widened(dtype));
    const NDArray first = shaped_like(call, with_dtype(call.input(0), widened(dtype)), second);
    const NDArray dots = sum(unit_vectors(first) * unit_vectors(second), -1);
    const NDArray cosines = reshape_exactly(dots, {dots.size(), 1});
    const NDArray label = shaped_like(call, call.input(2), cosines);
    const NDArray losses = where(label == 1, 1 - cosines, where(label == -1, relu(cosines - margin), 0));
    return with_dtype(weighted(call, losses, call.input(3), 1), dtype);
  }
};

constexpr LayerDef kCosine = layer_record<Cosine>(
    "CosineEmbeddingLoss",
    "For each pair of vectors, 1 - cos if its label is 1, and max(0, cos - `margin`) if it is -1: (pairs, 1).",
    kWeight<Cosine>,
    field<&Cosine::batch_axis, Cosine>("batch_axis", "The vectors lie along the last axis for any."),
    field<&Cosine::margin, Cosine>("margin", "The cosine that a pair with the label -1 may have."));

struct Sdml : Loss<loss::SDMLLossOptions> {
  void declare(Declaration& layer) const {
    check_rate("smoothing_parameter", smoothing_parameter);
    Loss::declare(layer);
    layer.inputs[0].name = "x1";
    layer.inputs[1].name = "x2";
  }
  NDArray forward(const LayerCall& call) const {
    if (call.shape(0).size() != 2 || call.shape(0) != call.shape(1)) {
      fail(ErrorKind::value, "{}: expected two matrices of one shape, got {} and {}", call.title(), call.shape(0),
           call.shape(1));
    }
    const DType dtype = result_dtype(call.input(0), call.input(1), call.input(2));
    const auto rows = [&](std::size_t i) {
      return swapaxes(with_dtype(call.input(i), widened(dtype)), 0, batch_axis);
    };
    // Distances from a product need no array of (N, N, features). About the mean, little cancels in them.
    const NDArray centre = mean(rows(1).detach(), 0);
    const NDArray second = rows(1) - centre;
    const NDArray nearness = 2 * matmul(rows(0) - centre, transpose(second)) - sum(square(second), 1);
    const std::int64_t count = second.shape(0);
    const double spread = count > 1 ? smoothing_parameter : 0;
    const NDArray own = eye(count, second.context(), {.dtype = second.dtype()});
    const NDArray target = own * (1 - spread) + (1 - own) * (spread / std::max<double>(count - 1, 1));
    const NDArray losses = sum(weigh(target, log(target) - log_softmax(nearness)), 1);
    return with_dtype(weighted(call, losses, call.input(2), 1), dtype);
  }
};

constexpr LayerDef kSdml = layer_record<Sdml>(
    "SDMLLoss", "Smoothed deep metric learning: of all the rows of `x2`, row i should be nearest to row i of `x1`.",
    field<&Sdml::smoothing_parameter, Sdml>("smoothing_parameter", "The share of the target for the other rows."),
    kWeight<Sdml>, kBatchAxis<Sdml>);

}  // namespace

std::vector<const LayerDef*> embedding_loss_records() { return {&kTriplet, &kCosine, &kSdml}; }

}  // namespace ndrt::detail

namespace ndrt::gluon::loss {

using detail::Layer;

TripletLoss::TripletLoss(const MarginLossOptions& options, const BlockOptions& block)
    : Loss(Layer::of(detail::kTriplet, detail::Triplet{{options}}), block) {}

CosineEmbeddingLoss::CosineEmbeddingLoss(const CosineEmbeddingLossOptions& options, const BlockOptions& block)
    : Loss(Layer::of(detail::kCosine, detail::Cosine{{options}}), block) {}

SDMLLoss::SDMLLoss(const SDMLLossOptions& options, const BlockOptions& block)
    : Loss(Layer::of(detail::kSdml, detail::Sdml{{options}}), block) {}

}  // namespace ndrt::gluon::loss
