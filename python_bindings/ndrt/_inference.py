"""What `Module` and `SymbolBlock` share: a symbol's outputs, at MXNet's positions, from a `Model`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from . import _core, error, nd
from ._core import Context, NDArray
from ._model import Model


class Inference:
    """A `Model` leaves out the heads that need a label. Here they keep their places, since scripts count outputs."""

    def __init__(
        self, symbol: _core.Symbol, parameters: Mapping[str, NDArray], inputs: Iterable[str], ctx: Context
    ) -> None:
        arguments = set(symbol.list_arguments())
        tagged = {f"arg:{name}": array for name, array in parameters.items()}
        self._model = Model(symbol, tagged, ctx, inputs=[name for name in inputs if name in arguments])
        # The model's copies, and what only a loss needs.
        self.parameters = {**parameters, **self._model.parameters}
        self._input_names = self._model.input_names
        self._left_out = heads_left_out(symbol, self._model.output_names)

    def __call__(self, inputs: Mapping[str, NDArray]) -> list[NDArray]:
        if missing := [name for name in self._input_names if name not in inputs]:
            raise error.KeyError(f"the model needs {missing}, which are neither parameters nor among {list(inputs)}")
        outputs = self._model(**{name: inputs[name] for name in self._input_names})
        for position, head in self._left_out.items():
            outputs.insert(position, evaluate_loss(head, {**self.parameters, **inputs}, self._model.context))
        return outputs


def heads_left_out(symbol: _core.Symbol, kept: list[str]) -> dict[int, _core.Symbol]:
    left_out: dict[int, _core.Symbol] = {}
    for position, (name, head) in enumerate(zip(symbol.list_outputs(), symbol.heads, strict=True)):
        following = position - len(left_out)
        if kept[following : following + 1] != [name]:
            left_out[position] = symbol.select_heads([head])
    return left_out


def evaluate_loss(head: _core.Symbol, arrays: Mapping[str, NDArray], ctx: Context) -> NDArray:
    """It is empty if a label is missing, or ndrt lacks one of its ops."""
    names = head.list_arguments() + head.list_auxiliary_states()
    if not all(name in arrays for name in names) or head.unsupported():
        return nd.empty(0, ctx)
    if any(arrays[name].is_placeholder for name in names):
        return head.evaluate({name: nd.placeholder(arrays[name].shape, ctx, arrays[name].dtype) for name in names})[0]
    return head.evaluate({name: arrays[name].as_in_context(ctx) for name in names})[0]


def constant_of(name: str) -> str | None:
    """The initializer that MXNet's conventions give a parameter of this name, unless it is a weight."""
    if name.endswith(("gamma", "moving_var", "running_var")):
        return "ones"
    return "zeros" if name.endswith(("bias", "beta", "moving_mean", "running_mean")) else None
