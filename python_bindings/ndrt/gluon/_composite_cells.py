"""The cells that have no parameters of their own."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from .. import _core, error, nd
from .._core import NDArray
from .._signatures import ShapeLike
from ._cell import (
    HybridRecurrentCell,
    RecurrentCell,
    Result,
    States,
    Steps,
    count_steps,
    in_form,
    listed,
    masked,
    merged,
)
from .parameter import ParameterDict


def _checked_rate(owner: str, name: str, rate: float) -> float:
    if not 0 <= rate <= 1:
        raise error.ValueError(f"{owner}: expected a {name} from 0 to 1, got {rate}")
    return rate


def _checked_cell(cell: RecurrentCell) -> RecurrentCell:
    if not isinstance(cell, RecurrentCell):
        raise error.TypeError(f"expected a cell, such as rnn.LSTMCell(10), got {cell!r}")
    return cell


class DropoutCell(HybridRecurrentCell):
    """Dropout, with no states. `axes` are those of the array that it is given: a step, or a merged sequence."""

    def __init__(
        self, rate: float, axes: ShapeLike = (), prefix: str | None = None, params: ParameterDict | None = None
    ) -> None:
        super().__init__(prefix, params)
        self._rate = _checked_rate("DropoutCell", "rate", rate)
        self._axes = axes

    def _alias(self) -> str:
        return "dropout"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return []

    def hybrid_forward(self, F: Any, inputs: NDArray, states: States) -> Any:
        return F.dropout(inputs, self._rate, axes=self._axes), states

    def _unroll(self, inputs: Steps, states: States | None, layout: str, merge: bool | None, lengths: Any) -> Result:
        inputs = in_form(inputs, layout.index("T"), merge)
        outputs = self(inputs, [])[0] if isinstance(inputs, NDArray) else [self(step, [])[0] for step in inputs]
        return outputs, list(states or [])


class _Composite(RecurrentCell):
    """Its states are those of its cells, in order."""

    def _parts(self) -> list[RecurrentCell]:
        return self._cells()

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [info for cell in self._parts() for info in cell.state_info(batch_size)]

    def begin_state(self, batch_size: int = 0, func: Callable[..., NDArray] = nd.zeros, **kwargs: Any) -> list[NDArray]:
        return [
            state for cell in self._parts() for state in cell.begin_state(batch_size=batch_size, func=func, **kwargs)
        ]

    def _starts_from_zero_rows(self) -> bool:
        is_inherited = type(self).begin_state is _Composite.begin_state
        return is_inherited and all(cell._starts_from_zero_rows() for cell in self._parts())

    def _shares(self, states: States) -> list[list[NDArray]]:
        counts = [len(cell.state_info()) for cell in self._parts()]
        if len(states) != sum(counts):
            raise error.ValueError(f"{type(self).__name__}: expected {sum(counts)} states, got {len(states)}")
        rest = iter(states)
        return [list(itertools.islice(rest, count)) for count in counts]

    def _first_shares(self, states: States | None, inputs: Steps, axis: int) -> list[Any]:
        # A cell that makes its own first states need not know the batch size, so a traced graph takes any.
        if states is None and type(self).begin_state is _Composite.begin_state:
            return [None] * len(self._parts())
        return self._shares(self._first_states(states, inputs, axis))


class _Stack(_Composite):
    def add(self, *cells: RecurrentCell) -> None:
        for cell in cells:
            self.register_child(_checked_cell(cell))

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[RecurrentCell]:
        return iter(self._parts())

    def __getitem__(self, position: int) -> Any:
        return self._parts()[position]

    def __repr__(self) -> str:
        lines = [f"({name}): {child!r}".replace("\n", "\n  ") for name, child in self._children.items()]
        return "{}(\n{}\n)".format(type(self).__name__, "\n".join(lines))

    def _step(self, inputs: Any, states: States) -> Result:
        new_states: list[NDArray] = []
        for cell, share in zip(self._parts(), self._shares(states), strict=True):
            inputs, own = cell(inputs, share)
            new_states += own
        return inputs, new_states

    def _unroll(self, inputs: Steps, states: States | None, layout: str, merge: bool | None, lengths: Any) -> Result:
        axis, cells = layout.index("T"), self._parts()
        length = count_steps(inputs, axis)
        new_states: list[NDArray] = []
        for number, (cell, share) in enumerate(zip(cells, self._first_shares(states, inputs, axis), strict=True), 1):
            inputs, own = cell.unroll(length, inputs, share, layout, merge if number == len(cells) else None, lengths)
            new_states += own
        return in_form(inputs, axis, merge), new_states


class SequentialRNNCell(_Stack):
    """Gives each cell the output of the one before."""

    def forward(self, inputs: Any, states: States) -> Result:
        self._counter += 1
        return self._step(inputs, states)


class HybridSequentialRNNCell(_Stack, HybridRecurrentCell):
    """Gives each cell the output of the one before."""

    def hybrid_forward(self, F: Any, inputs: Any, states: States) -> Result:
        return self._step(inputs, states)


class BidirectionalCell(_Composite, HybridRecurrentCell):
    """Runs one cell forwards and one backwards, and joins their features. It has only `unroll`."""

    def __init__(self, l_cell: RecurrentCell, r_cell: RecurrentCell, output_prefix: str = "bi_") -> None:
        super().__init__(prefix="")
        self.register_child(_checked_cell(l_cell), "l_cell")
        self.register_child(_checked_cell(r_cell), "r_cell")

    def __repr__(self) -> str:
        return "{}(forward={!r}, backward={!r})".format(type(self).__name__, *self._parts())

    def hybrid_forward(self, F: Any, inputs: Any, states: States) -> Result:
        raise NotImplementedError("a BidirectionalCell needs the whole sequence; call unroll")

    def _unroll(self, inputs: Steps, states: States | None, layout: str, merge: bool | None, lengths: Any) -> Result:
        axis = layout.index("T")

        def reverse(steps: list[NDArray]) -> list[NDArray]:
            return steps[::-1] if lengths is None else listed(nd.sequence_reverse(merged(steps, 0), lengths), 0)

        steps = listed(inputs, axis)
        (left, right), shares = self._parts(), self._first_shares(states, inputs, axis)
        forwards, left_states = left.unroll(len(steps), steps, shares[0], layout, merge, lengths)
        backwards, right_states = right.unroll(len(steps), reverse(steps), shares[1], layout, False, lengths)
        outputs = nd.concat(merged(forwards, axis), merged(reverse(backwards), axis), dim=2)
        return in_form(outputs, axis, isinstance(forwards, NDArray)), [*left_states, *right_states]


class ModifierCell(_Composite, HybridRecurrentCell):
    """A cell that changes what `base_cell` does. Derive from it and define `hybrid_forward`."""

    def __init__(self, base_cell: RecurrentCell) -> None:
        super().__init__(prefix=_checked_cell(base_cell).prefix + self._alias())
        self.base_cell = base_cell

    def _parts(self) -> list[RecurrentCell]:
        return [self.base_cell]

    @property
    def params(self) -> ParameterDict:
        return self.base_cell.params

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell!r})"


class ResidualCell(ModifierCell):
    """Adds a cell's input to its output."""

    def _add(self, output: NDArray, inputs: NDArray) -> NDArray:
        made, given = map(_core.blocks.shape_for_checks, (output, inputs))
        if made != given:
            raise error.ValueError(
                f"ResidualCell '{self.name}': cannot add an input of shape {given} to an output of shape {made}"
            )
        return output + inputs

    def hybrid_forward(self, F: Any, inputs: NDArray, states: States) -> Result:
        output, new_states = self.base_cell(inputs, states)
        return self._add(output, inputs), new_states

    def _unroll(self, inputs: Steps, states: States | None, layout: str, merge: bool | None, lengths: Any) -> Result:
        axis = layout.index("T")
        whole, share = merged(inputs, axis), self._first_shares(states, inputs, axis)[0]
        outputs, new_states = self.base_cell.unroll(count_steps(whole, axis), inputs, share, layout, merge, lengths)
        sums = masked(self._add(merged(outputs, axis), whole), axis, lengths)
        return in_form(sums, axis, isinstance(outputs, NDArray)), new_states


