"""Traces a model at several sizes, to see what depends on its variable extents.

Ops make extents that never fall as an input grows. So an extent that is the same at the least size that the model takes
and at the largest is fixed. An option varies only if the model read a shape, and is then looked for among those shapes.
"""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Container, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from .. import error
from ..graph import Graph, Node
from ._source import Source

# Networks often need a size that is above some least one, a multiple of their stride, or the one they were made for.
_FIRST_SIZES = (64, 224, 256, 512, 1024, *range(1, 1025))
_UNEQUAL_CHOICES = 1024
_HUGE = 1 << 16
_NEIGHBOURS = 3


class Formula(NamedTuple):
    """(factor * the product of some extents of a value + offset) // divisor."""

    value: int
    axes: range
    factor: int = 1
    offset: int = 0
    divisor: int = 1


class Trace:
    def __init__(self, sizes: dict[str, int], graph: Graph) -> None:
        self.sizes, self.graph = sizes, graph
        self.nodes, self.values, self.captured = graph.nodes, graph.values, graph.captured

    def __str__(self) -> str:
        return _describe(self.sizes)

    def outline(self, node: Node) -> Any:
        made = [self.values[output] for output in node.outputs if output is not None]
        return node.op, node.inputs, node.outputs, [(value.dtype, len(value.shape)) for value in made]


