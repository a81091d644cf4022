// MXNet's two ops that choose an activation by name.

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/layers.h>

#include "ops/elementwise/activations.h"
#include "ops/elementwise/formula_op.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

void infer_softsign(Inference& call) {
  require_floating(call.input(0).dtype());
  infer_formula(call, Softsign::kDomain, false);
}

constexpr OpDef kSoftsign = curve_op<Softsign, "softsign_backward">({.name = "softsign",
                                                                     .doc = "data / (1 + abs(data)).",
                                                                     .inputs = {{.name = "data", .saved = true}},
                                                                     .infer = infer_softsign});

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

constexpr OpDef kElu = curve_op<Elu, "elu_backward">(
    {.name = "elu",
     .options = describe_options<Elu::Options>(field<&Elu::Options::above>("above", "The slope above 0."),
                                               field<&Elu::Options::below>("below", "The slope just below 0.")),
     .error_name = "LeakyReLU"});

NDArray elu(const NDArray& x, double alpha, double scale) {
  return call_op(kElu, {x}, Elu::Options{scale, alpha * scale});
}

constexpr OpDef kPreluGradient = gradient_op<Rectified>("prelu_backward");

void prelu_gradient(Backward& call) {
  const NDArray& x = call.input(1);
  if (call.needs_grad(0)) call.set_grad(0, call_op(kPreluGradient, {call.output_grad(), x, call.input(2)}));
  if (call.needs_grad(2)) call.set_grad(2, weigh(call.output_grad(), minimum(x, 0)));
}

constexpr OpDef kPrelu = formula_op<Rectified>(
    Saves::inputs, {.name = "prelu",
                    .inputs = {{.name = "data"}, {.name = "data", .saved = true}, {.name = "gamma", .saved = true}},
                    .gradient = prelu_gradient,
                    .error_name = "LeakyReLU"});

NDArray prelu(const NDArray& x, const NDArray& gamma) {
  const int axis = x.ndim() > 1 ? 1 : 0;
  if (x.ndim() == 0 || !(match_shape(gamma, {x.shape()[axis]}) || gamma.shape() == Shape{1})) {
    fail(ErrorKind::value, "expected one gamma, or one for each entry of axis {} of shape {}, got shape {}", axis,
         x.shape(), gamma.shape());
  }
  Shape shape = gamma.shape();
  shape.resize(x.ndim() - axis, 1);
  return call_op(kPrelu, {x, x, reshape_exactly(gamma, shape)});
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
