"""Ops that take indices or lengths."""

from .._call import Call, converts
from .._values import (
    Extent,
    Unsupported,
    Value,
    expand,
    maximum,
    minimum,
    move_axis,
    narrow,
    op,
    positions,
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
from .shapes import flipped, padded


def _places(indices: Value, extent: Extent, mode: str) -> Value:
    """ONNX counts a negative index from the end, and refuses one outside the axis."""
    indices = typed(indices, "int64")
    if mode == "clip":
        return minimum(maximum(indices, 0), extent - 1)
    if mode == "wrap":
        return indices % extent
    # An index that ndrt refuses must not give a result.
    return where(indices < 0, extent, indices) if mode == "strict" else indices


@converts("take")
def take(call: Call, x: Value, indices: Value) -> Value:
    return op("Gather", x, _places(indices, x.shape[call["axis"]], call["mode"]), axis=call["axis"])


@converts("embedding")
def embedding(_: Call, indices: Value, weight: Value) -> Value:
    return op("Gather", weight, _places(indices, weight.shape[0], "strict"))


@converts("pick")
def pick(call: Call, x: Value, index: Value) -> Value:
    axis = call["axis"] % x.ndim
    places = unsqueeze(_places(index, x.shape[axis], call["mode"]), *([axis] if index.ndim < x.ndim else []))
    picked = op("GatherElements", x, places, axis=axis)
    return picked if call["keepdims"] else squeeze(picked, axis)


@converts("gather_nd")
def gather_nd(_: Call, x: Value, indices: Value) -> Value:
    return op("GatherND", x, move_axis(typed(indices, "int64"), 0, -1, indices.ndim))


@converts("gather")
def gather(call: Call, x: Value, index: Value) -> Value:
    return op("GatherElements", x, _places(index, x.shape[call["axis"]], "strict"), axis=call["axis"])


@converts("scatter_nd", variable="shape")
def scatter_nd(call: Call, values: Value, indices: Value) -> Value:
    zeros = expand(typed(0, call.dtype), call["shape"])
    return op("ScatterND", zeros, move_axis(typed(indices, "int64"), 0, -1, indices.ndim), values)


def _diagonals(rows: Extent, columns: Extent) -> Value:
    """The number of the diagonal that each element of a matrix lies on."""
    return positions(columns) - unsqueeze(positions(rows), 1)


@converts("tril triu", variable="k")
def triangle(call: Call, x: Value) -> Value:
    diagonals = _diagonals(*x.shape[-2:])
    return where(diagonals <= call["k"] if call.op == "tril" else diagonals >= call["k"], x, 0)


@converts("diag")
def diag(call: Call, x: Value) -> Value:
    k = call["k"]
    if x.ndim == 1:
        side = x.shape[0] + abs(k)
        return where(_diagonals(side, side).equals(k), unsqueeze(padded(x, [0], [abs(k)]), int(k >= 0)), 0)
    down, across = call["axis1"] % x.ndim, call["axis2"] % x.ndim
    others = [axis for axis in range(x.ndim) if axis not in (down, across)]
    rows, columns, row, column = x.shape[down], x.shape[across], max(-k, 0), max(k, 0)
    lines = reshape(transpose(x, [*others, down, across]), [*(x.shape[axis] for axis in others), rows * columns])
    steps = positions(minimum(typed(rows - row, "int64"), columns - column))
    return op("Gather", lines, (steps + row) * columns + steps + column, axis=-1)


@converts("scatter_add")
def scatter_add(call: Call, x: Value, indices: Value, values: Value) -> Value:
    axis = call["axis"] % x.ndim
    indexed = range(axis, axis + indices.ndim)
    updates = transpose(values, [*indexed, *(other for other in range(values.ndim) if other not in indexed)])
    places = unsqueeze(_places(indices, x.shape[axis], call["mode"]), -1)
    base = widened(typed(move_axis(x, axis, 0, x.ndim), call.dtype))
    return move_axis(op("ScatterND", base, places, typed(updates, base.dtype), reduction="add"), 0, axis, x.ndim)


@converts("one_hot", variable="depth")
def one_hot(call: Call, indices: Value) -> Value:
    is_on = unsqueeze(typed(indices, "int64"), -1).equals(positions(call["depth"]))
    if (call["on_value"], call["off_value"]) == (1, 0):
        return is_on
    return where(
        is_on, typed(call["on_value"], "float64" if call.dtype.itemsize == 8 else "float32"), call["off_value"]
    )


def _spread(x: Value, axis: int, rank: int) -> Value:
    """A vector along one axis of `rank`."""
    return unsqueeze(x, *(other for other in range(rank) if other != axis))


@converts("sequence_mask")
def sequence_mask(call: Call, x: Value, lengths: Value | None = None) -> Value:
    if lengths is None:
        return x
    steps = _spread(positions(x.shape[call["axis"]]), call["axis"], x.ndim)
    return where(steps < _spread(typed(lengths, "int64"), 1 - call["axis"], x.ndim), x, call["value"])


@converts("sequence_last")
def sequence_last(call: Call, x: Value, lengths: Value | None = None) -> Value:
    axis = call["axis"]
    if lengths is None:
        return op("Gather", x, typed(-1, "int64"), axis=axis)
    last = _places(typed(lengths, "int64") - 1, x.shape[axis], "strict")
    places = expand(_spread(last, 1 - axis, x.ndim), [1, 1, *x.shape[2:]])
    return squeeze(op("GatherElements", x, places, axis=axis), axis)


@converts("sequence_reverse")
def sequence_reverse(call: Call, x: Value, lengths: Value | None = None) -> Value:
    axis = call["axis"]
    if lengths is None:
        return flipped(x, [axis])
    steps, ends = _spread(positions(x.shape[axis]), axis, x.ndim), _spread(typed(lengths, "int64"), 1 - axis, x.ndim)
    return op("GatherElements", x, expand(where(steps < ends, ends - 1 - steps, steps), x.shape), axis=axis)


@converts("ctc_greedy_decode")
def ctc_greedy_decode(call: Call, x: Value, lengths: Value | None = None) -> list[Value]:
    if call["times"]:
        raise Unsupported("it gives times")
    frames, _, classes = x.shape
    is_first = call["blank"] is None and call["blank_label"] == "first"
    blank = 0 if is_first else classes - 1 if call["blank"] is None else call["blank"] % classes
    best = transpose(op("ArgMax", x, dtype="int64", axis=2, keepdims=0), [1, 0])
    is_new = ~best.equals(blank) & ~best.equals(narrow(padded(best, [0, 1], [0, 0], -1), 1, 0, -1))
    if lengths is not None:
        is_new &= positions(frames) < unsqueeze(typed(lengths, "int64"), 1)
    is_label, order = top(is_new, frames)
    labels = where(is_label > 0, op("GatherElements", best, order, axis=1), 0 if is_first else -1)
    return [labels, reduce("Sum", is_label, [1])]
