// MXNet's two ops that choose an activation by name.

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/layers.h>

#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

NDArray softsign_forward(const NDArray& x) {
  require_floating(x.dtype());
  // Past the bound the result is 1 in every dtype. Without it, an infinity would give NaN.
  const NDArray bounded = clip(widened(x), -1e18, 1e18);
  return with_dtype(bounded / (abs(bounded) + 1), x.dtype());
}

constexpr OpDef kSoftsign = composite<softsign_forward>({.name = "softsign", .doc = "data / (1 + abs(data))."});

struct ActivationAttrs {
  ActType act_type = ActType::relu;
};

NDArray activation_forward(const NDArray& x, const ActivationAttrs& attrs) {
  switch (attrs.act_type) {
    case ActType::relu: return relu(x);
    case ActType::sigmoid: return sigmoid(x);
    case ActType::tanh: return tanh(x);
    case ActType::softrelu: return softplus(x);
    default: return softsign(x);
  }
}

constexpr OpDef kActivation = composite<activation_forward>({
    .name = "activation",
    .aliases = {"Activation"},
    .doc = "One of the activations, by name.",
    .options = describe_options<ActivationAttrs>(required(field<&ActivationAttrs::act_type>(
        "act_type", "Which one.", {"relu", "sigmoid", "tanh", "softrelu", "softsign"}))),
});

enum class LeakyType { leaky, prelu, elu, selu, gelu };

struct LeakyAttrs {
  LeakyType act_type = LeakyType::leaky;
  double slope = 0.25;
};

NDArray elu(const NDArray& x, double alpha, double scale) {
  const NDArray wide = widened(x);
  const NDArray is_positive = wide > 0;
  // The exponential never sees a large input, whose overflow would put NaN in the gradient.
  return with_dtype(where(is_positive, wide, expm1(where(is_positive, 0, wide)) * alpha) * scale, x.dtype());
}

NDArray prelu(const NDArray& x, const NDArray& gamma) {
  const int axis = x.ndim() > 1 ? 1 : 0;
  if (x.ndim() == 0 || !(match_shape(gamma, {x.shape()[axis]}) || gamma.shape() == Shape{1})) {
    fail(ErrorKind::value, "expected one gamma, or one for each entry of axis {} of shape {}, got shape {}", axis,
         x.shape(), gamma.shape());
  }
  Shape shape = gamma.shape();
  shape.resize(x.ndim() - axis, 1);
  return where(x > 0, x, x * reshape_exactly(gamma, shape));
}

NDArray leaky_forward(const NDArray& x, const NDArray& gamma, const LeakyAttrs& attrs) {
  require_floating(x.dtype());
  if (gamma.defined() != (attrs.act_type == LeakyType::prelu)) {
    fail(ErrorKind::value, "expected gamma with act_type 'prelu', and with no other");
  }
  switch (attrs.act_type) {
    case LeakyType::leaky: return leaky_relu(x, attrs.slope);
    case LeakyType::prelu: return prelu(x, gamma);
    case LeakyType::elu: return elu(x, attrs.slope, 1);
    case LeakyType::selu: return elu(x, 1.6732632423543772, 1.0507009873554805);
    default: return gelu(x);
  }
}

constexpr OpDef kLeaky = composite<leaky_forward>({
    .name = "LeakyReLU",
    .doc = "One of the activations that let some of a negative input through, by name.",
    .inputs = {{.name = "data"}, {.name = "gamma", .optional = true, .parameter = true}},
    .options = describe_options<LeakyAttrs>(
        field<&LeakyAttrs::act_type>("act_type", "Which one. The slopes of prelu are gamma, along axis 1.",
                                     {"leaky", "prelu", "elu", "selu", "gelu"}),
        field<&LeakyAttrs::slope>("slope", "The factor below 0, for leaky and elu.")),
});

}  // namespace

OpList named_activation_ops() { return {&kSoftsign, &kActivation, &kLeaky}; }

}  // namespace detail

NDArray softsign(const NDArray& x) { return call_op(detail::kSoftsign, {x}); }

NDArray activation(const NDArray& x, ActType act_type) {
  return call_op(detail::kActivation, {x}, detail::ActivationAttrs{act_type});
}

}  // namespace ndrt
