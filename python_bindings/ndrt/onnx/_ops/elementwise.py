"""Arithmetic, comparisons, activations and casts."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import nd
from .._call import Call, converts
from .._values import Value, expand, maximum, minimum, op, reshape, typed, vector, where, widened


def _trunc(x: Value) -> Value:
    return where(x < 0, op("Ceil", x), op("Floor", x))


def _round(x: Value) -> Value:
    whole = _trunc(x)
    return where(abs(x - whole) >= 0.5, whole + op("Sign", x), whole)


def _rint(x: Value) -> Value:
    below = op("Floor", x)
    return where(x - below > 0.5, below + 1, below)


def _log1p(x: Value) -> Value:
    """The quotient undoes the rounding of 1 + x."""
    total = 1 + x
    logarithm = op("Log", total)
    return where(x > 1, logarithm, where(total.equals(1), x, logarithm * (x / (total - 1))))


def _expm1(x: Value) -> Value:
    return where(abs(x) < 1, op("Tanh", x / 2) * (op("Exp", x) + 1), op("Exp", x) - 1)


def _cbrt(x: Value) -> Value:
    return op("Sign", x) * op("Pow", abs(x), typed(1 / 3, x.dtype))


def _gelu(x: Value) -> Value:
    return x * (op("Erf", x / math.sqrt(2)) + 1) * 0.5


def _relu(x: Value) -> Value:
    return op("Relu", x) if x.is_floating else maximum(x, 0)


def _for_integers(formula: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    """A divisor of 0 gives 0."""
    if b.array is not None and b.array.all():
        return formula(a, b)
    return where(b.equals(0), 0, formula(a, where(b.equals(0), 1, b)))


def _divide(a: Value, b: Value) -> Value:
    return a / b if a.is_floating else _for_integers(operator.truediv, a, b)


def _mod(a: Value, b: Value) -> Value:
    if not a.is_floating:
        return _for_integers(operator.mod, a, b)
    rest = op("Mod", a, b, fmod=1)
    return where(((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0)), rest + b, rest)


def _floor_divide(a: Value, b: Value) -> Value:
    quotient = _divide(a - _mod(a, b), b)
    return where(abs(quotient) < math.inf, op("Round", quotient), op("Floor", a / b)) if a.is_floating else quotient


def _plain(*names: str) -> dict[str, Callable[..., Value]]:
    return {name.lower(): functools.partial(op, name) for name in names}


# Their inputs are first converted to the result's dtype.
_FORMULAS: dict[str, Callable[..., Value]] = {
    **_plain(
        "Abs", "Add", "Cos", "Erf", "Exp", "Log", "Sigmoid", "Sign", "Sin", "Softplus", "Softsign", "Sqrt", "Tanh"
    ),
    **_plain("Cosh", "Reciprocal", "Sinh", "Tan"),
    **{f"arc{name}": functools.partial(op, f"A{name}") for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    "cbrt": _cbrt,
    "degrees": lambda x: x * (180 / math.pi),
    "log10": lambda x: op("Log", x) / math.log(10),
    "log2": lambda x: op("Log", x) / math.log(2),
    "radians": lambda x: x * (math.pi / 180),
    "rcbrt": lambda x: op("Reciprocal", _cbrt(x)),
    "silu": lambda x: x * op("Sigmoid", x),
    "add_n": lambda *terms: functools.reduce(operator.add, terms),
    "broadcast_div": _divide,
    "divide": operator.truediv,
    "expm1": _expm1,
    "floor_divide": _floor_divide,
    "gelu": _gelu,
    "log1p": _log1p,
    "maximum": lambda a, b: a | b if a.dtype == "bool" else maximum(a, b),
    "minimum": lambda a, b: a & b if a.dtype == "bool" else minimum(a, b),
    "mod": _mod,
    "multiply": lambda a, b: a & b if a.dtype == "bool" else a * b,
    "negative": lambda x: 0 - x if x.dtype.kind == "u" else -x,
    "power": functools.partial(op, "Pow"),
    "relu": _relu,
    "rsqrt": lambda x: op("Reciprocal", op("Sqrt", x)),
    "square": lambda x: x * x,
    "subtract": operator.sub,
    "weigh": lambda a, b: where(a.equals(0) | b.equals(0), 0, a * b),
}
_ROUNDINGS: dict[str, Callable[[Value], Value]] = {
    **_plain("Ceil", "Floor"),
    "rint": _rint,
    "round": _round,
    "trunc": _trunc,
}
_LOGIC: dict[str, Callable[..., Value]] = {
    "logical_and": operator.and_,
    "logical_not": operator.invert,
    "logical_or": operator.or_,
    "logical_xor": operator.xor,
}
_COMPARISONS: dict[str, Callable[[Value, Value], Value]] = {
    "equal": lambda a, b: a.equals(b),
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "less": operator.lt,
    "less_equal": operator.le,
    "not_equal": lambda a, b: ~a.equals(b),
}


@converts(" ".join(_FORMULAS))
def formula(call: Call, *inputs: Value) -> Value:
    return _FORMULAS[call.op](*(typed(x, call.dtype) for x in inputs))


@converts(" ".join(_ROUNDINGS))
def rounding(call: Call, x: Value) -> Value:
    return _ROUNDINGS[call.op](x) if x.is_floating else x


@converts(" ".join(_LOGIC))
def logic(call: Call, *inputs: Value) -> Value:
    return _LOGIC[call.op](*(typed(x, bool) for x in inputs))


def _common_dtype(*operands: Value) -> np.dtype[Any]:
    """By ndrt's rule. Integers are compared as int64, which any number fits."""
    a, b = [x.dtype.type(0).item() if x.is_number else nd.placeholder((1,) * x.ndim, dtype=x.dtype) for x in operands]
    dtype = np.dtype(nd.maximum(a, b).dtype)
    return dtype if dtype.kind == "f" else np.dtype("int64")


