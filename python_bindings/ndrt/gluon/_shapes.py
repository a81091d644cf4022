"""Finds the shapes of a HybridBlock's deferred parameters, which MXNet read off a symbolic graph.

Here hybrid_forward runs with a stand-in for each, until ops that imply their shapes have been given them all.
"""

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from .. import autograd, error, nd
from .._core import Context, NDArray
from .parameter import Parameter


class _AllKnown(BaseException):
    """Ends the trial run. It is no Exception, so that the block's own handlers let it pass."""


class _StandIn:
    def __init__(self, parameter: Parameter) -> None:
        self.parameter = parameter


class _InferringOps:
    """`ndrt.nd`, but for the ops that complete a stand-in's shape."""

    def __init__(self, pending: list[Parameter]) -> None:
        self._pending = pending

    def __getattr__(self, name: str) -> Any:
        return getattr(nd, name)

    def _complete(self, value: Any, shape: tuple[int, ...], ctx: Context) -> Any:
        if not isinstance(value, _StandIn):
            return value
        value.parameter.shape = shape
        if all(parameter._native.is_initialized for parameter in self._pending):
            raise _AllKnown
        return value.parameter.data(ctx)

    def FullyConnected(
        self,
        data: NDArray,
        weight: Any,
        bias: Any = None,
        num_hidden: int | None = None,
        no_bias: bool | None = None,
        flatten: bool = True,
        **rest: Any,
    ) -> NDArray:
        inputs = math.prod(data.shape[1:]) if flatten else data.shape[-1]
        weight = self._complete(weight, (num_hidden or 0, inputs), data.context)
        bias = self._complete(bias, weight.shape[:1], data.context)
        return nd.FullyConnected(data, weight, bias, num_hidden, no_bias, flatten, **rest)

    def LayerNorm(self, data: NDArray, gamma: Any, beta: Any, axis: int = -1, *args: Any, **rest: Any) -> NDArray:
        gamma, beta = (self._complete(value, (data.shape[axis],), data.context) for value in (gamma, beta))
        return nd.LayerNorm(data, gamma, beta, axis, *args, **rest)

    fully_connected = FullyConnected
    layer_norm = LayerNorm


def _give_up(pending: list[Parameter], cause: Exception | None) -> NoReturn:
    names = ", ".join(f"'{parameter.name}'" for parameter in pending if not parameter._native.is_initialized)
    raise error.DeferredInitializationError(
        f"cannot infer the shape of {names} from hybrid_forward; give the whole shape, or set it in "
        "infer_shape(self, *inputs)"
    ) from cause


def infer(parameters: Mapping[str, Parameter], ctx: Context | None, run: Callable[[Any, dict[str, Any]], Any]) -> None:
    """`run` takes F and the parameters' values."""
    values: dict[str, Any] = {}
    for name, parameter in parameters.items():
        try:
            values[name] = parameter.data(ctx)
        except error.DeferredInitializationError:
            values[name] = _StandIn(parameter)
    pending = [value.parameter for value in values.values() if isinstance(value, _StandIn)]
    if not pending:
        return
    with contextlib.suppress(_AllKnown), autograd.pause():
        try:
            run(_InferringOps(pending), values)
        except (TypeError, AttributeError) as cause:  # What using a stand-in as an array gives.
            _give_up(pending, cause)
        _give_up(pending, None)
