"""Turns the nodes of a trace into ONNX's steps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core, error, nd
from ..context import cpu
from ..graph import Node
from . import _ops  # noqa: F401 (it fills the table)
from ._call import CONVERTERS, VARIABLE_ATTRS, Call
from ._halves import lowered_inputs
from ._source import Source
from ._traces import Traces
from ._values import Extent, Step, Unsupported, Value, constant, op_with_outputs, product, reshape, typed, vector

# A constant result of more elements than this, and than its inputs have, is left for the runtime to make.
_MOST_FOLDED = 1 << 12
# A write to the input or the result of one of these may change the other.
_VIEWS = """broadcast_exactly broadcast_like broadcast_to contiguous detach dropout expand_dims flatten flip reshape
    reshape_exactly reshape_like second_handle slice slice_axis slice_like spatial_crop split squeeze subscript swapaxes
    transpose"""


class Port(NamedTuple):
    """An input or an output of the file."""

    name: str
    value: Value
    shape: Sequence[int | str | None]


def _is_same(first: Any, other: Any) -> bool:
    """Unlike ==, it takes NaN for equal to itself."""
    return bool(first == other) or repr(first) == repr(other)


class _Conversion:
    def __init__(self, source: Source) -> None:
        self.traces = Traces(source)
        self.first = self.traces.first
        if "bfloat16" in {source.layer_dtype, *(value.dtype for value in self.first.values)}:
            raise error.TypeError("export: a model that has bfloat16 values cannot be exported; use float16 or float32")
        self.values = {
            number: self._described(Value(self._dtype(number)), number) for number in range(len(source.shapes))
        }
        self.inputs = [
            Port(name, self.values[number], shape) for number, (name, shape) in enumerate(source.shapes.items())
        ]
        parameters = source.parameters(self.first.graph)
        self._names = dict(zip(self.first.graph.find(parameters.values()), parameters, strict=True))
        self._found = [set(trace.graph.find(self.first.captured.values())) for trace in self.traces.all]
        self._lowers = source.layer_dtype == "float16"
        self._shared: set[int | None] = set()
        self._views = set(_VIEWS.split())

    def _dtype(self, number: int) -> np.dtype[Any]:
        return np.dtype(self.first.values[number].dtype)

    def _described(self, value: Value, number: int) -> Value:
        value = typed(value, self._dtype(number))
        value.extents = self.traces.extents(number)
        return value

    def add(self, index: int, node: Node) -> None:
        written = node.inputs[:1] if node.op == "assign" else [n for n in node.outputs if n in self.values]
        numbers = [number for number in written or node.outputs if number is not None]
        if not numbers or self._shared.intersection(written):
            raise error.ValueError(
                f"export: {self.traces.describe(index, node)} writes to part of an array, or to one that has views, "
                "and ONNX has no such writes; build the result with concat or where"
            )
        if node.op in self._views:
            self._shared.update([node.inputs[0], *node.outputs])
        try:
            results = self._convert(index, node, numbers)
        except Unsupported as problem:
            known = [self.values.get(number) for number in node.inputs if number is not None]
            results = op_with_outputs(node.op, [self._dtype(number) for number in numbers], *known)
            assert results[0].step is not None
            results[0].step.problem = f"{self.traces.describe(index, node)}: {problem}"
        for number, result in zip(numbers, results, strict=False):
            self.values[number] = self._described(result, number)
            if result.step is not None:
                result.name = result.name or self.traces.names.get(number, "")

    def _convert(self, index: int, node: Node, numbers: list[int]) -> Sequence[Value]:
        inputs = [None if number is None else self.value(number) for number in node.inputs]
        attrs, is_fixed = dict(node.attrs), True
        for name, own in node.attrs.items():
            seen = [trace.nodes[index].attrs[name] for trace in self.traces.all]
            if all(_is_same(own, other) for other in seen):
                continue
            if name not in VARIABLE_ATTRS.get(node.op, ()):
                raise Unsupported(f"its '{name}' depends on a variable extent")
            attrs[name], is_fixed = self._explain(seen, f"its '{name}'"), False
        if is_fixed and (folded := self._fold(node, inputs, numbers)):
            return folded
        if node.op not in CONVERTERS:
            raise Unsupported("ONNX has no such op")

        def explain_shape() -> list[Extent]:
            return [self._explain(sizes, "its shape") for sizes in self.traces.sizes_of(numbers[0])]

        call = Call(
            node.op, attrs, self._dtype(numbers[0]), self.traces.extents(numbers[0]), len(numbers), explain_shape
        )
        lowered = lowered_inputs(call, inputs) if self._lowers else None
        if lowered:
            call.dtype = np.dtype("float16")
        results = CONVERTERS[node.op](call, *(lowered or inputs))
        results = [results] if isinstance(results, Value) else results
        if len(results) < len(numbers):
            raise Unsupported(f"ONNX gives only {len(results)} of its {len(numbers)} outputs")
        return results

    def _fold(self, node: Node, inputs: list[Value | None], numbers: list[int]) -> list[Value]:
        """The results of a node whose inputs are constants, if ndrt can compute them by the op's name."""
        given = [x for x in inputs if x is not None]
        arrays = [x.array for x in given if x.array is not None]
        if len(arrays) < len(given) or node.op.startswith(("random_", "dropout", "assign")):
            return []
        size = sum(math.prod(self.first.values[number].shape) for number in numbers)
        if node.op in CONVERTERS and size > max(_MOST_FOLDED, sum(array.size for array in arrays)):
            return []
        try:
            op = _core.find_op(node.op)
        except error.KeyError:
            return []
        attrs = [cpu() if isinstance(value, _core.Context) else value for value in node.attrs.values()]
        with cpu():
            results = op.call(None, *attrs, *map(_as_operand, inputs))
        name = next((x.name for x in given if x.name), "")
        return [constant(x.asnumpy(), name=name) for x in (results if isinstance(results, list) else [results])]

    def value(self, number: int) -> Value:
        if number not in self.values:
            self.values[number] = self._captured(number)
            self.values[number].is_number = self.first.values[number].is_number
        return self.values[number]

    def _captured(self, number: int) -> Value:
        array = self.first.captured[number].asnumpy()
        seen = [
            array if number in found else trace.captured[number].asnumpy()
            for trace, found in zip(self.traces.all, self._found, strict=True)
        ]
        if all(other is array or np.array_equal(other, array, equal_nan=True) for other in seen):
            return constant(array, name=self._names.get(number, ""))
        entries = self._explain([tuple(other.ravel().tolist()) for other in seen], "an operand")
        return self._described(reshape(vector(entries), array.shape), number)

    def _explain(self, seen: Sequence[Any], what: str) -> Any:
        """What was `seen` in the traces, with a Value for each number that varies."""
        if all(_is_same(seen[0], other) for other in seen):
            return seen[0]
        if all(isinstance(entry, tuple) and len(entry) == len(seen[0]) for entry in seen):
            return tuple(self._explain(entries, what) for entries in zip(*seen, strict=True))
        are_whole = all(isinstance(entry, int | float) and float(entry).is_integer() for entry in seen)
        formula = self.traces.explain([int(entry) for entry in seen], self.values) if are_whole else None
        if formula is None:
            raise Unsupported(f"{what} depends on a variable extent, and is no simple function of a shape")
        result = product(self.values[formula.value].shape[axis] for axis in formula.axes)
        if (formula.factor, formula.offset) != (1, 0):
            result = result * formula.factor + formula.offset
        return result if formula.divisor == 1 else result // formula.divisor


