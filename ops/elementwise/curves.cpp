#include "ops/elementwise/curves.h"

#include <ndrt/ops/elementwise.h>

#include "ops/elementwise/activations.h"
#include "ops/elementwise/formula_op.h"

namespace ndrt {
namespace detail {
namespace {

constexpr OpDef kSqrt = curve_op<Sqrt, "sqrt_backward">({.name = "sqrt", .doc = "The square root."});
constexpr OpDef kRsqrt = curve_op<Rsqrt, "rsqrt_backward">({.name = "rsqrt", .doc = "1 / sqrt(data)."});
constexpr OpDef kSquare = curve_op<Square, "square_backward">({.name = "square", .doc = "data * data."});
constexpr OpDef kExp = curve_op<Exp, "exp_backward">({.name = "exp", .doc = "e to the power of data."});
constexpr OpDef kExpm1 =
    curve_op<Expm1, "expm1_backward">({.name = "expm1", .doc = "exp(data) - 1, accurate near 0."});
constexpr OpDef kLog = curve_op<Log, "log_backward">({.name = "log", .doc = "The natural logarithm."});
constexpr OpDef kLog1P =
    curve_op<Log1p, "log1p_backward">({.name = "log1p", .doc = "log(1 + data), accurate near 0."});
constexpr OpDef kSin = curve_op<Sin, "sin_backward">({.name = "sin", .doc = "The sine, of radians."});
constexpr OpDef kCos = curve_op<Cos, "cos_backward">({.name = "cos", .doc = "The cosine, of radians."});
constexpr OpDef kTanh = curve_op<Tanh, "tanh_backward">({.name = "tanh", .doc = "The hyperbolic tangent."});
constexpr OpDef kErf = curve_op<Erf, "erf_backward">({.name = "erf", .doc = "Gauss's error function."});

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

OpList curve_ops() {
  return {&kSqrt, &kRsqrt, &kSquare, &kExp,     &kExpm1, &kLog,       &kLog1P,    &kSin,
          &kCos,  &kTanh,  &kErf,    &kSigmoid, &kRelu,  &kLeakyRelu, &kSoftplus, &kGelu};
}

}  // namespace detail

NDArray sqrt(const NDArray& x, const NDArray& out) { return call_op(detail::kSqrt, {x}, {}, out); }
NDArray rsqrt(const NDArray& x, const NDArray& out) { return call_op(detail::kRsqrt, {x}, {}, out); }
NDArray square(const NDArray& x, const NDArray& out) { return call_op(detail::kSquare, {x}, {}, out); }
NDArray exp(const NDArray& x, const NDArray& out) { return call_op(detail::kExp, {x}, {}, out); }
NDArray expm1(const NDArray& x, const NDArray& out) { return call_op(detail::kExpm1, {x}, {}, out); }
NDArray log(const NDArray& x, const NDArray& out) { return call_op(detail::kLog, {x}, {}, out); }
NDArray log1p(const NDArray& x, const NDArray& out) { return call_op(detail::kLog1P, {x}, {}, out); }
NDArray sin(const NDArray& x, const NDArray& out) { return call_op(detail::kSin, {x}, {}, out); }
NDArray cos(const NDArray& x, const NDArray& out) { return call_op(detail::kCos, {x}, {}, out); }
NDArray tanh(const NDArray& x, const NDArray& out) { return call_op(detail::kTanh, {x}, {}, out); }
NDArray erf(const NDArray& x, const NDArray& out) { return call_op(detail::kErf, {x}, {}, out); }
NDArray sigmoid(const NDArray& x, const NDArray& out) { return call_op(detail::kSigmoid, {x}, {}, out); }
NDArray relu(const NDArray& x, const NDArray& out) { return call_op(detail::kRelu, {x}, {}, out); }
NDArray softplus(const NDArray& x, const NDArray& out) { return call_op(detail::kSoftplus, {x}, {}, out); }
NDArray gelu(const NDArray& x, const NDArray& out) { return call_op(detail::kGelu, {x}, {}, out); }
NDArray leaky_relu(const NDArray& x, double slope, const NDArray& out) {
  return call_op(detail::kLeakyRelu, {x}, detail::LeakyRelu::Options{slope}, out);
}

}  // namespace ndrt