class ZoneoutCell(ModifierCell):
    """While training, each element of the output and of the states keeps its last value with that probability."""

    def __init__(self, base_cell: RecurrentCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0) -> None:
        if isinstance(base_cell, BidirectionalCell):
            raise error.TypeError("a BidirectionalCell takes no single steps; put a ZoneoutCell on each of its cells")
        super().__init__(base_cell)
        self.zoneout_outputs = _checked_rate("ZoneoutCell", "zoneout_outputs", zoneout_outputs)
        self.zoneout_states = _checked_rate("ZoneoutCell", "zoneout_states", zoneout_states)

    def _alias(self) -> str:
        return "zoneout"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out={self.zoneout_outputs}, p_state={self.zoneout_states}, {self.base_cell!r})"

    def reset(self) -> None:
        super().reset()
        self._last_output: NDArray | None = None

    def hybrid_forward(self, F: Any, inputs: NDArray, states: States) -> Result:
        def mix(new: NDArray, old: NDArray | None, rate: float) -> Any:
            if rate == 0:
                return new
            return F.where(F.dropout(F.ones_like(new), rate), new, F.zeros_like(new) if old is None else old)

        output, new_states = self.base_cell(inputs, states)
        self._last_output = output = mix(output, self._last_output, self.zoneout_outputs)
        return output, [mix(new, old, self.zoneout_states) for new, old in zip(new_states, states, strict=True)]