def _as_operand(x: Value | None) -> Any:
    if x is None or x.array is None:
        return None
    return x.array.item() if x.is_number else nd.array(x.array, cpu(), x.dtype)


def _steps_behind(outputs: Sequence[Port]) -> list[Step]:
    found: set[Step] = set()
    pending: list[Value | None] = [port.value for port in outputs]
    while pending:
        value = pending.pop()
        if value is not None and value.step is not None and value.step not in found:
            found.add(value.step)
            pending += value.step.inputs
    return sorted(found, key=lambda step: step.serial)


def convert(source: Source) -> tuple[list[Port], list[Step], list[Port]]:
    """The inputs, the steps in their order, and the outputs."""
    conversion = _Conversion(source)
    for index, node in enumerate(conversion.first.nodes):
        conversion.add(index, node)
    numbers = [number for number in conversion.first.graph.outputs if number is not None]
    if not numbers:
        raise error.ValueError("export: the model has no outputs")
    names = source.output_names or [f"output{i}" for i in range(len(numbers))]
    outputs = [
        Port(name, conversion.value(number), conversion.traces.declared_shape(number))
        for name, number in zip(names, numbers, strict=True)
    ]
    steps = _steps_behind(outputs)
    if problems := [step.problem for step in steps if step.problem]:
        raise error.ValueError("\n  ".join(["export: these nodes cannot be written as ONNX:", *problems]))
    return conversion.inputs, steps, outputs
