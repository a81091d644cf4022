#include "ops/elementwise/activations.h"

#include <ndrt/ops/elementwise.h>

#include "ops/elementwise/formula_op.h"

namespace ndrt {
namespace detail {
namespace {

constexpr OpDef kSigmoid =
    curve_op<Sigmoid, "sigmoid_backward">({.name = "sigmoid", .doc = "1 / (1 + exp(-data))."});
constexpr OpDef kRelu = curve_op<Relu, "relu_backward">({.name = "relu", .doc = "max(data, 0)."});
constexpr OpDef kLeakyRelu = curve_op<LeakyRelu, "leaky_relu_backward">(
    {.name = "leaky_relu",
     .doc = "data where it is positive, else slope * data.",
     .options =
         describe_options<LeakyRelu::Options>(field<&LeakyRelu::Options::slope>("slope", "The slope below 0."))});
constexpr OpDef kSoftplus = curve_op<Softplus, "softplus_backward">(
    {.name = "softplus", .aliases = {"softrelu"}, .doc = "log(1 + exp(data))."});
constexpr OpDef kGelu = curve_op<Gelu, "gelu_backward">(
    {.name = "gelu", .doc = "data times the normal distribution's cumulative function of it."});

}  // namespace

OpList activations_ops() { return {&kSigmoid, &kRelu, &kLeakyRelu, &kSoftplus, &kGelu}; }

}  // namespace detail

NDArray sigmoid(const NDArray& x, const NDArray& out) { return call_op(detail::kSigmoid, {x}, {}, out); }
NDArray relu(const NDArray& x, const NDArray& out) { return call_op(detail::kRelu, {x}, {}, out); }
NDArray softplus(const NDArray& x, const NDArray& out) { return call_op(detail::kSoftplus, {x}, {}, out); }
NDArray gelu(const NDArray& x, const NDArray& out) { return call_op(detail::kGelu, {x}, {}, out); }
NDArray leaky_relu(const NDArray& x, double slope, const NDArray& out) {
  return call_op(detail::kLeakyRelu, {x}, detail::LeakyRelu::Options{slope}, out);
}

}  // namespace ndrt
