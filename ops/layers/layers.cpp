// The layers with weights, and dropout.

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/layers.h>
#include <ndrt/ops/matmul.h>
#include <ndrt/ops/random.h>
#include <ndrt/ops/views.h>

#include "ops/indexing/gather.h"
#include "ops/internal/reshape.h"
#include "ops/layers/parts.h"

namespace ndrt {
namespace detail {
namespace {

std::vector<NDArray> affine_forward(const Forward& call) {
  const NDArray product = matmul(call.input(0), transpose(call.input(1)));
  if (!call.has_input(2)) return {product};
  return {add(product, call.input(2), call.input(2).dtype() == product.dtype() ? product : NDArray())};
}

void affine_gradient(Backward& call) {
  const NDArray& grad = call.output_grad();
  if (call.needs_grad(0)) call.set_grad(0, matmul(grad, call.input(1)));
  if (call.needs_grad(1)) call.set_grad(1, matmul(transpose(grad), call.input(0)));
  call.set_grad(2, grad);
}

/// For a matrix of data. With a gradient of its own, the bias is added in place and the weight's gradient comes
/// out in the weight's layout.
constexpr OpDef kAffine = {
    .name = "affine",
    .inputs = {{.name = "data", .saved = true},
               {.name = "weight", .saved = true},
               {.name = "bias", .optional = true}},
    .forward = affine_forward,
    .gradient = affine_gradient,
    .error_name = "fully_connected",
};

struct FullyConnectedAttrs : FullyConnectedOptions {
  std::optional<std::int64_t> num_hidden;
  std::optional<bool> no_bias;
};

std::vector<NDArray> fully_connected_forward(const Forward& call) {
  const auto& attrs = call.options<FullyConnectedAttrs>();
  const Shape& shape = call.input(0).shape();
  const NDArray& weight = call.input(1);
  if (shape.empty()) fail(ErrorKind::value, "expected data with one axis or more, got shape ()");
  const auto split = attrs.flatten ? shape.begin() + 1 : shape.end() - 1;
  Shape kept(shape.begin(), split);
  const Shape matrix{checked_size(kept), checked_size({split, shape.end()})};
  if (attrs.num_hidden.value_or(0) < 0 ||
      !call.match_shape(1, {attrs.num_hidden.value_or(kUnknownExtent), matrix[1]})) {
    fail(ErrorKind::value, "expected a weight of shape ({}, {}) for data of shape {} with flatten {}, got {}",
         attrs.num_hidden ? fmt::to_string(*attrs.num_hidden) : "units", matrix[1], shape,
         attrs.flatten ? "on" : "off", weight.shape());
  }
  if (attrs.no_bias == call.has_input(2)) {
    fail(ErrorKind::value, "no_bias is {}, but bias is {}; leave the flag out", call.has_input(2),
         call.has_input(2) ? "given" : "missing");
  }
  const NDArray bias = call.has_input(2) ? call.input(2) : NDArray();
  if (bias.defined() && !call.match_shape(2, {weight.shape()[0]})) {
    fail(ErrorKind::value, "expected a bias of shape ({},), got {}", weight.shape()[0], bias.shape());
  }
  kept.push_back(weight.shape()[0]);
  return {reshape_exactly(call_op(kAffine, {reshape_exactly(call.input(0), matrix), weight, bias}), kept)};
}

constexpr OpDef kFullyConnected = {
    .name = "fully_connected",
    .aliases = {"FullyConnected"},
    .doc = "data times the transpose of weight, plus bias.",
    .inputs = {{.name = "data"},
               {.name = "weight", .parameter = true},
               {.name = "bias", .optional = true, .parameter = true}},
    .options = describe_options<FullyConnectedAttrs>(
        field<&FullyConnectedAttrs::num_hidden>("num_hidden", "If set, it must be the weight's number of rows."),
        field<&FullyConnectedAttrs::no_bias>("no_bias", "If set, it must say whether the bias is left out."),
        field<&FullyConnectedOptions::flatten, FullyConnectedAttrs>(
            "flatten", "Joins all axes after the first. Otherwise it acts on the last axis alone.")),
    .forward = fully_connected_forward,
};

struct EmbeddingAttrs {
  std::optional<std::int64_t> input_dim;
  std::optional<std::int64_t> output_dim;
  std::optional<DType> dtype;
  bool sparse_grad = false;
};

std::vector<NDArray> embedding_forward(const Forward& call) {
  const auto& attrs = call.options<EmbeddingAttrs>();
  const NDArray& weight = call.input(1);
  if (attrs.sparse_grad) fail(ErrorKind::value, "ndrt lacks sparse arrays, so sparse_grad must be false");
  if (attrs.input_dim.value_or(0) < 0 || attrs.output_dim.value_or(0) < 0 ||
      !call.match_shape(1, {attrs.input_dim.value_or(kUnknownExtent), attrs.output_dim.value_or(kUnknownExtent)})) {
    fail(ErrorKind::value, "expected a weight of shape ({}, {}), got {}",
         attrs.input_dim ? fmt::to_string(*attrs.input_dim) : "input_dim",
         attrs.output_dim ? fmt::to_string(*attrs.output_dim) : "output_dim", weight.shape());
  }
  if (attrs.dtype && *attrs.dtype != weight.dtype()) {
    fail(ErrorKind::type, "expected a {} weight, got {}", *attrs.dtype, weight.dtype());
  }
  return {take(weight, call.input(0), {.mode = IndexMode::strict})};
}

constexpr OpDef kEmbedding = {
    .name = "embedding",
    .aliases = {"Embedding"},
    .doc = "The rows of weight at the indices in data. One outside the table, or negative, is an error.",
    .inputs = {{.name = "data", .index = true}, {.name = "weight", .parameter = true}},
    .options = describe_options<EmbeddingAttrs>(
        field<&EmbeddingAttrs::input_dim>("input_dim", "If set, it must be the weight's number of rows."),
        field<&EmbeddingAttrs::output_dim>("output_dim", "If set, it must be the weight's number of columns."),
        field<&EmbeddingAttrs::dtype>("dtype", "If set, it must be the weight's dtype."),
        field<&EmbeddingAttrs::sparse_grad>("sparse_grad", "It must be false.")),
    .forward = embedding_forward,
};

struct DropoutAttrs : DropoutOptions {
  double p = 0.5;
  std::optional<bool> cudnn_off;
};

std::vector<NDArray> dropout_forward(const Forward& call) {
  const auto& attrs = call.options<DropoutAttrs>();
  const NDArray& x = call.input(0);
  require_floating(x);
  if (!(attrs.p >= 0 && attrs.p <= 1))
    fail(ErrorKind::value, "expected a probability from 0 to 1, got {}", attrs.p);
  Shape drawn = x.shape();
  for (const std::int64_t axis : attrs.axes) drawn[normalize_axis(axis, x.ndim())] = 1;
  // A copy, so that a write to the result does the same in both modes.
  if (attrs.p == 0 || (attrs.mode == DropoutMode::training && !autograd::is_training())) return {x.copy()};
  const NDArray kept = random::bernoulli(1 - attrs.p, drawn, x.context(), DType::bool_);
  return {where(kept, attrs.p == 1 ? x : x * (1 / (1 - attrs.p)), 0)};
}

constexpr OpDef kDropout = {
    .name = "dropout",
    .aliases = {"Dropout"},
    .doc = "Zeroes each element with probability p, and divides the rest by 1 - p.",
    .inputs = {{.name = "data"}},
    .options = describe_options<DropoutAttrs>(
        field<&DropoutAttrs::p>("p", "The probability of a zero."),
        field<&DropoutOptions::mode, DropoutAttrs>("mode", "When it acts.", {"training", "always"}),
        field<&DropoutOptions::axes, DropoutAttrs>("axes", "One draw serves a whole line along each of these."),
        field<&DropoutAttrs::cudnn_off>("cudnn_off", "It changes nothing.")),
    .forward = dropout_forward,
};

}  // namespace

OpList layer_ops() {
  OpList ops = {&kFullyConnected, &kEmbedding, &kDropout};
  for (const OpList& part : {layer_activation_ops(), layer_glue_ops(), layer_normalization_ops()}) {
    ops.insert(ops.end(), part.begin(), part.end());
  }
  return ops;
}

}  // namespace detail

NDArray fully_connected(const NDArray& x, const NDArray& weight, const NDArray& bias,
                        const FullyConnectedOptions& options) {
  return call_op(detail::kFullyConnected, {x, weight, bias}, detail::FullyConnectedAttrs{options});
}

NDArray embedding(const NDArray& indices, const NDArray& weight) {
  return call_op(detail::kEmbedding, {indices, weight}, detail::EmbeddingAttrs{});
}

NDArray dropout(const NDArray& x, double p, const DropoutOptions& options) {
  return call_op(detail::kDropout, {x}, detail::DropoutAttrs{options, p});
}

}  // namespace ndrt
