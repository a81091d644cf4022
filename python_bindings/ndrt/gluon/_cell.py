"""The bases of the recurrent cells, and the two forms of a sequence: one array, or a list of its steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core, error, nd
from .._core import NDArray
from .._signatures import IndicesLike
from ..context import cpu
from .block import Block, HybridBlock, _leaves
from .parameter import ParameterDict

Steps = NDArray | Sequence[NDArray]
States = Sequence[NDArray]
Result = tuple[Any, list[NDArray]]


def count_steps(inputs: Steps, axis: int) -> int:
    return int(_core.blocks.shape_for_checks(inputs)[axis]) if isinstance(inputs, NDArray) else len(inputs)


def _check_sequence(length: int | None, inputs: Steps, layout: str) -> None:
    if layout[:2] not in ("NT", "TN"):
        raise error.ValueError(f"unroll: expected a layout that starts with NT or TN, got {layout!r}")
    if not (inputs.ndim >= 2 if isinstance(inputs, NDArray) else isinstance(inputs, Sequence)):
        raise error.TypeError(f"unroll: expected an NDArray in the layout {layout}, or a list of its steps")
    count = count_steps(inputs, layout.index("T"))
    if count == 0 or length not in (None, count):
        raise error.ValueError(f"unroll: expected {length or 'some'} steps in the layout {layout}, got {count}")


def merged(inputs: Steps, axis: int) -> NDArray:
    return inputs if isinstance(inputs, NDArray) else nd.stack(*inputs, axis=axis)


def listed(inputs: Steps, axis: int) -> list[NDArray]:
    if not isinstance(inputs, NDArray):
        return list(inputs)
    steps = nd.split(inputs, count_steps(inputs, axis), axis, squeeze_axis=True)
    return [steps] if isinstance(steps, NDArray) else list(steps)


def in_form(inputs: Steps, axis: int, merge: bool | None) -> Any:
    return inputs if merge is None else merged(inputs, axis) if merge else listed(inputs, axis)


def masked(inputs: Steps, axis: int, lengths: IndicesLike) -> Steps:
    return inputs if lengths is None else nd.sequence_mask(merged(inputs, axis), lengths, axis=axis)


class RecurrentCell(Block):
    """Takes one step: `output, states = cell(x, states)`. Derive from it, and define `state_info` and `forward`."""

    _counter = -1  # The number of the step, since `reset`.

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self.reset()

    def _cells(self) -> list[RecurrentCell]:
        return [child for child in self._children.values() if isinstance(child, RecurrentCell)]

    def reset(self) -> None:
        """Makes it and its children forget what they keep from step to step, as `unroll` does first."""
        self._counter = -1
        for cell in self._cells():
            cell.reset()

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """For each state, a dict with its `shape`."""
        raise NotImplementedError(f"{type(self).__name__} must define state_info")

    def begin_state(self, batch_size: int = 0, func: Callable[..., NDArray] = nd.zeros, **kwargs: Any) -> list[NDArray]:
        """First states, which `func` makes from `shape`, `dtype` and the other arguments, such as `ctx`."""
        parameters = (parameter for block in self._all_blocks() for parameter in block._reg_params.values())
        dtype = next((parameter._native.dtype for parameter in parameters), "float32")
        arguments = [{"dtype": dtype, **(info or {}), **kwargs} for info in self.state_info(batch_size)]
        return [func(**{key: value for key, value in entry.items() if key != "__layout__"}) for entry in arguments]

    def _first_states(self, given: States | None, inputs: Steps, axis: int) -> Any:
        if given is not None:
            return given
        first, batch_axis = (inputs, 1 - axis) if isinstance(inputs, NDArray) else (inputs[0], 0)
        with first.context:
            if not (first.is_placeholder and self._starts_from_zero_rows()):
                return self.begin_state(batch_size=first.shape[batch_axis], func=nd.zeros)
            # In a trace, the batch size comes from an op, so that the graph takes any.
            column = nd.zeros_like(first.swapaxes(0, batch_axis).flatten()[:, :1])
            return [row + column.astype(row.dtype) for row in self.begin_state(batch_size=1, func=nd.zeros)]

    def _starts_from_zero_rows(self) -> bool:
        """Whether each first state is zeros of (N, units)."""
        shapes = [[tuple(info.get("shape", ())) for info in self.state_info(size)] for size in (1, 2)]
        is_plain = all(len(one) == 2 and (one[0], two) == (1, (2, one[1])) for one, two in zip(*shapes, strict=True))
        return is_plain and type(self).begin_state is RecurrentCell.begin_state

    def unroll(
        self,
        length: int | None,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: IndicesLike = None,
    ) -> Result:
        """The outputs of `length` steps, as one array or a list as `merge_outputs` says, and the last states.

        Past its `valid_length`, a sample's output is 0 and its states stay.
        """
        _check_sequence(length, inputs, layout)
        self.reset()
        states = [begin_state] if isinstance(begin_state, NDArray) else begin_state
        result = self._unroll(inputs, states, layout, merge_outputs, valid_length)
        if any(isinstance(leaf, NDArray) and leaf.is_placeholder for leaf in _leaves(result)):
            self.reset()  # No cell may keep a value of a trace.
        return result

    def _unroll(self, inputs: Steps, states: States | None, layout: str, merge: bool | None, lengths: Any) -> Result:
        axis = layout.index("T")
        last = self._first_states(states, inputs, axis)
        outputs, history = [], []
        # A NaN in the padding would otherwise reach the weights' gradients.
        for step in listed(masked(inputs, axis, lengths), axis):
            if lengths is not None:
                history.append(list(last))
            output, last = self(step, last)
            outputs.append(output)
        if lengths is not None:
            ends = (lengths if isinstance(lengths, NDArray) else nd.array(lengths, cpu(), "int64")).astype("int64") + 1
            last = [nd.sequence_last(nd.stack(*each), ends) for each in zip(*history, last, strict=True)]
        return in_form(masked(outputs, axis, lengths), axis, merge), last

    def _get_activation(self, F: Any, inputs: NDArray, activation: Any, **kwargs: Any) -> Any:
        """For derived cells: an activation by its name, or a block or function."""
        return F.Activation(inputs, act_type=activation) if isinstance(activation, str) else activation(inputs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        self._counter += 1
        return super().forward(*args, **kwargs)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """A cell that defines `hybrid_forward(F, inputs, states, ...)` in place of `forward`."""
