"""The cells that MXNet keeps apart from `gluon.rnn`."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from ... import _lacks, error, nd
from ..._core import NDArray
from .._cell import HybridRecurrentCell, RecurrentCell, Result, States, Steps, count_steps, in_form, merged
from .._composite_cells import BidirectionalCell, ModifierCell, _checked_rate
from ..parameter import InitLike, Parameter, ParameterDict

__all__ = ["LSTMPCell", "VariationalDropoutCell"]
__path__: list[str] = []  # MXNet has a package here.


class VariationalDropoutCell(ModifierCell):
    """Dropout of a cell's inputs, first state and outputs, with masks that stay the same until `reset`."""

    def __init__(
        self, base_cell: RecurrentCell, drop_inputs: float = 0.0, drop_states: float = 0.0, drop_outputs: float = 0.0
    ) -> None:
        if drop_states and isinstance(base_cell, BidirectionalCell):
            raise error.TypeError("a BidirectionalCell takes no single steps; drop the states of each of its cells")
        super().__init__(base_cell)
        self.drop_inputs = _checked_rate("VariationalDropoutCell", "drop_inputs", drop_inputs)
        self.drop_states = _checked_rate("VariationalDropoutCell", "drop_states", drop_states)
        self.drop_outputs = _checked_rate("VariationalDropoutCell", "drop_outputs", drop_outputs)

    def _alias(self) -> str:
        return "vardrop"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out = {self.drop_outputs}, p_state = {self.drop_states})"

    def reset(self) -> None:
        super().reset()
        self._masks: dict[str, NDArray] = {}

    def _dropped(self, role: str, x: NDArray, rate: float) -> NDArray:
        if rate and role not in self._masks:
            self._masks[role] = nd.dropout(nd.ones_like(x), rate)
        return x * self._masks[role] if rate else x

    def hybrid_forward(self, F: Any, inputs: NDArray, states: States) -> Result:
        kept = [self._dropped("state", first, self.drop_states) for first in states[:1]]
        output, new_states = self.base_cell(self._dropped("input", inputs, self.drop_inputs), [*kept, *states[1:]])
        return self._dropped("output", output, self.drop_outputs), new_states

    def _unroll(self, inputs: Steps, states: States | None, layout: str, merge: bool | None, lengths: Any) -> Result:
        if self.drop_states:
            return super()._unroll(inputs, states, layout, merge, lengths)
        axis = layout.index("T")
        whole = nd.dropout(merged(inputs, axis), self.drop_inputs, axes=axis)
        share = self._first_shares(states, inputs, axis)[0]
        outputs, new_states = self.base_cell.unroll(count_steps(whole, axis), whole, share, layout, True, lengths)
        return in_form(nd.dropout(outputs, self.drop_outputs, axes=axis), axis, merge), new_states


class LSTMPCell(HybridRecurrentCell):
    """One step of an LSTM whose `h2r_weight` takes h to `projection_size`."""

    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: InitLike = None,
        h2h_weight_initializer: InitLike = None,
        h2r_weight_initializer: InitLike = None,
        i2h_bias_initializer: InitLike = "zeros",
        h2h_bias_initializer: InitLike = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._sizes = projection_size, hidden_size

        def make(name: str, init: InitLike, *shape: int) -> Parameter:
            return self.params.get(name, shape=shape, init=init, allow_deferred_init=True)

        self.i2h_weight = make("i2h_weight", i2h_weight_initializer, 4 * hidden_size, input_size)
        self.h2h_weight = make("h2h_weight", h2h_weight_initializer, 4 * hidden_size, projection_size)
        self.h2r_weight = make("h2r_weight", h2r_weight_initializer, projection_size, hidden_size)
        self.i2h_bias = make("i2h_bias", i2h_bias_initializer, 4 * hidden_size)
        self.h2h_bias = make("h2h_bias", h2h_bias_initializer, 4 * hidden_size)

    def _alias(self) -> str:
        return "lstmp"

    def __repr__(self) -> str:
        rows, columns = self.i2h_weight._native.shape
        return f"{type(self).__name__}({columns or None} -> {rows} -> {self._sizes[0]})"

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [{"shape": (batch_size, size), "__layout__": "NC"} for size in self._sizes]

    def hybrid_forward(self, F: Any, inputs: NDArray, states: States, **weights: NDArray) -> Result:
        def product(x: NDArray, name: str) -> Any:
            return F.fully_connected(x, weights[f"{name}_weight"], weights.get(f"{name}_bias"))

        i, f, g, o = F.split(product(inputs, "i2h") + product(states[0], "h2h"), 4)
        cell = F.sigmoid(f) * states[1] + F.sigmoid(i) * F.tanh(g)
        state = product(F.sigmoid(o) * F.tanh(cell), "h2r")
        return state, [state, cell]


if not TYPE_CHECKING:
    __getattr__ = functools.partial(_lacks.refuse, __name__)
