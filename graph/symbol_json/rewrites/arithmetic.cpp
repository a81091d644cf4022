// Elementwise ops. In MXNet each result has the dtype of the operands, a comparison's too.

#include "graph/symbol_json/rewrites/steps.h"

namespace ndrt::detail::symbol_json {
namespace {

constexpr Binary kBinary[] = {
    {"add", "broadcast_add broadcast_plus", "elemwise_add _Plus _plus _add _grad_add", "_plus_scalar _PlusScalar"},
    {"subtract", "broadcast_sub broadcast_minus", "elemwise_sub _Minus _minus _sub", "_minus_scalar _MinusScalar",
     "_rminus_scalar _RMinusScalar"},
    {"multiply", "broadcast_mul", "elemwise_mul _Mul _mul", "_mul_scalar _MulScalar"},
    {"broadcast_div", "broadcast_div", "elemwise_div _Div _div", "_div_scalar _DivScalar",
     "_rdiv_scalar _RDivScalar"},
    {"mod", "broadcast_mod", "_mod _Mod", "_mod_scalar _ModScalar", "_rmod_scalar _RModScalar"},
    {"power", "broadcast_power", "_power _Power", "_power_scalar _PowerScalar", "_rpower_scalar _RPowerScalar"},
    {"maximum", "broadcast_maximum", "_maximum _Maximum", "_maximum_scalar _MaximumScalar"},
    {"minimum", "broadcast_minimum", "_minimum _Minimum", "_minimum_scalar _MinimumScalar"},
    {"equal", "broadcast_equal", "_equal _Equal", "_equal_scalar _EqualScalar"},
    {"not_equal", "broadcast_not_equal", "_not_equal _Not_Equal", "_not_equal_scalar _NotEqualScalar"},
    {"greater", "broadcast_greater", "_greater _Greater", "_greater_scalar _GreaterScalar"},
    {"greater_equal", "broadcast_greater_equal", "_greater_equal _Greater_Equal",
     "_greater_equal_scalar _GreaterEqualScalar"},
    {"less", "broadcast_lesser", "_lesser _Lesser", "_lesser_scalar _LesserScalar"},
    {"less_equal", "broadcast_lesser_equal", "_lesser_equal _Lesser_Equal",
     "_lesser_equal_scalar _LesserEqualScalar"},
    {"logical_and", "broadcast_logical_and", "_logical_and _Logical_And", "_logical_and_scalar _LogicalAndScalar"},
    {"logical_or", "broadcast_logical_or", "_logical_or _Logical_Or", "_logical_or_scalar _LogicalOrScalar"},
    {"logical_xor", "broadcast_logical_xor", "_logical_xor _Logical_Xor", "_logical_xor_scalar _LogicalXorScalar"},
};

NDArray combine(const Call& call, const NDArray& a, const NDArray& b, DType dtype) {
  const std::string_view op = call.rewrite.op;
  NDArray result = invoke(op, {a, b});
  const bool is_safe = view_of(b).is_number() && b.item<double>() != 0;
  // MXNet's remainder by 0 is 0.
  if (op == "mod" && !is_safe) result = view_of(b).is_number() ? zeros_like(result) : where(b == 0, 0, result);
  return is_floating(result.dtype()) && is_floating(dtype) ? result : with_dtype(result, dtype);
}

NDArray of_arrays(const Call& call) { return combine(call, call[0], call[1], call[0].dtype()); }

/// The data and the scalar. For integers the scalar is truncated, unless the file says that it is not whole.
std::pair<NDArray, NDArray> with_scalar(const Call& call) {
  const double scalar = call.real("scalar", 1);
  if (is_floating(call[0].dtype())) return {call[0], Operand(scalar)};
  if (!call.flag("is_int", true)) return {call[0].astype(DType::float64), Operand(scalar)};
  return {call[0], Operand(convert<std::int64_t>(scalar))};
}

NDArray scalar_last(const Call& call) {
  const auto [x, scalar] = with_scalar(call);
  return combine(call, x, scalar, x.dtype());
}

NDArray scalar_first(const Call& call) {
  const auto [x, scalar] = with_scalar(call);
  return combine(call, scalar, x, x.dtype());
}

NDArray same_dtype(const Call& call) { return with_dtype(call.pass(), call[0].dtype()); }

/// With the bounds reversed, MXNet gives `a_min` for small values, and ours would give `a_max`.
NDArray clipped(const Call& call) {
  if (call.has("a_min") && call.has("a_max") && call.real("a_min") > call.real("a_max"))
    throw Error(ErrorKind::value, "a_min is above a_max");
  return same_dtype(call);
}

NDArray hypotenuse(const Call& call) {
  const NDArray a = widened(call[0]);
  const double scalar = call.real("scalar", 1);
  const NDArray squares =
      call.inputs.size() > 1 ? square(a) + square(widened(call[1])) : square(a) + scalar * scalar;
  return with_dtype(sqrt(squares), call[0].dtype());
}

NDArray hard_sigmoid(const Call& call) {
  return clip(call[0] * call.real("alpha", 0.2) + call.real("beta", 0.5), 0, 1);
}

NDArray smooth_l1(const Call& call) {
  const double slope = call.real("scalar", 1) * call.real("scalar", 1);
  const NDArray size = abs(call[0]);
  return invoke("where", {size > 1 / slope, size - 0.5 / slope, square(size) * (slope / 2)});
}

NDArray quadratic(const Call& call) {
  return (call[0] * call.real("a") + call.real("b")) * call[0] + call.real("c");
}

NDArray select(const Call& call) {
  const bool picks_rows = call[0].ndim() == 1 && call[1].ndim() > 1;
  if (!call.is_open[0] && !call.is_open[1] &&
      !fits(call[0], picks_rows ? Shape{shape_of(call[1])[0]} : shape_of(call[1])))
    fail(ErrorKind::value,
         "expected a condition with the shape of the other inputs, or with an entry for each row");
  return call.pass_all({picks_rows ? along(call[0], 0, call[1].ndim()) : call[0], call[1], call[2]})[0];
}

/// A parameter whose shape is still to be inferred passes as it is, so that its op can complete it.
NDArray cast_to(const NDArray& x, DType dtype) { return is_known(shape_of(x)) ? with_dtype(x, dtype) : x; }

NDArray cast(const Call& call) { return cast_to(call[0], call.dtype("dtype")); }

Results cast_together(const Call& call) {
  DType dtype = call[0].dtype();
  for (const NDArray& x : call.inputs) {
    if (call.flag("cast_narrow") ? itemsize(x.dtype()) < itemsize(dtype) : itemsize(x.dtype()) > itemsize(dtype))
      dtype = x.dtype();
  }
  Results results;
  for (const NDArray& x : call.inputs) results.push_back(cast_to(x, dtype));
  return results;
}

NDArray block_gradient(const Call& call) { return call.is_recording ? call[0].detach() : call[0]; }

constexpr const char* kScalar = "scalar is_int";
constexpr Arity kTwoAlike = {2, 2, true};

constexpr Rewrite kOthers[] = {
    {"abs", {1}, "abs"},
    {"arccos", {1}, "arccos", "", "", same_dtype},
    {"arccosh", {1}, "arccosh", "", "", same_dtype},
    {"arcsin", {1}, "arcsin", "", "", same_dtype},
    {"arcsinh", {1}, "arcsinh", "", "", same_dtype},
    {"arctan", {1}, "arctan", "", "", same_dtype},
    {"arctanh", {1}, "arctanh", "", "", same_dtype},
    {"cbrt", {1}, "cbrt", "", "", same_dtype},
    {"ceil", {1}, "ceil"},
    {"cos", {1}, "cos", "", "", same_dtype},
    {"cosh", {1}, "cosh", "", "", same_dtype},
    {"degrees", {1}, "degrees", "", "", same_dtype},
    {"erf", {1}, "erf", "", "", same_dtype},
    {"exp", {1}, "exp", "", "", same_dtype},
    {"expm1", {1}, "expm1", "", "", same_dtype},
    {"floor", {1}, "floor"},
    {"log", {1}, "log", "", "", same_dtype},
    {"log10", {1}, "log10", "", "", same_dtype},
    {"log1p", {1}, "log1p", "", "", same_dtype},
    {"log2", {1}, "log2", "", "", same_dtype},
    {"logical_not", {1}, "logical_not", "", "", same_dtype},
    {"negative", {1}, "negative"},
    {"radians", {1}, "radians", "", "", same_dtype},
    {"rcbrt", {1}, "rcbrt", "", "", same_dtype},
    {"reciprocal", {1}, "reciprocal", "", "", same_dtype},
    {"relu", {1}, "relu"},
    {"rint", {1}, "rint"},
    {"round _contrib_round_ste", {1}, "round"},
    {"rsqrt", {1}, "rsqrt", "", "", same_dtype},
    {"sigmoid", {1}, "sigmoid", "", "", same_dtype},
    {"sign _contrib_sign_ste", {1}, "sign"},
    {"sin", {1}, "sin", "", "", same_dtype},
    {"sinh", {1}, "sinh", "", "", same_dtype},
    {"softsign", {1}, "softsign"},
    {"sqrt", {1}, "sqrt", "", "", same_dtype},
    {"square", {1}, "square"},
    {"tan", {1}, "tan", "", "", same_dtype},
    {"tanh", {1}, "tanh", "", "", same_dtype},
    {"trunc fix", {1}, "trunc"},
    {"clip", {1}, "clip", "a_min a_max", "", clipped},

    {.names = "hard_sigmoid", .own = "alpha beta", .run = hard_sigmoid},
    {.names = "smooth_l1", .own = kScalar, .run = smooth_l1},
    {.names = "_contrib_quadratic", .own = "a b c", .run = quadratic},
    {.names = "_contrib_div_sqrt_dim", .run = [](const Call& call) { return div_sqrt_dim(call[0]); }},
    {.names = "broadcast_hypot", .inputs = {2}, .run = hypotenuse},
    {.names = "_hypot _Hypot", .inputs = kTwoAlike, .run = hypotenuse},
    {.names = "_hypot_scalar _HypotScalar", .own = kScalar, .run = hypotenuse},
    {"add_n ElementWiseSum", {1, kMany, true}, "add_n"},
    {"where", {3, 3, true}, "where", "", "", select},

    {.names = "Cast cast", .own = "dtype!", .run = cast},
    {.names = "amp_cast", .own = "dtype!", .run = cast},
    {.names = "amp_multicast",
     .inputs = {1, kMany},
     .own = "num_outputs cast_narrow",
     .run_all = cast_together,
     .count = [](const Attributes& attributes) { return std::ssize(attributes.node.inputs); }},
    {.names = "_copy identity _copyto _CrossDeviceCopy", .run = identity},
    {.names = "BlockGrad stop_gradient", .run = block_gradient},
    {.names = "cast_storage", .own = "stype=default|csr|row_sparse", .run = identity},
    {.names = "_identity_with_attr_like_rhs", .inputs = {2}, .run = identity},
    {.names = "_contrib_gradientmultiplier", .own = kScalar, .run = identity},
};

}  // namespace

std::span<const Binary> binary_ops() { return kBinary; }

std::vector<Rewrite> arithmetic_rewrites() {
  std::vector<Rewrite> rewrites(std::begin(kOthers), std::end(kOthers));
  for (const Binary& binary : kBinary) {
    rewrites.push_back({binary.broadcast, {2}, binary.op, "", "", of_arrays});
    rewrites.push_back({binary.alike, kTwoAlike, binary.op, "", "", of_arrays});
    rewrites.push_back({binary.scalar, {1}, binary.op, "", kScalar, scalar_last});
    if (binary.scalar_first != nullptr)
      rewrites.push_back({binary.scalar_first, {1}, binary.op, "", kScalar, scalar_first});
  }
  return rewrites;
}

}  // namespace ndrt::detail::symbol_json
