"""Reductions, softmax, sorts and products."""

from .._call import Call, converts
from .._values import (
    Value,
    constant,
    expand,
    maximum,
    move_axis,
    op,
    product,
    reduce,
    reshape,
    squeeze,
    top,
    transpose,
    typed,
    unsqueeze,
    where,
    widened,
)
from .shapes import swapped

_KINDS = {"sum": "Sum", "mean": "Mean", "prod": "Prod", "logsumexp": "LogSumExp"}


def _axes(call: Call, x: Value) -> list[int]:
    listed = {axis % x.ndim for axis in call["axis"]}
    return [axis for axis in range(x.ndim) if not listed or (axis in listed) != call["exclude"]]


def _comparable(x: Value) -> Value:
    return x if x.is_floating or x.dtype.itemsize >= 4 else typed(x, "int32")


@converts(" ".join(_KINDS))
def arithmetic(call: Call, x: Value) -> Value:
    return reduce(_KINDS[call.op], typed(x, call.dtype), _axes(call, x), call["keepdims"])


@converts("nansum nanprod")
def without_nan(call: Call, x: Value) -> Value:
    values = typed(x, call.dtype)
    if x.is_floating:
        values = where(op("IsNaN", x, dtype=bool), int(call.op == "nanprod"), x)
    return reduce(_KINDS[call.op.removeprefix("nan")], values, _axes(call, x), call["keepdims"])


@converts("max min any all")
def extreme(call: Call, x: Value) -> Value:
    kind = "Max" if call.op in ("max", "any") else "Min"
    values = _comparable(typed(x, call.dtype))
    result = reduce(kind, values, _axes(call, x), call["keepdims"])
    return result > 0 if call.dtype == "bool" else result


@converts("norm")
def norm(call: Call, x: Value) -> Value:
    return reduce(f"L{call['ord']}", widened(typed(x, call.dtype)), _axes(call, x), call["keepdims"])


@converts("var std")
def variance(call: Call, x: Value) -> Value:
    axes, x = _axes(call, x), widened(typed(x, call.dtype))
    squares = reduce("SumSquare", x - reduce("Mean", x, axes, True), axes, call["keepdims"])
    spread = squares / maximum(typed(product(x.shape[axis] for axis in axes), x.dtype) - call["ddof"], 0)
    return op("Sqrt", spread) if call.op == "std" else spread


@converts("argmax argmin")
def position_of_extreme(call: Call, x: Value) -> Value:
    name, axes, x = "ArgMax" if call.op == "argmax" else "ArgMin", _axes(call, x), _comparable(x)
    if len(axes) == 1:
        return op(name, x, dtype="int64", axis=axes[0], keepdims=call["keepdims"])
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    lines = reshape(transpose(x, kept + axes), [*(x.shape[axis] for axis in kept), -1])
    return unsqueeze(op(name, lines, dtype="int64", axis=-1, keepdims=0), *(axes if call["keepdims"] else ()))


def _lines(call: Call, x: Value) -> tuple[Value, int]:
    """`x` and its axis, or `x` flattened."""
    if call["axis"] is not None:
        return x, call["axis"] % x.ndim
    flat = reshape(x, [-1])
    size = product(x.shape)
    flat.extents = (size if isinstance(size, int) else None,)
    return flat, 0


@converts("cumsum")
def cumsum(call: Call, x: Value) -> Value:
    x, axis = _lines(call, x)
    return op("CumSum", widened(typed(x, call.dtype)), constant(axis, "int64"))


@converts("sort argsort topk", variable="k")
def order(call: Call, x: Value) -> list[Value]:
    (lines, axis), count = _lines(call, x), call.attrs.get("k", 0)
    if isinstance(count, int) and count < 1:
        count = lines.shape[axis]
    elif isinstance(count, Value):
        count = where(count < 1, lines.shape[axis], count)
    values, indices = top(lines, count, axis, largest=not call["is_ascend"])
    wanted = call.attrs.get("ret_typ", "value" if call.op == "sort" else "indices")
    if wanted == "mask":
        ones = op("Expand", constant(1, "int32"), op("Shape", indices, dtype="int64"))
        mask = op("ScatterElements", expand(constant(0, "int32"), lines.shape), indices, ones, axis=axis)
        return [reshape(mask, x.shape)]
    return {"value": [values], "indices": [indices], "both": [values, indices]}[wanted]


@converts("softmax log_softmax")
def softmax(call: Call, x: Value) -> Value:
    x = typed(x, call.dtype)
    if call["temperature"] not in (None, 1):
        x = widened(x) / call["temperature"]
    return op("Softmax" if call.op == "softmax" else "LogSoftmax", x, axis=call["axis"])


@converts("cross_entropy")
def cross_entropy(call: Call, x: Value, label: Value) -> Value:
    axis = call["axis"] % x.ndim
    index = unsqueeze(typed(label, "int64"), *([axis] if label.ndim < x.ndim else []))
    losses = -op("GatherElements", op("LogSoftmax", typed(x, call.dtype), axis=axis), index, axis=axis)
    return losses if call["keepdims"] else squeeze(losses, axis)


@converts("matmul batch_dot")
def matmul(call: Call, a: Value, b: Value) -> Value:
    factors = (
        swapped(x, -1, -2, x.ndim) if call.attrs.get(flag) else x
        for x, flag in ((a, "transpose_a"), (b, "transpose_b"))
    )
    return op("MatMul", *(typed(x, call.dtype) for x in factors))


@converts("dot")
def dot(call: Call, a: Value, b: Value) -> Value:
    a = typed(move_axis(a, 0, -1, a.ndim) if call["transpose_a"] else a, call.dtype)
    b = typed(move_axis(b, -1, 0, b.ndim) if call["transpose_b"] else b, call.dtype)
    if b.ndim <= 2:
        return op("MatMul", a, b)
    return reshape(op("MatMul", a, op("Flatten", b, axis=1)), [*a.shape[:-1], *b.shape[1:]])


@converts("einsum")
def einsum(call: Call, *operands: Value) -> Value:
    return op("Einsum", *(typed(x, call.dtype) for x in operands), equation=call["subscripts"].replace(" ", ""))
