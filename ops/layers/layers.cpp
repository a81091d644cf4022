// The layers with weights.

#include <ndrt/ops/indexing.h>
#include <ndrt/ops/layers.h>

#include "ops/core/families.h"
#include "ops/internal/reshape.h"
#include "ops/matmul/product.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

struct FullyConnectedAttrs : FullyConnectedOptions {
  std::optional<std::int64_t> num_hidden;
  std::optional<bool> no_bias;
};

NDArray fully_connected_forward(const NDArray& x, const NDArray& weight, const NDArray& bias,
                                const FullyConnectedAttrs& attrs) {
  const Shape& shape = x.shape();
  if (shape.empty()) fail(ErrorKind::value, "expected data with one axis or more, got shape ()");
  const auto split = attrs.flatten ? shape.begin() + 1 : shape.end() - 1;
  Shape kept(shape.begin(), split);
  const Shape matrix{checked_size(kept), checked_size({split, shape.end()})};
  if (attrs.num_hidden.value_or(0) < 0 ||
      !match_shape(weight, {attrs.num_hidden.value_or(kUnknownExtent), matrix[1]})) {
    fail(ErrorKind::value, "expected a weight of shape ({}, {}) for data of shape {} with flatten {}, got {}",
         attrs.num_hidden ? fmt::to_string(*attrs.num_hidden) : "units", matrix[1], shape,
         attrs.flatten ? "on" : "off", weight.shape());
  }
  if (attrs.no_bias == bias.defined()) {
    fail(ErrorKind::value, "no_bias is {}, but bias is {}; leave the flag out", bias.defined(),
         bias.defined() ? "given" : "missing");
  }
  if (bias.defined() && !match_shape(bias, {weight.shape()[0]})) {
    fail(ErrorKind::value, "expected a bias of shape ({},), got {}", weight.shape()[0], bias.shape());
  }
  kept.push_back(weight.shape()[0]);
  return reshape_exactly(affine(reshape_exactly(x, matrix), weight, bias), kept);
}

constexpr OpDef kFullyConnected = composite<fully_connected_forward>({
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
});

struct EmbeddingAttrs {
  std::optional<std::int64_t> input_dim;
  std::optional<std::int64_t> output_dim;
  std::optional<DType> dtype;
  bool sparse_grad = false;
};

NDArray embedding_forward(const NDArray& indices, const NDArray& weight, const EmbeddingAttrs& attrs) {
  if (attrs.input_dim.value_or(0) < 0 || attrs.output_dim.value_or(0) < 0 ||
      !match_shape(weight, {attrs.input_dim.value_or(kUnknownExtent), attrs.output_dim.value_or(kUnknownExtent)})) {
    fail(ErrorKind::value, "expected a weight of shape ({}, {}), got {}",
         attrs.input_dim ? fmt::to_string(*attrs.input_dim) : "input_dim",
         attrs.output_dim ? fmt::to_string(*attrs.output_dim) : "output_dim", weight.shape());
  }
  if (attrs.dtype && *attrs.dtype != weight.dtype()) {
    fail(ErrorKind::type, "expected a {} weight, got {}", *attrs.dtype, weight.dtype());
  }
  return take(weight, indices, {.mode = IndexMode::strict});
}

constexpr OpDef kEmbedding = composite<embedding_forward>({
    .name = "embedding",
    .aliases = {"Embedding"},
    .doc = "The rows of weight at the indices in data. One outside the table, or negative, is an error.",
    .inputs = {{.name = "data", .index = true}, {.name = "weight", .parameter = true}},
    .options = describe_options<EmbeddingAttrs>(
        field<&EmbeddingAttrs::input_dim>("input_dim", "If set, it must be the weight's number of rows."),
        field<&EmbeddingAttrs::output_dim>("output_dim", "If set, it must be the weight's number of columns."),
        field<&EmbeddingAttrs::dtype>("dtype", "If set, it must be the weight's dtype."),
        field<&EmbeddingAttrs::sparse_grad>("sparse_grad", "Only a hint: the gradient is dense.")),
});

}  // namespace

OpList layer_ops() { return {&kFullyConnected, &kEmbedding}; }

}  // namespace detail

NDArray fully_connected(const NDArray& x, const NDArray& weight, const NDArray& bias,
                        const FullyConnectedOptions& options) {
  return call_op(detail::kFullyConnected, {x, weight, bias}, detail::FullyConnectedAttrs{options});
}

NDArray embedding(const NDArray& indices, const NDArray& weight) {
  return call_op(detail::kEmbedding, {indices, weight}, detail::EmbeddingAttrs{});
}

}  // namespace ndrt
