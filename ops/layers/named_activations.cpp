// MXNet's two ops that choose an activation by name.

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/layers.h>

#include "ops/internal/conversions.h"
#include "ops/internal/reshape.h"
#include "ops/layers/parts.h"

namespace ndrt {
namespace detail {
namespace {

std::vector<NDArray> softsign_forward(const Forward& call) {
  const NDArray& x = call.input(0);
  require_floating(x);
  // Past the bound the result is 1 in every dtype. Without it, an infinity would give NaN.
  const NDArray bounded = clip(widened(x), -1e18, 1e18);
  return {with_dtype(bounded / (abs(bounded) + 1), x.dtype())};
}

constexpr OpDef kSoftsign = {
    .name = "softsign",
    .doc = "data / (1 + abs(data)).",
    .inputs = {{.name = "data"}},
    .forward = softsign_forward,
};

struct ActivationAttrs {
  ActType act_type = ActType::relu;
};

std::vector<NDArray> activation_forward(const Forward& call) {
  const NDArray& x = call.input(0);
  switch (call.options<ActivationAttrs>().act_type) {
    case ActType::relu: return {relu(x)};
    case ActType::sigmoid: return {sigmoid(x)};
    case ActType::tanh: return {tanh(x)};
    case ActType::softrelu: return {softplus(x)};
    default: return {softsign(x)};
  }
}

constexpr OpDef kActivation = {
    .name = "activation",
    .aliases = {"Activation"},
    .doc = "One of the activations, by name.",
    .inputs = {{.name = "data"}},
    .options = describe_options<ActivationAttrs>(required(field<&ActivationAttrs::act_type>(
        "act_type", "Which one.", {"relu", "sigmoid", "tanh", "softrelu", "softsign"}))),
    .forward = activation_forward,
};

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

std::vector<NDArray> leaky_forward(const Forward& call) {
  const auto& attrs = call.options<LeakyAttrs>();
  const NDArray& x = call.input(0);
  require_floating(x);
  if (call.has_input(1) != (attrs.act_type == LeakyType::prelu)) {
    fail(ErrorKind::value, "expected gamma with act_type 'prelu', and with no other");
  }
  switch (attrs.act_type) {
    case LeakyType::leaky: return {leaky_relu(x, attrs.slope)};
    case LeakyType::prelu: return {prelu(x, call.input(1))};
    case LeakyType::elu: return {elu(x, attrs.slope, 1)};
    case LeakyType::selu: return {elu(x, 1.6732632423543772, 1.0507009873554805)};
    default: return {gelu(x)};
  }
}

constexpr OpDef kLeaky = {
    .name = "LeakyReLU",
    .doc = "One of the activations that let some of a negative input through, by name.",
    .inputs = {{.name = "data"}, {.name = "gamma", .optional = true, .parameter = true}},
    .options = describe_options<LeakyAttrs>(
        field<&LeakyAttrs::act_type>("act_type", "Which one. The slopes of prelu are gamma, along axis 1.",
                                     {"leaky", "prelu", "elu", "selu", "gelu"}),
        field<&LeakyAttrs::slope>("slope", "The factor below 0, for leaky and elu.")),
    .forward = leaky_forward,
};

}  // namespace

OpList layer_activation_ops() { return {&kSoftsign, &kActivation, &kLeaky}; }

}  // namespace detail

NDArray softsign(const NDArray& x) { return call_op(detail::kSoftsign, {x}); }

NDArray activation(const NDArray& x, ActType act_type) {
  return call_op(detail::kActivation, {x}, detail::ActivationAttrs{act_type});
}

}  // namespace ndrt
