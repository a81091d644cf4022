"""Recurrent layers. The states are [h], or [h, c] for an LSTM, and each is (layers * directions, N, hidden_size)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .. import _core, error, nd
from .._core import NDArray
from ._layer import Layer, define_layers

__all__: list[str] = []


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


if TYPE_CHECKING:
    from ._rnn import *  # noqa: F403
else:
    define_layers(globals(), _core.blocks.rnn_records(), _Recurrent)
