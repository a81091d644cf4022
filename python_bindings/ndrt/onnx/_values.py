"""ONNX's ops as functions of values. A value knows the step that makes it, so the outputs hold the whole graph."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from onnx import helper

Extent: TypeAlias = "int | Value"
"""A variable extent is an int64 without axes."""
Operand: TypeAlias = "Value | float"

END = 2**63 - 1
_serials = itertools.count()


class Unsupported(Exception):
    """ONNX cannot express a node. The message says why."""


@dataclass(eq=False)
class Step:
    op: str
    inputs: Sequence[Value | None]
    attrs: dict[str, Any]
    outputs: list[Value] = field(default_factory=list)
    problem: str = ""
    """Why a node could not be converted. It counts only if an output needs the step."""
    serial: int = field(default_factory=_serials.__next__)


def _binary(name: str, dtype: DTypeLike | None = None, *, swapped: bool = False) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        pair = self, typed(other, self.dtype)
        return op(name, *(pair[::-1] if swapped else pair), dtype=dtype)

    return method


@dataclass(eq=False)
class Value:
    """An input, a constant or a step's output. In arithmetic, the other operand takes its dtype."""

    dtype: np.dtype[Any]
    step: Step | None = None
    array: np.ndarray[Any, Any] | None = None
    extents: tuple[int | None, ...] | None = None
    """None for each that varies. The inputs of a converter have them, but not all the values that it makes."""
    name: str = ""
    is_number: bool = False

    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    # ONNX divides integers towards zero.
    __truediv__ = __floordiv__ = _binary("Div")
    __rtruediv__ = __rfloordiv__ = _binary("Div", swapped=True)
    __mod__ = _binary("Mod")
    __lt__, __le__ = _binary("Less", bool), _binary("LessOrEqual", bool)
    __gt__, __ge__ = _binary("Greater", bool), _binary("GreaterOrEqual", bool)
    __and__, __or__, __xor__ = _binary("And"), _binary("Or"), _binary("Xor")
    equals = _binary("Equal", bool)

    def __neg__(self) -> Value:
        return op("Neg", self)

    def __invert__(self) -> Value:
        return op("Not", self)

    def __abs__(self) -> Value:
        return op("Abs", self)

    @property
    def is_floating(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def ndim(self) -> int:
        assert self.extents is not None
        return len(self.extents)

    @functools.cached_property
    def shape(self) -> tuple[Extent, ...]:
        assert self.extents is not None
        whole = op("Shape", self, dtype="int64")
        return tuple(
            op("Gather", whole, constant(axis, "int64")) if extent is None else extent
            for axis, extent in enumerate(self.extents)
        )


def op_with_outputs(name: str, dtypes: Sequence[DTypeLike], *inputs: Value | None, **attrs: Any) -> list[Value]:
    step = Step(name, inputs, attrs)
    step.outputs = [Value(np.dtype(dtype), step) for dtype in dtypes]
    return step.outputs


def op(name: str, first: Value, /, *others: Value | None, dtype: DTypeLike | None = None, **attrs: Any) -> Value:
    """By default the result has the dtype of the first input."""
    return op_with_outputs(name, [first.dtype if dtype is None else dtype], first, *others, **attrs)[0]


def constant(values: Any, dtype: DTypeLike | None = None, name: str = "") -> Value:
    with np.errstate(over="ignore", invalid="ignore"):
        array = np.asarray(values).astype(dtype, copy=False) if dtype is not None else np.asarray(values)
    return Value(array.dtype, array=array, extents=array.shape, name=name)


def element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def typed(x: Operand, dtype: DTypeLike) -> Value:
    if not isinstance(x, Value):
        return constant(x, dtype)
    if x.dtype == dtype:
        return x
    if x.array is not None:
        return constant(x.array, dtype, x.name)
    result = op("Cast", x, dtype=dtype, to=element_type(dtype))
    result.extents = x.extents
    return result


def widened(x: Value) -> Value:
    """For a formula of several steps, which could overflow float16."""
    return typed(x, "float32") if x.dtype == "float16" else x


def where(condition: Value, x: Operand, y: Operand) -> Value:
    dtype = next(choice.dtype for choice in (x, y) if isinstance(choice, Value))
    if dtype == "bool":
        return (condition & x) | (~condition & y)
    return op("Where", condition, typed(x, dtype), typed(y, dtype), dtype=dtype)


def maximum(x: Value, y: Operand) -> Value:
    return op("Max", x, typed(y, x.dtype))


def minimum(x: Value, y: Operand) -> Value:
    return op("Min", x, typed(y, x.dtype))


def product(extents: Iterable[Extent]) -> Extent:
    factors = [extent for extent in extents if extent != 1]
    return functools.reduce(operator.mul, factors) if factors else 1


def vector(entries: Iterable[Extent]) -> Value:
    entries = list(entries)
    if not any(isinstance(entry, Value) for entry in entries):
        return constant(entries, "int64")
    return concat([unsqueeze(typed(entry, "int64"), 0) for entry in entries], 0)


def positions(count: Extent) -> Value:
    return op("Range", *(typed(bound, "int64") for bound in (0, count, 1)))


def expand(x: Value, shape: Iterable[Extent]) -> Value:
    return op("Expand", x, vector(shape))


def concat(parts: Sequence[Value], axis: int) -> Value:
    return parts[0] if len(parts) == 1 else op("Concat", *parts, axis=axis)


def unsqueeze(x: Value, *axes: int) -> Value:
    if x.array is not None:
        return constant(np.expand_dims(x.array, axes), name=x.name)
    return op("Unsqueeze", x, vector(axes)) if axes else x


def squeeze(x: Value, *axes: int) -> Value:
    return op("Squeeze", x, vector(axes)) if axes else x


def reshape(x: Value, shape: Iterable[Extent]) -> Value:
    """An extent may be -1, and 0 is 0. Where ONNX's codes allow it, the target is a constant."""
    shape = list(shape)
    if 0 in shape:
        return op("Reshape", x, vector(shape), allowzero=1)
    for axis, own in enumerate(x.shape[: len(shape)] if x.extents else ()):
        if isinstance(own, Value) and shape[axis] is own:
            shape[axis] = 0
    unknown = [axis for axis, extent in enumerate(shape) if isinstance(extent, Value) or extent == -1]
    if len(unknown) == 1:
        shape[unknown[0]] = -1
    return op("Reshape", x, vector(shape))


def transpose(x: Value, order: Sequence[int]) -> Value:
    if list(order) == sorted(order):
        return x
    if x.array is not None:
        return constant(x.array.transpose(order), name=x.name)
    result = op("Transpose", x, perm=list(order))
    result.extents = x.extents and tuple(x.extents[axis] for axis in order)
    return result


def move_axis(x: Value, source: int, destination: int, rank: int) -> Value:
    order = list(range(rank))
    order.insert(destination % rank, order.pop(source))
    return transpose(x, order)


def narrow(x: Value, axis: int, begin: Extent, end: Extent = END) -> Value:
    return op("Slice", x, vector([begin]), vector([end]), vector([axis]))


def reduce(kind: str, x: Value, axes: Iterable[int], keepdims: bool = False) -> Value:
    """`kind` is what follows "Reduce" in the op's name."""
    axes = list(axes)
    if not axes:
        return reduce(kind, unsqueeze(x, 0), [0])
    if kind == "Sum":
        return op("ReduceSum", x, vector(axes), keepdims=keepdims)
    return op(f"Reduce{kind}", x, axes=axes, keepdims=keepdims)


def top(x: Value, count: Extent, axis: int = -1, *, largest: bool = True) -> list[Value]:
    """The values and their positions. Ties keep their order."""
    keys = x if x.is_floating else typed(x, "int64")
    return op_with_outputs("TopK", [keys.dtype, "int64"], keys, vector([count]), axis=axis, largest=largest)
