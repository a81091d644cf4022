"""Views, and ops that join and repeat."""

from collections.abc import Sequence
from typing import Any

from .._call import Call, converts
from .._values import (
    END,
    Extent,
    Unsupported,
    Value,
    concat,
    expand,
    op,
    op_with_outputs,
    product,
    reshape,
    squeeze,
    transpose,
    typed,
    unsqueeze,
    vector,
)

Bounds = tuple[int | Value | None, int | Value | None, int | None]


def _read_codes(shape: Sequence[Extent], codes: Sequence[Extent]) -> list[Extent]:
    """MXNet's codes as extents, of which one may still be -1."""
    result: list[Extent] = []
    axis, rest = 0, iter(codes)
    for code in rest:
        if code == -2:
            result += shape[axis:]
            axis = len(shape) - 1
        elif code == -3:
            result.append(shape[axis] * shape[axis + 1])
            axis += 1
        elif code == -4:
            first, second = next(rest), next(rest)
            result += [
                shape[axis] // second if first == -1 else first,
                shape[axis] // first if second == -1 else second,
            ]
        else:
            result.append(shape[axis] if code == 0 else code)
        axis += 1
    return result


@converts("reshape", variable="shape")
def reshape_by_codes(call: Call, x: Value) -> Value:
    way = -1 if call["reverse"] else 1
    shape = _read_codes(x.shape[::way], call["shape"][::way])[::way]
    return reshape(x, [extent if fixed is None else fixed for extent, fixed in zip(shape, call.extents, strict=True)])


@converts("reshape_exactly broadcast_exactly")
def to_shape(call: Call, x: Value) -> Value:
    return (reshape if call.op == "reshape_exactly" else expand)(x, call.explain_shape())


@converts("reshape_like broadcast_like")
def to_shape_of(call: Call, x: Value, like: Value) -> Value:
    return (reshape if call.op == "reshape_like" else expand)(x, like.shape)


@converts("broadcast_to", variable="shape")
def broadcast_to(call: Call, x: Value) -> Value:
    added = len(call["shape"]) - x.ndim
    return expand(x, [1 if extent == 0 and axis >= added else extent for axis, extent in enumerate(call["shape"])])


@converts("broadcast_axis", variable="size")
def broadcast_axis(call: Call, x: Value) -> Value:
    sizes = {axis % x.ndim: size for axis, size in zip(call["axis"], call["size"], strict=True)}
    return expand(x, [sizes.get(axis, 1) for axis in range(x.ndim)])


@converts("flatten")
def flatten(_: Call, x: Value) -> Value:
    return op("Flatten", x, axis=min(x.ndim, 1))


@converts("expand_dims")
def expand_dims(call: Call, x: Value) -> Value:
    return unsqueeze(x, call["axis"] % (x.ndim + 1))


@converts("squeeze")
def drop_axes(call: Call, x: Value) -> Value:
    return squeeze(x, *(call["axis"] or [axis for axis, extent in enumerate(x.shape) if extent == 1]))


@converts("transpose")
def permute(call: Call, x: Value) -> Value:
    return transpose(x, [axis % x.ndim for axis in call["axes"]] or range(x.ndim)[::-1])


def swapped(x: Value, first: int, second: int, rank: int) -> Value:
    order = list(range(rank))
    order[first], order[second] = order[second], order[first]
    return transpose(x, order)


@converts("swapaxes")
def swapaxes(call: Call, x: Value) -> Value:
    return swapped(x, call["dim1"], call["dim2"], x.ndim)


def flipped(x: Value, axes: Sequence[int]) -> Value:
    back = [-1] * len(axes)
    return op("Slice", x, *map(vector, (back, [-END] * len(axes), axes, back))) if axes else x


@converts("flip")
def flip(call: Call, x: Value) -> Value:
    return flipped(x, call["axis"] or range(x.ndim))


