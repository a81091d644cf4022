"""Recurrent layers, which take a whole sequence, and cells, which take one step.

The states are [h], or [h, c] for an LSTM. A layer's are (layers * directions, N, hidden_size), and a cell's lack the
first axis.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .. import _core, error, nd
from .._core import NDArray
from ._cell import HybridRecurrentCell, RecurrentCell, Result, States, Steps, in_form, merged
from ._composite_cells import (
    BidirectionalCell,
    DropoutCell,
    HybridSequentialRNNCell,
    ModifierCell,
    ResidualCell,
    SequentialRNNCell,
    ZoneoutCell,
)
from ._layer import Layer, _without_initializers, define_layers

__all__ = [
    "BidirectionalCell",
    "DropoutCell",
    "HybridRecurrentCell",
    "HybridSequentialRNNCell",
    "ModifierCell",
    "RecurrentCell",
    "ResidualCell",
    "SequentialRNNCell",
    "ZoneoutCell",
]


class _Recurrent(Layer):
    def _configure(self, options: dict[str, Any], **block: Any) -> None:
        if type(self).hybrid_forward is not Layer.hybrid_forward:
            raise error.TypeError(f"{self._record.name} has no hybrid_forward to override; override forward")
        super()._configure(options, **block)

    def infer_shape(self, *args: Any, **kwargs: Any) -> None:
        """Completes the shapes of its parameters for the arguments of `forward`."""
        _core.with_placeholders(lambda: _Recurrent.forward(self, *args, **kwargs))

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        dtype = next(iter(self._reg_params.values()))._native.dtype
        shapes = self._native_layer.state_shapes(batch_size)
        return [{"shape": shape, "__layout__": "LNC", "dtype": dtype} for shape in shapes]

    def begin_state(self, batch_size: int = 0, func: Callable[..., NDArray] = nd.zeros, **kwargs: Any) -> list[NDArray]:
        """First states, which `func` makes from `shape`, `dtype` and the other arguments, such as `ctx`."""
        return [
            func(**{"shape": info["shape"], "dtype": info["dtype"], **kwargs}) for info in self.state_info(batch_size)
        ]

    def forward(
        self, inputs: NDArray, states: NDArray | Sequence[NDArray] | None = None, sequence_length: Any = None
    ) -> Any:
        """The output, or with `states` the output and the new states. Past its length, a sample's output is 0."""
        given = () if states is None else states if isinstance(states, list | tuple) else (states,)
        output, new_states = self._native_layer.run((inputs, sequence_length, *given), {})
        return output if states is None else (output, new_states)


class _LayerCell(HybridRecurrentCell, Layer):
    """A cell that is made from a record."""

    _hidden_size: int

    def _configure(self, options: dict[str, Any], **block: Any) -> None:
        super()._configure(options, **block)
        self.reset()
        vars(self).update({f"_{name}": value for name, value in _without_initializers(options).items()})

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [{"shape": shape[1:], "__layout__": "NC"} for shape in self._native_layer.state_shapes(batch_size)]

    def _inputs(self, inputs: NDArray, states: NDArray | States) -> tuple[NDArray, ...]:
        given = states if isinstance(states, list | tuple) else [states]
        if len(given) != (expected := len(self._native_layer.state_shapes(0))):
            raise error.ValueError(f"{type(self).__name__} '{self.name}': expected {expected} states, got {len(given)}")
        return inputs, *given

    def _keeps(self, *methods: str) -> bool:
        """Whether no subclass has overridden these."""
        return all(getattr(getattr(self, name), "__func__", None) is getattr(_LayerCell, name) for name in methods)

    def forward(self, inputs: NDArray, states: NDArray | States) -> Any:
        if not self._keeps("hybrid_forward", "infer_shape"):
            return super().forward(inputs, states)
        self._counter += 1
        return self._native_layer.run(self._inputs(inputs, states), {})

    def hybrid_forward(self, F: Any, inputs: NDArray, states: NDArray | States, *args: Any, **kwargs: Any) -> Any:
        """Takes the parameters' arrays after the states."""
        return Layer.hybrid_forward(self, F, *self._inputs(inputs, states), *args, **kwargs)

    def _fused_layer(self, layout: str) -> _core.blocks.Layer | None:
        """The layer that computes all the steps in one op, on this cell's parameters, if nobody could tell."""
        options = self._native_layer.options
        activations = options.get("activation", "tanh"), options.get("recurrent_activation")
        if activations not in [("tanh", None), ("relu", None), ("tanh", "sigmoid")] or layout not in ("NTC", "TNC"):
            return None
        is_watched = self._forward_hooks or self._forward_pre_hooks
        if is_watched or not self._keeps("__call__", "forward", "hybrid_forward", "infer_shape"):
            return None
        record = globals()[self._record.name.removesuffix("Cell")]._record
        layer = _core.blocks.Layer(record, _without_initializers(options) | {"layout": layout})
        parameters = [(f"l0_{name}", parameter._native) for name, parameter in self._reg_params.items()]
        layer.bind(type(self).__name__, self.name, parameters)
        return layer

    def _unroll(self, inputs: Steps, states: States | None, layout: str, merge: bool | None, lengths: Any) -> Result:
        axis, layer = layout.index("T"), self._fused_layer(layout)
        if layer is None or (inputs.ndim if isinstance(inputs, NDArray) else inputs[0].ndim + 1) != 3:
            return super()._unroll(inputs, states, layout, merge, lengths)
        whole, first = merged(inputs, axis), []
        # Without states the op starts from zeros, for a batch of any size.
        if states is not None or not self._keeps("begin_state"):
            first = [state.expand_dims(0) for state in self._inputs(whole, self._first_states(states, whole, axis))[1:]]
        output, last = layer.run((whole, lengths, *first), {})
        is_merged = lengths is not None if merge is None else merge
        return in_form(output, axis, is_merged), [state.squeeze(0) for state in last]


if TYPE_CHECKING:
    from ._rnn import *  # noqa: F403
else:
    for _base in _Recurrent, _LayerCell:
        _records = [each for each in _core.blocks.rnn_records() if each.name.endswith("Cell") == (_base is _LayerCell)]
        define_layers(globals(), _records, _base)
    # MXNet has these two after `prefix` and `params`.
    vars(globals()["LSTMCell"])["__init__"].arguments.sort(key=lambda argument: argument.name.endswith("activation"))