def _describe(sizes: dict[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())


def _first_choices(names: Sequence[str]) -> Iterator[dict[str, int]]:
    """Equal sizes come first. A height and a width may also need different remainders of a stride."""
    yield from (dict.fromkeys(names, size) for size in _FIRST_SIZES)
    if len(names) > 1:
        sizes = range(_FIRST_SIZES[0], _FIRST_SIZES[0] + int(_UNEQUAL_CHOICES ** (1 / len(names))))
        yield from (dict(zip(names, chosen, strict=True)) for chosen in itertools.product(sizes, repeat=len(names)))


class Traces:
    """They all have the same nodes. `first` is the one that is converted."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._failure = ""
        self.all: list[Trace] = []
        if not source.variables:
            self.all.append(Trace({}, source.trace({})))
        elif not self._add(_first_choices(source.variables)):
            raise error.ValueError(f"export: the model fails at every size that was tried; {self._failure}")
        self.first = self.all[0]
        limits = [self._vary(name) for name in source.variables]
        if len(limits) > 1:
            self._add((dict(zip(source.variables, sizes, strict=True)) for sizes in zip(*limits, strict=True)), 2)
        self._read = [number for number, value in enumerate(self.first.values) if value.has_fixed_shape]

    def _vary(self, name: str) -> tuple[int, int]:
        """Returns the least and the largest size that work."""
        start, before = self.first.sizes[name], len(self.all)

        def add(sizes: Iterable[int], count: int = 1) -> list[int]:
            added = self._add(({**self.first.sizes, name: size} for size in sizes), count)
            return [trace.sizes[name] for trace in added]

        self._failure = ""
        above = add(range(start + 1, start + 130), _NEIGHBOURS)
        least = add(range(1, start)) or [start]
        # The sizes that work come at regular steps, which may end, as where a table of anchors or positions does.
        steps = [start, *(size - start for size in above)]
        most = add([start + _HUGE, *(start + step * (_HUGE // step + 1) for step in steps)])
        if not most:
            most = [max(self._last_size(name, step) for step in steps)]
            add(size for size in most if size not in (start, *above))
        if len(self.all) == before:
            raise error.ValueError(f"export: {name} cannot vary, so give {start} in its place; {self._failure}")
        return least[0], most[0]

    def _last_size(self, name: str, step: int) -> int:
        sizes = range(self.first.sizes[name], _HUGE, step)
        end = bisect.bisect_left(sizes, True, key=lambda size: self._try({**self.first.sizes, name: size}) is None)
        return sizes[max(end - 1, 0)]

    def _try(self, sizes: dict[str, int]) -> Graph | None:
        try:
            return self._source.trace(sizes)
        except (error.Error, AssertionError, ValueError) as cause:
            self._failure = self._failure or f"with {_describe(sizes)}: {cause}"
            return None

    def _add(self, choices: Iterable[dict[str, int]], count: int = 1) -> list[Trace]:
        """Adds the first `count` of those that the model takes."""
        traces = (Trace(sizes, graph) for sizes in choices if (graph := self._try(sizes)) is not None)
        added = list(itertools.islice(traces, count))
        self.all += added
        for trace in added:
            self._check_alike(self.all[0], trace)
        return added

    @functools.cached_property
    def names(self) -> dict[int, str]:
        """Of the symbol's nodes that gave the first trace's values."""
        return self._source.value_names(self.all[0].sizes)

    def describe(self, index: int, node: Node) -> str:
        """A symbol's node may become several, of which the last has its name."""
        nodes = self.all[0].nodes
        later = (self.names.get(n) for i in range(index, len(nodes)) for n in nodes[i].outputs if n is not None)
        name = next(filter(None, later), None) if self.names else None
        return f"node {index if name is None else repr(name)} ({node.op})"

    def _check_alike(self, first: Trace, other: Trace) -> None:
        for index, (one, another) in enumerate(itertools.zip_longest(first.nodes, other.nodes)):
            if one is None or another is None or first.outline(one) != other.outline(another):
                raise error.ValueError(
                    f"export: {self.describe(index, one or another)} has another op, other inputs or other axes with "
                    f"{other} than with {first}, so one file cannot serve both; give fixed extents"
                )
        # This comes before the large sizes, at which such an array might not fit in memory.
        for number in first.captured:
            if first.values[number].shape != other.values[number].shape:
                raise error.ValueError(
                    f"export: the function fills an array of shape {first.values[number].shape} anew for each size; "
                    "make it with ops such as arange, or give fixed extents"
                )
        if first.graph.outputs != other.graph.outputs:
            raise error.ValueError(f"export: the outputs are others with {other} than with {first}; give fixed extents")

    def sizes_of(self, value: int) -> list[tuple[int, ...]]:
        """For each axis, its extent in each trace."""
        return list(zip(*(trace.values[value].shape for trace in self.all), strict=True))

    def extents(self, value: int) -> tuple[int | None, ...]:
        return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in self.sizes_of(value))

    def declared_shape(self, value: int) -> list[int | str | None]:
        """With the name of each variable extent that is one of the inputs'."""
        names = {tuple(trace.sizes[name] for trace in self.all): name for name in self._source.variables}
        return [sizes[0] if len(set(sizes)) == 1 else names.get(sizes) for sizes in self.sizes_of(value)]

    def explain(self, numbers: Sequence[int], known: Container[int]) -> Formula | None:
        """The simplest formula that gives these in the traces, from the shape of one of the `known` values."""
        products = list(self._products(known))
        for formula, terms in products:
            if terms == list(numbers):
                return formula
        for formula, terms in products:
            for factor, offset, divisor in _lines_through(terms, numbers):
                if [(factor * term + offset) // divisor for term in terms] == list(numbers):
                    return formula._replace(factor=factor, offset=offset, divisor=divisor)
        return None

    def _products(self, known: Container[int]) -> Iterator[tuple[Formula, list[int]]]:
        for value in reversed([number for number in self._read if number in known]):
            shapes = [trace.values[value].shape for trace in self.all]
            spans = itertools.combinations(range(len(shapes[0]) + 1), 2)
            for begin, end in sorted(spans, key=lambda span: span[1] - span[0]):
                yield Formula(value, range(begin, end)), [math.prod(shape[begin:end]) for shape in shapes]


def _lines_through(terms: Sequence[int], numbers: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Factors, offsets and divisors to try: the line through the two ends, and quotients rounded down and up."""
    if len(set(terms)) <= _NEIGHBOURS:
        return
    (least, at_least), *_, (most, at_most) = sorted(zip(terms, numbers, strict=True))
    slope = Fraction(at_most - at_least, most - least)
    if all(number - at_least == slope * (term - least) for term, number in zip(terms, numbers, strict=True)):
        yield slope.numerator, at_least * slope.denominator - slope.numerator * least, slope.denominator
    if at_most > 0 and (divisor := round(most / at_most)) > 1:
        yield from ((1, offset, divisor) for offset in (0, divisor - 1))