@converts(" ".join(_COMPARISONS))
def comparison(call: Call, a: Value, b: Value) -> Value:
    dtype = _common_dtype(a, b)
    return _COMPARISONS[call.op](typed(a, dtype), typed(b, dtype))


@converts("isnan isinf isfinite")
def classify(call: Call, x: Value) -> Value:
    x = widened(x) if x.is_floating else typed(x, "float32")
    if call.op == "isnan":
        return op("IsNaN", x, dtype=bool)
    return abs(x).equals(math.inf) if call.op == "isinf" else abs(x) < math.inf


@converts("isclose")
def isclose(call: Call, a: Value, b: Value) -> Value:
    dtype = _common_dtype(a, b)
    a, b = (widened(typed(x, dtype if dtype.kind == "f" else "float64")) for x in (a, b))
    gap = abs(a - b)
    is_close: Value = a.equals(b) | ((gap <= abs(b) * call["rtol"] + call["atol"]) & (gap < math.inf))
    if call["equal_nan"]:
        is_close |= ~(a.equals(a) | b.equals(b))
    return is_close


@converts("div_scalar", variable="scalar")
def div_scalar(call: Call, x: Value) -> Value:
    return _divide(typed(x, call.dtype), typed(call["scalar"], call.dtype))


@converts("clip", variable="a_min a_max")
def clip(call: Call, x: Value) -> Value:
    return op("Clip", *(typed(operand, call.dtype) for operand in (x, call["a_min"], call["a_max"])))


def _aligned(condition: Value, x: Value, y: Value) -> Value:
    """A condition with an entry for each row of two arrays of one shape picks whole rows, which sizes may decide."""
    if condition.ndim != 1 or x.ndim < 2 or x.ndim != y.ndim:
        return condition
    (count,), ones = condition.shape, [1] * (x.ndim - 1)
    pairs = [(a, b) for a, b in zip((count, *x.shape), (x.shape[0], *y.shape), strict=True) if a != b]
    if any(isinstance(a, int) and isinstance(b, int) for a, b in pairs):
        return condition
    shape = vector([count, *ones])
    if pairs:
        picks_rows = functools.reduce(operator.and_, (typed(a, "int64").equals(b) for a, b in pairs))
        shape = where(picks_rows, shape, vector([*ones, count]))
    return op("Reshape", condition, shape)


@converts("where select")
def choose(call: Call, condition: Value, x: Value, y: Value) -> Value:
    condition = _aligned(condition, x, y) if call.op == "where" else condition
    # ONNX Runtime has no Where for the narrowest integers.
    dtype = "int32" if call.dtype.kind in "iu" and call.dtype.itemsize < 4 else call.dtype
    return where(typed(condition, bool), typed(x, dtype), typed(y, dtype))


@converts("activation")
def activation(call: Call, x: Value) -> Value:
    return _FORMULAS[call["act_type"].replace("softrelu", "softplus")](typed(x, call.dtype))


@converts("leaky_relu LeakyReLU")
def leaky_relu(call: Call, x: Value, gamma: Value | None = None) -> Value:
    x, kind = typed(x, call.dtype), call.attrs.get("act_type", "leaky")
    if gamma is not None:
        shape = [-1] + [1] * (x.ndim - 2)
        slopes = reshape(gamma, shape) if x.ndim > 2 else gamma
        return op("PRelu", x, typed(slopes, call.dtype))
    if kind in ("leaky", "elu"):
        return op("LeakyRelu" if kind == "leaky" else "Elu", x, alpha=call["slope"])
    return op("Selu", x) if kind == "selu" else _gelu(x)


@converts("cast checked_cast contiguous copy copy_across_contexts copyto detach second_handle stop_gradient")
def cast(call: Call, x: Value) -> Value:
    # ndrt saturates, where ONNX leaves the result open. Pixels are the values that often pass the ends.
    if x.is_floating and call.dtype.kind in "iu" and call.dtype.itemsize < 4:
        limits = np.iinfo(call.dtype)
        return minimum(maximum(widened(x), limits.min), limits.max)
    return x


@converts("assign")
def assign(_: Call, destination: Value, source: Value) -> Value:
    return expand(typed(source, destination.dtype), destination.shape)
