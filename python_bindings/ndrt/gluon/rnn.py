"""Recurrent layers. The states are [h], or [h, c] for an LSTM, and each is (layers * directions, N, hidden_size)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .. import _core, _lacks, error, nd
from .._core import NDArray
from .._dtypes import DTypeLike
from .block import _indices, _input
from .nn import _Layer
from .parameter import InitLike, ParameterDict

__all__ = ["GRU", "LSTM", "RNN"]


class _Recurrent(_Layer):
    _kind = "Recurrent"
    _native: _core.blocks.Recurrent

    def _start(self, kind: str, given: dict[str, Any]) -> None:
        """`given` is the constructor's locals."""
        arguments = {name: value for name, value in given.items() if name != "self"}
        for name in ("projection_size", "h2r_weight_initializer", "state_clip_min", "state_clip_max"):
            if arguments.pop(name, None) is not None:
                raise error.ValueError(f"LSTM: ndrt lacks projections and clipped states, so {name} must be None")
        if type(self).hybrid_forward is not _Layer.hybrid_forward:
            raise error.TypeError(f"{kind} is one fused op with no hybrid_forward to override; override forward")
        super().__init__(kind=kind, **arguments)

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        dtype = next(iter(self._reg_params.values()))._native.dtype
        return [
            {"shape": shape, "__layout__": "LNC", "dtype": dtype} for shape in self._native.state_shapes(batch_size)
        ]

    def begin_state(self, batch_size: int = 0, func: Callable[..., NDArray] = nd.zeros, **kwargs: Any) -> list[NDArray]:
        """First states, which `func` makes from `shape`, `dtype` and the other arguments, such as `ctx`."""
        return [
            func(**{"shape": info["shape"], "dtype": info["dtype"], **kwargs}) for info in self.state_info(batch_size)
        ]

    def forward(
        self, inputs: NDArray, states: NDArray | Sequence[NDArray] | None = None, sequence_length: Any = None
    ) -> Any:
        """The output, or with `states` the output and the new states. Past its length, a sample's output is 0."""
        if self._arguments["use_sequence_length"] and sequence_length is None:
            raise error.ValueError(f"'{self.name}' was made with use_sequence_length, but got no sequence_length")
        given = [] if states is None else states if isinstance(states, list | tuple) else [states]
        output, new_states = self._native.run(
            _input(inputs, "a block's input"),
            [_input(state, "each state") for state in given],
            None if sequence_length is None else _indices(sequence_length, self, "sequence_length"),
        )
        return output if states is None else (output, new_states)


class RNN(_Recurrent):
    """Elman layers, with the activation "relu" or "tanh". `dropout` acts between layers."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: InitLike = None,
        h2h_weight_initializer: InitLike = None,
        i2h_bias_initializer: InitLike = "zeros",
        h2h_bias_initializer: InitLike = "zeros",
        input_size: int = 0,
        dtype: DTypeLike = None,
        *,
        use_sequence_length: bool = False,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        self._start("RNN", locals())


class LSTM(_Recurrent):
    """LSTM layers, whose gates are in the order i, f, g, o. `dropout` acts between layers."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: InitLike = None,
        h2h_weight_initializer: InitLike = None,
        i2h_bias_initializer: InitLike = "zeros",
        h2h_bias_initializer: InitLike = "zeros",
        projection_size: None = None,
        h2r_weight_initializer: None = None,
        state_clip_min: None = None,
        state_clip_max: None = None,
        state_clip_nan: bool = False,
        dtype: DTypeLike = None,
        *,
        use_sequence_length: bool = False,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        self._start("LSTM", locals())


class GRU(_Recurrent):
    """GRU layers, whose gates are in the order r, z, n. `dropout` acts between layers."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: InitLike = None,
        h2h_weight_initializer: InitLike = None,
        i2h_bias_initializer: InitLike = "zeros",
        h2h_bias_initializer: InitLike = "zeros",
        dtype: DTypeLike = None,
        *,
        use_sequence_length: bool = False,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        self._start("GRU", locals())


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise _lacks.no_attribute(__name__, name)