def sliced(x: Value, bounds: dict[int, Bounds]) -> Value:
    """As Python slices. ONNX limits the start of a backward slice otherwise, so those axes are flipped first."""
    backward = [axis for axis, (_, _, step) in bounds.items() if (step or 1) < 0]
    rows = []
    for axis, (begin, end, step) in bounds.items():
        first, last = (bound if bound is None or axis not in backward else -1 - bound for bound in (begin, end))
        row = 0 if first is None else first, END if last is None else last, axis, abs(step or 1)
        if row != (0, END, axis, 1):
            rows.append(row)
    x = flipped(x, backward)
    return op("Slice", x, *map(vector, zip(*rows, strict=True))) if rows else x


def _fixed_steps(bounds: dict[int, Bounds]) -> dict[int, Bounds]:
    if any(isinstance(step, Value) for _, _, step in bounds.values()):
        raise Unsupported("a step depends on a variable extent")
    return bounds


@converts("slice", variable="begin end")
def slice_first_axes(call: Call, x: Value) -> Value:
    steps = call["step"] or [1] * len(call["begin"])
    return sliced(x, dict(enumerate(zip(call["begin"], call["end"], steps, strict=True))))


@converts("slice_axis", variable="begin end")
def slice_axis(call: Call, x: Value) -> Value:
    return sliced(x, {call["axis"] % x.ndim: (call["begin"], call["end"], 1)})


@converts("slice_like")
def slice_like(call: Call, x: Value, like: Value) -> Value:
    axes = [axis % x.ndim for axis in call["axes"]] or range(x.ndim)
    return sliced(x, {axis: (0, like.shape[axis], 1) for axis in axes})


@converts("subscript", variable="indices")
def subscript(call: Call, x: Value) -> Value:
    entries: list[Any] = list(call["indices"])
    if "..." in entries:
        place = entries.index("...")
        entries[place : place + 1] = [(None, None, 1)] * (x.ndim - sum(entry is not None for entry in entries) + 1)
    named = dict(enumerate(entry for entry in entries if entry is not None))
    x = sliced(x, _fixed_steps({axis: entry for axis, entry in named.items() if isinstance(entry, tuple)}))
    for axis, entry in reversed(named.items()):
        if not isinstance(entry, tuple):
            x = op("Gather", x, typed(entry, "int64"), axis=axis)
    kept = [entry for entry in entries if entry is None or isinstance(entry, tuple)]
    return unsqueeze(x, *(axis for axis, entry in enumerate(kept) if entry is None))


@converts("split")
def split(call: Call, x: Value) -> list[Value]:
    axis = call["axis"] % x.ndim
    parts = op_with_outputs("Split", [x.dtype] * call.count, x, axis=axis) if call.count > 1 else [x]
    return [squeeze(part, axis) for part in parts] if call["squeeze_axis"] else parts


@converts("concat")
def join(call: Call, *parts: Value) -> Value:
    return concat([typed(part if part.ndim else unsqueeze(part, 0), call.dtype) for part in parts], call["dim"])


@converts("stack")
def stack(call: Call, *parts: Value) -> Value:
    return concat([unsqueeze(typed(part, call.dtype), call["axis"]) for part in parts], call["axis"])


@converts("tile", variable="reps")
def tile(call: Call, x: Value) -> Value:
    added = len(call["reps"]) - x.ndim
    return op("Tile", unsqueeze(x, *range(added)), vector([1] * -added + list(call["reps"]))) if call.extents else x


@converts("repeat", variable="repeats")
def repeat(call: Call, x: Value) -> Value:
    if call["axis"] is None:
        x, axis, shape = reshape(x, [-1]), 0, [product(x.shape)]
    else:
        axis, shape = call["axis"] % x.ndim, list(x.shape)
    copies = expand(unsqueeze(x, axis + 1), [call["repeats"], *[1] * (len(shape) - axis - 1)])
    shape[axis] *= call["repeats"]
    return reshape(copies, shape)


def padded(x: Value, before: Sequence[Extent], after: Sequence[Extent], value: float = 0) -> Value:
    if all(width == 0 for width in (*before, *after)):
        return x
    return op("Pad", x, vector([*before, *after]), typed(value, x.dtype))


@converts("pad", variable="pad_width")
def pad(call: Call, x: Value) -> Value:
    before, after = call["pad_width"][::2], call["pad_width"][1::2]
    if call["mode"] == "constant":
        return padded(x, before, after, call["constant_value"])
    return op("Pad", x, vector([*before, *after]), mode=call["mode"])
