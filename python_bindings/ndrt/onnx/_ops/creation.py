"""Ops that make an array of a shape. One that is fixed and small is a constant before it comes here."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._call import Call, converts
from .._values import (
    Extent,
    Operand,
    Value,
    constant,
    expand,
    maximum,
    op,
    positions,
    product,
    squeeze,
    top,
    typed,
    unsqueeze,
    where,
)

# One attempt at a gamma variate fails once in twenty at most.
_GAMMA_ATTEMPTS = 10
_MOST_FILLED = 1 << 14


def filled(shape: Sequence[Extent], value: Operand, dtype: np.dtype[Any]) -> Value:
    size = product(shape)
    if isinstance(size, int) and size <= _MOST_FILLED and not isinstance(value, Value):
        return constant(np.full([extent for extent in shape if isinstance(extent, int)], value), dtype)
    return expand(typed(value, dtype), shape)


@converts("zeros ones full", variable="shape value")
def full(call: Call) -> Value:
    return filled(call["shape"], call.attrs.get("value", call.op == "ones"), call.dtype)


@converts("zeros_like ones_like full_like", variable="fill_value")
def full_like(call: Call, x: Value) -> Value:
    return filled(x.shape, call.attrs.get("fill_value", call.op == "ones_like"), call.dtype)


@converts("arange", variable="start stop")
def arange(call: Call) -> Value:
    bounds = (0, call["start"]) if call["stop"] is None else (call["start"], call["stop"])
    start, stop = (typed(bound, "float64") for bound in bounds)
    count = typed(maximum(op("Ceil", (stop - start) / call["step"]), 0), "int64")
    repeat: int = call["repeat"]
    return start + typed(positions(count * repeat) // repeat, "float64") * float(call["step"])


@converts("linspace", variable="start stop num")
def linspace(call: Call) -> Value:
    start, stop, steps = (typed(x, "float64") for x in (call["start"], call["stop"], call["num"] - call["endpoint"]))
    return start + typed(positions(call["num"]), "float64") * (stop - start) / maximum(steps, 1)


@converts("eye", variable="N M k")
def eye(call: Call) -> Value:
    columns = typed(call["M"], "int64")
    return (unsqueeze(positions(call["N"]), 1) + typed(call["k"], "int64")).equals(
        positions(where(columns > 0, columns, call["N"]))
    )


def _draw(kind: str, shape: Sequence[Extent], dtype: Any = "float32", **attrs: Any) -> Value:
    """`kind` is Uniform or Normal."""
    dtype = np.promote_types(dtype, "float32")
    return op(f"Random{kind}Like", expand(constant(0, dtype), shape), **attrs)


@converts("random_uniform", variable="shape")
def uniform(call: Call) -> Value:
    return _draw("Uniform", call["shape"], call.dtype, low=call["low"], high=call["high"])


@converts("random_normal", variable="shape")
def normal(call: Call) -> Value:
    return _draw("Normal", call["shape"], call.dtype, mean=call["loc"], scale=call["scale"])


@converts("random_bernoulli", variable="shape")
def bernoulli(call: Call) -> Value:
    return _draw("Uniform", call["shape"]) < float(call["prob"])


@converts("random_randint", variable="shape low high")
def randint(call: Call) -> Value:
    low: Extent = call["low"]
    count: Extent = call["high"] - low
    return typed(_draw("Uniform", call["shape"], "float64") * count, "int64") % count + low


@converts("random_permutation", variable="n")
def permutation(call: Call) -> Value:
    return top(_draw("Uniform", [call["n"]], "float64"), call["n"])[1]


@converts("dropout")
def dropout(call: Call, x: Value) -> Value:
    if call["mode"] != "always" or call["p"] == 0:
        return x
    shared = {axis % x.ndim for axis in call["axes"]}
    is_kept = _draw("Uniform", [1 if axis in shared else extent for axis, extent in enumerate(x.shape)]) >= call["p"]
    return where(is_kept, x * (1 / (1 - call["p"]) if call["p"] < 1 else 0), 0)


@converts("random_gamma", variable="shape")
def gamma(call: Call, alpha: Value, beta: Value) -> Value:
    """By Marsaglia and Tsang's method, with a fixed number of attempts, of which the first to succeed counts."""
    shape, dtype = [*alpha.shape, *call["shape"]], np.promote_types(call.dtype, "float32")
    alpha, beta = (unsqueeze(typed(x, dtype), *range(x.ndim, len(shape))) for x in (alpha, beta))
    d = where(alpha < 1, alpha + 1, alpha) - 1 / 3
    x, u = (_draw(kind, [_GAMMA_ATTEMPTS, *shape], dtype) for kind in ("Normal", "Uniform"))
    root = 1 + x / op("Sqrt", 9 * d)
    v = root * root * root
    succeeds = op("Log", u) < x * x / 2 + d * (1 - v + op("Log", v))
    first = op("ArgMax", typed(succeeds, "int32"), dtype="int64", axis=0)
    drawn = d * abs(squeeze(op("GatherElements", v, first), 0))
    drawn = where(alpha < 1, drawn * op("Pow", _draw("Uniform", shape, dtype), 1 / alpha), drawn)
    return where((alpha >= 0) & (beta >= 0), drawn * beta, math.nan)
