"""A function of ops as a value, which can be looked at and run again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from . import _core, error
from ._core import NDArray


class Node(NamedTuple):
    """One call. Its inputs and outputs are the numbers of values, or None for an input that was left out."""

    op: str
    attrs: dict[str, Any]
    inputs: list[int | None]
    outputs: list[int | None]


class Value(NamedTuple):
    """An input, something that the function captured, or a node's output, as it was in the trace."""

    shape: tuple[int, ...]
    dtype: str
    is_number: bool
    has_fixed_shape: bool
    """The function read the shape, and may have built it into the graph."""


def _flatten(nested: Any, arrays: list[NDArray], role: str) -> Any:
    """Moves the arrays of nested lists and tuples to `arrays`, and returns the nesting with `...` for each."""
    if isinstance(nested, NDArray):
        arrays.append(nested)
        return ...
    if nested is None:
        return None
    if type(nested) not in (list, tuple):
        raise error.TypeError(f"graph: expected {role} to be NDArrays, in lists or tuples, got {type(nested).__name__}")
    return type(nested)(_flatten(entry, arrays, role) for entry in nested)


def _fill(nesting: Any, arrays: Iterator[NDArray]) -> Any:
    if nesting is None:
        return None
    return next(arrays) if nesting is ... else type(nesting)(_fill(entry, arrays) for entry in nesting)


class Graph:
    """The ops that a function calls. Make one with `Graph.trace`, and call it as you would the function."""

    def __init__(self, native: _core.Graph, names: list[str], input_nesting: Any, output_nesting: Any) -> None:
        self._native = native
        self._names = names
        self._input_nesting = input_nesting
        self._output_nesting = output_nesting

    @classmethod
    def trace(cls, function: Callable[..., Any], /, *inputs: Any, **named_inputs: Any) -> Graph:
        """Calls `function` once, on placeholders like the inputs, and notes its ops. None of them runs.

        Named inputs reach the function by keyword, but the first input always by position, so it may have any name.
        """
        examples: list[NDArray] = []
        input_nesting = _flatten((*inputs, *named_inputs.values()), examples, "the inputs")
        output_nesting = None

        def on_flat_lists(placeholders: list[NDArray]) -> list[NDArray]:
            nonlocal output_nesting
            given, count = _fill(input_nesting, iter(placeholders)), max(len(inputs), 1)
            keywords = dict(zip([*named_inputs][count - len(inputs) :], given[count:], strict=True))
            results: list[NDArray] = []
            output_nesting = _flatten(function(*given[:count], **keywords), results, "the results")
            return results

        native = _core.Graph.trace(on_flat_lists, examples)
        return cls(native, list(named_inputs), input_nesting, output_nesting)

    def __call__(self, /, *inputs: Any, **named_inputs: Any) -> Any:
        last_names = self._names[len(self._names) - len(named_inputs) :]
        if named_inputs.keys() != set(last_names):
            raise error.TypeError(f"graph: its last inputs are named {self._names}, got {list(named_inputs)}")
        arrays: list[NDArray] = []
        nesting = _flatten((*inputs, *map(named_inputs.get, last_names)), arrays, "the inputs")
        if nesting != self._input_nesting:
            expected, got = (repr(form).replace("Ellipsis", "array") for form in (self._input_nesting, nesting))
            raise error.TypeError(f"graph: expected inputs of the form {expected}, got {got}")
        return _fill(self._output_nesting, iter(self._native.run(arrays)))

    @property
    def nodes(self) -> list[Node]:
        """In the order of the calls. The inputs are the first values."""
        return [Node(*node) for node in self._native.nodes]

    @property
    def values(self) -> list[Value]:
        """By their numbers."""
        return [Value(*value) for value in self._native.values]

    @property
    def captured(self) -> dict[int, NDArray]:
        """The arrays and numbers that the function used besides its inputs, by the numbers of their values."""
        return self._native.captured

    def find(self, arrays: Iterable[NDArray]) -> list[int | None]:
        """For each array, the number of the value that captured it, or None."""
        return self._native.find(list(arrays))

    @property
    def outputs(self) -> list[int | None]:
        """The numbers of the values that the function returned."""
        return self._native.outputs

    def __repr__(self) -> str:
        return repr(self._native)

    def __reduce__(self) -> Any:
        raise error.TypeError("a Graph cannot be pickled or copied; keep the function, and trace it again")
